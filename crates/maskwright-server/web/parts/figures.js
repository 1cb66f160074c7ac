// Numbers on show: large figures, meters and tables.

/** @import { Child } from "../dom.js" */
/** @import { Format } from "../format.js" */
/** @import { Estimate } from "../types.js" */
import { h } from "../dom.js";
import { interval, percent } from "../format.js";

/** @param {...{label: string, value: string, detail?: string, tone?: string}} entries */
export function figures(...entries) {
  const items = entries.map(({ label, value, detail, tone }) =>
    h(
      "div",
      { className: tone ?? "" },
      h("dt", {}, label),
      h("dd", {}, value, h("small", {}, detail)),
    ),
  );
  return h("dl.figures", {}, ...items);
}

/**
 * A figure's fields for an estimate.
 * @param {string} label
 * @param {Estimate} estimate
 * @param {Format} format
 */
export function estimated(label, estimate, format) {
  return { label, value: format(estimate.value), detail: interval(estimate, format) };
}

/**
 * A bar from 0 to `full`, with a line for the interval if there is one.
 * @param {Partial<Estimate>} estimate
 */
export function meter({ value, low, high }, full = 1) {
  /** @param {number | null | undefined} amount */
  const share = (amount) => `${Math.min(1, Math.max(0, (amount ?? 0) / full))}`;
  const range =
    typeof low === "number" && h("span.range", { "--low": share(low), "--high": share(high) });
  return h("span.meter", { ariaHidden: "true", "--share": share(value) }, h("span.fill"), range);
}

/**
 * A meter with its share in writing.
 * @param {Partial<Estimate>} estimate
 */
export function gauge(estimate, reading = percent(estimate.value ?? null)) {
  return h("span.gauge", {}, meter(estimate), reading);
}

/**
 * @param {string[]} headings
 * @param {HTMLTableRowElement[]} rows
 */
export function table(headings, rows) {
  const head = h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows));
}

/** @param {Child[]} cells */
export function row(...cells) {
  return h("tr", {}, ...cells.map((cell) => h("td", {}, cell)));
}
