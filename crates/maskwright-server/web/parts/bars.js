// The next token's chances, before and after the mask. The rows cover the whole vocabulary.

/** @import { Candidate, Next } from "../types.js" */
import { h } from "../dom.js";
import { percent, whole } from "../format.js";
import { figures, gauge, row, table } from "./figures.js";
import { spelt } from "./tokens.js";

/** @param {Candidate} candidate */
function chanceOf(candidate) {
  return Math.exp(candidate.log_probability ?? -Infinity);
}

/**
 * @param {string} key what stays the same for this row when the table is drawn again
 * @param {HTMLElement} name
 * @param {number} before
 * @param {number | null} after null if it is masked
 */
function bar(key, name, before, after) {
  const masked = after === null;
  const line = row(
    name,
    gauge({ value: before }),
    gauge({ value: after }, masked ? "masked" : undefined),
  );
  line.dataset.token = key;
  line.classList.toggle("is-masked", masked);
  return line;
}

/**
 * The model's favourites, the likeliest allowed tokens, and a row each for all the others.
 * @param {Next} next
 * @param {(candidate: Candidate) => void} [choose] makes each allowed token a button
 */
export function bars(next, choose) {
  const favourites = new Set(next.likeliest.map((candidate) => candidate.token));
  const listed = [
    ...next.likeliest,
    ...next.likeliest_allowed.filter((candidate) => !favourites.has(candidate.token)),
  ];
  const z = Math.exp(next.log_z);
  const rows = listed.map((candidate) => {
    const button = { disabled: !candidate.is_allowed, onclick: () => choose?.(candidate) };
    const name = choose
      ? h("button.token", button, ...spelt(candidate))
      : h("code.token", {}, ...spelt(candidate));
    const chance = chanceOf(candidate);
    return bar(`${candidate.token}`, name, chance, candidate.is_allowed ? chance / z : null);
  });

  const groups = [
    { kind: "allowed", tokens: next.allowed_tokens, mass: z },
    { kind: "masked", tokens: next.vocabulary_size - next.allowed_tokens, mass: 1 - z },
  ];
  for (const { kind, tokens, mass } of groups) {
    const shown = listed.filter((candidate) => candidate.is_allowed === (kind === "allowed"));
    if (tokens === shown.length) continue;
    const rest = Math.max(0, mass - shown.map(chanceOf).reduce((sum, one) => sum + one, 0));
    const name = h("span.note", {}, `${whole(tokens - shown.length)} other ${kind}`);
    rows.push(bar(kind, name, rest, kind === "allowed" ? rest / z : null));
  }

  const element = table(["Token", "Model’s chance", "After the mask"], rows);
  const total = () => h("span.gauge", {}, h("span"), "100%");
  element.createTFoot().append(row(`All ${whole(next.vocabulary_size)}`, total(), total()));
  element.classList.add("bars");
  return element;
}

/**
 * Shows new bars, each growing or shrinking from where the same token's was.
 * @param {HTMLElement} parent
 * @param {HTMLElement} next
 */
export function replaceBars(parent, next) {
  const meters = (/** @type {Element} */ root) =>
    /** @type {HTMLElement[]} */ ([...root.querySelectorAll(".meter")]);
  const key = (/** @type {HTMLElement} */ meter) =>
    `${meter.closest("tr")?.dataset.token} ${meter.closest("td")?.cellIndex}`;
  const shareOf = (/** @type {HTMLElement} */ meter) => meter.style.getPropertyValue("--share");
  const before = new Map(meters(parent).map((meter) => [key(meter), shareOf(meter)]));
  const targets = meters(next).map((meter) => ({ meter, share: shareOf(meter) }));
  for (const { meter } of targets)
    meter.style.setProperty("--share", before.get(key(meter)) ?? "0");
  parent.replaceChildren(next);
  // A transition starts only from a width that has been laid out.
  next.getBoundingClientRect();
  for (const { meter, share } of targets) meter.style.setProperty("--share", share);
}

/** @param {Next} next */
export function maskFigures(next) {
  const z = Math.exp(next.log_z);
  const tone = z >= 0.5 ? "good" : z >= 0.05 ? "middling" : "bad";
  const favourite = next.likeliest[0].is_allowed ? "allowed" : "masked";
  return figures(
    {
      label: "Chance kept, Z",
      value: percent(z),
      detail: `the model’s first choice is ${favourite}`,
      tone,
    },
    {
      label: "Tokens allowed",
      value: whole(next.allowed_tokens),
      detail: `of ${whole(next.vocabulary_size)}`,
    },
  );
}

export function barsLegend() {
  return h(
    "p.note",
    {},
    "The model’s own chance is grey for an allowed token, and ",
    h("b.bad", {}, "red"),
    " for a masked one. ",
    h("b.good", {}, "Green"),
    " is the final chance, after the mask.",
  );
}
