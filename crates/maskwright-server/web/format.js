// Numbers and tokens, as the page writes them.

/** @import { Estimate } from "./types.js" */

/** @typedef {(value: number | null) => string} Format */

/** @type {Format} */
export function percent(share) {
  if (share === null) return "–";
  if (share > 0 && share < 0.0001) return "<0.01%";
  // Beside a row of 0.02%, the rest must not be rounded up to 100%.
  const digits = share === 0 || share > 0.9999 ? 0 : share < 0.01 || share > 0.999 ? 2 : 1;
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
 * A share with its 95% Wilson interval.
 * @param {boolean[]} outcomes at least one
 * @returns {Estimate}
 */
export function shareOf(outcomes) {
  const [count, z] = [outcomes.length, 1.96];
  const value = outcomes.filter(Boolean).length / count;
  const centre = value + z ** 2 / (2 * count);
  const reach = z * Math.sqrt((value * (1 - value)) / count + z ** 2 / (4 * count ** 2));
  const scale = 1 + z ** 2 / count;
  return { value, low: (centre - reach) / scale, high: (centre + reach) / scale };
}
