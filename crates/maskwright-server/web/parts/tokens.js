// Tokens on show: the bars of the next one, and the tape of those so far.

/** @import { Candidate, Next } from "../types.js" */
import { h } from "../dom.js";
import { percent, visible, whole } from "../format.js";
import { figures, gauge, row, table } from "./figures.js";

/** The surprise, in nats, at which a token is as red as it gets. */
const HOTTEST = Math.log(1000);

/**
 * The model's favourites and the likeliest allowed tokens, before and after the mask.
 * @param {Next} next
 * @param {(candidate: Candidate) => void} [choose] makes each allowed token a button
 */
export function bars(next, choose) {
  const listed = new Set(next.likeliest.map((candidate) => candidate.token));
  const others = next.likeliest_allowed.filter((candidate) => !listed.has(candidate.token));
  const rows = [...next.likeliest, ...others].map((candidate) => {
    const logarithm = candidate.log_probability ?? -Infinity;
    const after = candidate.is_allowed ? Math.exp(logarithm - next.log_z) : 0;
    const text = candidate.is_end ? "(end)" : visible(candidate.text);
    const token = choose
      ? h(
          "button.token",
          { disabled: !candidate.is_allowed, onclick: () => choose(candidate) },
          text,
        )
      : h("code.token", {}, text);
    const masked = gauge({ value: after }, candidate.is_allowed ? undefined : "masked");
    const line = row(token, gauge({ value: Math.exp(logarithm) }), masked);
    line.dataset.token = `${candidate.token}`;
    line.classList.toggle("is-masked", !candidate.is_allowed);
    return line;
  });
  const element = table(["Token", "Model wants", "After the mask"], rows);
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
  return figures(
    {
      label: "Mass kept, Z",
      value: percent(z),
      detail: `−log Z = ${Math.max(0, -next.log_z).toFixed(2)} nats`,
      tone,
    },
    {
      label: "Tokens allowed",
      value: whole(next.allowed_tokens),
      detail: `of ${whole(next.vocabulary_size)}`,
    },
  );
}

/**
 * Tokens in a row, each the redder the more nats it cost.
 * @param {{text: string, nats: number, title?: string}[]} tokens
 */
export function tape(tokens) {
  const spans = tokens.map(({ text, nats, title }) => {
    const warmth = `${Math.min(1, Math.max(0, nats / HOTTEST))}`;
    return h("span", { title: title ?? "", "--warmth": warmth }, text.replaceAll("\n", "↵\n"));
  });
  return h("div.tape", {}, ...spans);
}

/**
 * @param {string} cool
 * @param {string} hot
 */
export function legend(cool, hot) {
  return h("p.note", {}, cool, h("span.scale"), hot);
}
