// Numbers and tokens, as the page writes them.

/** @import { Estimate } from "./types.js" */

/** @typedef {(value: number | null) => string} Format */

/** @type {Format} */
export function percent(share) {
  if (share === null) return "–";
  if (share > 0 && share < 0.0001) return "<0.01%";
  const digits = share === 0 || share > 0.9995 ? 0 : share < 0.01 ? 2 : 1;
  return `${(100 * share).toFixed(digits)}%`;
}

/** @type {Format} */
export function decimal(value) {
  return value === null ? "–" : value.toFixed(2);
}

/** @param {number} count */
export function whole(count) {
  return count.toLocaleString("en");
}

/**
 * @param {Estimate} estimate
 * @param {Format} format
 */
export function interval({ low, high }, format) {
  return low === null && high === null ? "" : `${format(low)} to ${format(high)}`;
}

/**
 * A token with its whitespace made visible.
 * @param {string} text
 */
export function visible(text) {
  return text
    .replaceAll(" ", "␣")
    .replaceAll("\n", "↵")
    .replaceAll("\r", "␍")
    .replaceAll("\t", "→");
}
