// Draws figures over time.

import { h } from "./dom.js";
import { clock, compact, figure } from "./format.js";
import { empty } from "./parts.js";

/** @typedef {{name: string, label: string, tone: string}} Series one field of the points; a second is dashed */

/** The least round number above all values whose half is round too. */
function ceiling(points, series) {
  const most = Math.max(2, ...points.flatMap((point) => series.map(({ name }) => point[name])));
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= most);
}

/**
 * The lines alone.
 * @param {{at: string}[]} points
 * @param {Series[]} series
 */
export function plot(points, series, rules = [100]) {
  const top = ceiling(points, series);
  const [first, last] = [points[0], points.at(-1)].map((point) => Date.parse(point?.at));
  const x = (point) => (100 * (Date.parse(point.at) - first)) / (last - first);
  const drawn = points.length > 1 ? points : [];
  const lines = series.map(({ name, tone }, i) => {
    const line = drawn.map((point) => `${x(point)},${100 - (100 * point[name]) / top}`).join(" ");
    return h(i ? "g.second" : "g", { class: tone }, h("polygon", { points: `0,100 ${line} 100,100` }), h("polyline", { points: line }));
  });
  const values = (point) => series.map(({ name, label }) => `${label} ${figure(point[name])}`).join(", ");
  const width = 100 / drawn.length;
  return h("svg.plot", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": points.length ? `Now: ${values(points.at(-1))}` : "No figures yet" },
    rules.map((y) => h("line", { x1: 0, x2: 100, y1: y, y2: y })), lines.reverse(),
    drawn.map((point, i) => h("rect", { x: i * width, width, height: 100 }, h("title", `${clock(point.at)} UTC: ${values(point)}`))));
}

/** A plot with its scales. */
export function chart(points, series) {
  if (points.length < 2) return empty("This node has only just begun to watch.");
  const top = ceiling(points, series);
  return h("div.chart", h("div.scale", [top, top / 2, 0].map((n) => h("span", compact(n)))), plot(points, series, [0, 50, 100]),
    h("div.times", h("span", clock(points[0].at)), h("span", `${clock(points.at(-1).at)} UTC`)));
}

/**
 * A bar for each item. One with a tone stands out, and has a mark too, for those who see no colours.
 * @param {{label: string, value: number, text: string, tone?: string, href: string}[]} items
 */
export function bars(items) {
  const top = ceiling(items.map(({ value }) => ({ size: Math.abs(value) })), [{ name: "size" }]);
  const bar = ({ label, value, text, tone, href }) => h("a", { href, class: tone ?? "info", title: `${label}: ${text}`, "aria-label": `${label}: ${text}`, tabindex: !tone && -1 },
    tone && h("b", value ? "!" : "×"), h(value < 0 ? "span.negative" : "span", { share: Math.abs(value) / top }));
  return h("div.chart.tall", h("div.scale", [top, top / 2, 0].map((n) => h("span", compact(n)))), h("div.bars", items.map(bar)),
    h("div.times", h("span", items[0].label), items.length > 1 && h("span", items.at(-1).label)));
}

/**
 * @param {Series[]} series
 * @param {string} [mark] block, for series that are no lines
 */
export const legend = (series, mark) => series.map(({ label, tone }, i) => h(`span.key.${mark ?? (i ? "second" : "first")}`, { class: tone }, label));
