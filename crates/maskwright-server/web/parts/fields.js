// Each value of an answer with the model's confidence in it, and its quotes in their source.

/** @import { Field, Quote } from "../types.js" */
import { h } from "../dom.js";
import { percent } from "../format.js";
import { row, table } from "./figures.js";

/** Below this a value is more likely wrong than right, if the model judges itself well. */
const DOUBTFUL = 0.5;

/** @param {Field[]} fields */
export function confidences(fields) {
  if (fields.length === 0) return [];
  const rows = fields.map(({ pointer, confidence }) => {
    const line = row(h("code", {}, pointer || "(the answer)"), percent(confidence));
    line.classList.toggle("bad", confidence < DOUBTFUL);
    return line;
  });
  const note =
    "Confidence is the model’s chance for that value, among all that the grammar allowed. Check the low ones first. A long text has many wordings, so it scores low even when it is right.";
  return [table(["Field", "Confidence"], rows), h("p.note", {}, note)];
}

/**
 * The source, with each stretch that is quoted marked and named.
 * @param {string} source
 * @param {Quote[]} quotes their offsets count code points
 */
export function quotesInSource(source, quotes) {
  if (quotes.length === 0) return [];
  const characters = [...source];
  // Two fields may quote overlapping spans, so the text is cut wherever any span starts or ends.
  const edges = quotes.flatMap(({ start, end }) => [start, end]);
  const cuts = [...new Set([0, ...edges, characters.length])].sort((left, right) => left - right);
  const pieces = cuts.slice(1).flatMap((end, index) => {
    const text = characters.slice(cuts[index], end).join("");
    const isQuoted = quotes.some((quote) => quote.start < end && end <= quote.end);
    const names = quotes.filter((quote) => quote.end === end).map(({ pointer }) => pointer);
    return [
      isQuoted ? h("mark", {}, text) : text,
      ...(names.length > 0 ? [h("sup", {}, names.join(" "))] : []),
    ];
  });
  const label = "Quotes in the prompt";
  const marked = h("pre.well.output.quoted", { ariaLabel: label, role: "document" }, ...pieces);
  return [h("div.labelled", {}, h("span.note", {}, label), marked)];
}
