// Pieces that the views share.

import { runPath } from "./api.js";
import { h } from "./dom.js";
import { capital, prose } from "./format.js";

const TONES = { succeeded: "good", running: "busy", failed: "bad", paused: "warn", refused: "warn" };
const KINDS = { full: "Full load", window: "Period", verify: "Verification" };
const TRIGGERS = { cli: "CLI", api: "API", schedule: "Schedule" };
const STAGES = {
  planning: "Planning error",
  extraction: "Extraction error, reading the source",
  ingestion: "Ingestion error, writing the target",
};

export const isLive = (run) => run.status === "running" || run.status === "paused";
export const hasDifferences = (item) => (item.objects ?? [item]).some((object) => object.equal === false && !object.explained);
export const kindName = (kind) => KINDS[kind] ?? capital(kind);
export const triggerName = (run) => TRIGGERS[run.trigger];

export const badge = (tone, text) => h(`span.badge.${tone}`, null, text);

/** The tone and word for a run or one of its objects. A verification that found damage is no good news. */
export function verdict(item) {
  if (item.status === "succeeded" && hasDifferences(item)) return ["warn", "Differences"];
  return [TONES[item.status] ?? "plain", capital(item.status)];
}

export const statusBadge = (item) => badge(...verdict(item));

export function runName(run) {
  if (run.flushes != null) return "Continuous";
  const kinds = new Set(run.objects.map((object) => object.kind).filter(Boolean));
  return kinds.size > 0 ? [...kinds].map(kindName).join(", ") : isLive(run) ? "Starting" : "Request";
}

/** Nothing where the table has the object's own name. */
export const destination = ({ object, target_table }) => (target_table && target_table !== object ? `→ ${target_table}` : "");

export const runLink = (run, ...content) => h("a", { href: `#/${runPath(run.run_id)}` }, content);

export const button = (selector, action, text, data) => h(selector, { "data-action": action, "data-key": action, ...data }, text);

export const cancelButton = (run) => button("button.danger", "cancel", "Cancel run", { "data-run": run.run_id });

export const tile = (label, value, detail) => h("div.tile", null, h("dt", null, label), h("dd", null, h("b", null, value), h("small", null, detail)));

export const section = (title, aside, ...content) =>
  h("section", { "data-key": title }, h("div.heading", null, h("h2", null, title), aside), content);

/** A heading that ends in `#` is over a column of numbers. */
export function table(headings, rows) {
  const heading = (text) => h(text.endsWith("#") ? "th.number" : "th", { scope: "col" }, text.replace("#", ""));
  return h("div.card.scrolls", null, h("table", null, h("thead", null, h("tr", null, headings.map(heading))), h("tbody", null, rows)));
}

export const note = (tone, title, ...content) => h(`div.note.${tone}`, null, h("b", null, title), content);

export const paragraph = (text) => h("p", null, prose(text));

export function errorNote({ stage, message, remedy }, subject) {
  const cause = message.endsWith(`; ${remedy}`) ? message.slice(0, -remedy.length - 2) : message;
  return note(`bad.stage-${stage}`, [subject && `${subject}: `, STAGES[stage]],
    paragraph(cause), h("p.remedy", null, h("span", null, "What to do: "), prose(remedy)));
}
