// A curve with its 95% band.

/** @import { Estimate } from "../types.js" */
import { fill, h } from "../dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [320, 190, 36, 10, 34];

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return fill(element, ...children);
}

/**
 * Round ticks that cover the values, and where a value lies between the first and the last.
 * @param {number[]} values
 */
function axis(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = Math.max(high - low, 0.01) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / step + 1e-6);
  const steps = Math.max(1, Math.ceil(high / step - 1e-6) - first);
  const ticks = Array.from({ length: steps + 1 }, (_, index) =>
    Number(((first + index) * step).toPrecision(6)),
  );
  return { ticks, share: (/** @type {number} */ value) => (value / step - first) / steps };
}

/**
 * @param {string} title
 * @param {string} xLabel
 * @param {{x: number, y: Estimate}[]} all
 */
export function plot(title, xLabel, all) {
  const points = all.flatMap(({ x, y: { value, low, high } }) =>
    value === null ? [] : { x, value, low: low ?? value, high: high ?? value },
  );
  if (points.length === 0) return h("p.note", {}, `${title}: no finite value.`);
  const across = axis(points.map((point) => point.x));
  const up = axis(points.flatMap((point) => [point.low, point.high]));
  const x = (/** @type {number} */ value) => LEFT + (WIDTH - LEFT - 8) * across.share(value);
  const y = (/** @type {number} */ value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - up.share(value));
  const path = (/** @type {"value" | "low" | "high"} */ key) =>
    points.map((point) => `${x(point.x)},${y(point[key])}`);

  const drawing = svg(
    "svg",
    {
      class: "plot",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": `${title} against ${xLabel}`,
    },
    ...up.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: LEFT, x2: WIDTH - 8, y1: y(tick), y2: y(tick) }),
      svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, `${tick}`),
    ]),
    ...across.ticks.map((tick) =>
      svg("text", { x: x(tick), y: HEIGHT - BOTTOM + 16, "text-anchor": "middle" }, `${tick}`),
    ),
    svg("text", { x: (WIDTH + LEFT - 8) / 2, y: HEIGHT - 2, "text-anchor": "middle" }, xLabel),
    svg("polygon", {
      class: "band",
      points: [...path("high"), ...path("low").reverse()].join(" "),
    }),
    svg("polyline", { class: "curve", points: path("value").join(" ") }),
  );
  return h("figure", {}, h("figcaption", {}, title), drawing);
}
