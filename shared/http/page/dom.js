// Builds and updates elements. Strings only ever become text nodes or attribute values, never markup.

const SVG_TAGS = new Set(["svg", "rect", "title"]);

/** An element from a tag with its classes, such as `div.tile`. Children that are null or false are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value != null) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

/** Makes `parent` hold `children`, keeping the elements that it has, so that focus and selection survive. */
export function patch(parent, ...children) {
  const present = byKey([...parent.childNodes]);
  const wanted = [...byKey(nodes(children))].map(([key, node]) => (present.has(key) ? update(present.get(key), node) : node));
  const kept = new Set(wanted);
  for (const node of present.values()) if (!kept.has(node)) node.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function nodes(children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false);
  return shown.map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** A node is known by its name, its `data-key`, and its place among those that share both. */
function byKey(list) {
  const seen = new Map();
  return new Map(list.map((node) => {
    const key = `${node.nodeName} ${node.dataset?.key}`;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return [`${seen.get(key)} ${key}`, node];
  }));
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patch(old, [...fresh.childNodes]);
  return old;
}
