import { h } from "./dom.js";
import { count, plural, utc } from "./format.js";

export const CHART_RUNS = 24;
const STEP = 5;
const HEIGHT = 28;
const CELLS_MAX = 60;

/** A bar for each run, newest at the right. Heights are square roots, so one full load does not flatten the rest. */
export function bars(points, name, measure, format) {
  const most = Math.max(1, ...points.map(({ object }) => measure(object)));
  const bar = ({ run, object }, index) => {
    const height = Math.max(1.5, HEIGHT * Math.sqrt(measure(object) / most));
    const box = { x: (CHART_RUNS - 1 - index) * STEP, y: HEIGHT - height, width: STEP - 1, height, rx: 1 };
    const tip = `${format(measure(object))}, ${object.kind ?? "not planned"}, ${object.status}, ${utc(run.started_at)}`;
    return h(`rect.is-${object.status}.kind-${object.kind}`, box, h("title", null, tip));
  };
  const label = `${name} in the last ${plural(points.length, "run")}, at most ${format(most)}`;
  return h("div.chart", null,
    h("svg", { width: CHART_RUNS * STEP, height: HEIGHT, role: "img", "aria-label": label }, points.map(bar)),
    h("span", null, points.length > 0 && format(measure(points[0].object))));
}

/** A cell for each chunk, or for several when there are many: merged, then extracted, then waiting. */
export function chunks({ total, extracted, merged }) {
  const cells = Math.min(total, CELLS_MAX);
  const cell = (_, index) => {
    const last = ((index + 1) * total) / cells;
    return h(last <= merged ? "i.merged" : last <= extracted ? "i.extracted" : "i");
  };
  const text = `${count(extracted)} of ${plural(total, "chunk")} extracted, ${count(merged)} merged`;
  const progress = { role: "progressbar", "aria-label": "Chunks", "aria-valuemax": total, "aria-valuenow": merged, "aria-valuetext": text };
  return h("div.chunks", null, h("div", progress, Array.from({ length: cells }, cell)), h("small", null, text));
}
