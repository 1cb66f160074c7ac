// A text area with line numbers that marks an error where it is. A copy of its text lies behind it,
// one element a line, and holds the numbers and the mark.

/** @import { Span } from "../types.js" */
import { fill, h } from "../dom.js";

/**
 * A span of UTF-8 bytes, as offsets into a JavaScript string. It covers at least one character.
 * @param {string} text
 * @param {Span} span
 */
function offsets(text, span) {
  const bytes = new TextEncoder().encode(text);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const [start, end] = [span.start, span.end].map(
    (offset) => decoder.decode(bytes.subarray(0, offset)).length,
  );
  return { start, end: Math.max(end, start + 1) };
}

/**
 * @param {string} text
 * @param {Span} [marked] in offsets into `text`
 */
function numberedLines(text, marked) {
  let next = 0;
  return text.split("\n").map((content) => {
    // The space keeps an empty line's height, and gives an error at a line's end something to mark.
    const [line, offset] = [`${content} `, next];
    next += line.length;
    if (!marked || marked.end <= offset || marked.start >= next) return h("div", {}, line);
    const [from, to] = [Math.max(0, marked.start - offset), marked.end - offset];
    return h("div", {}, line.slice(0, from), h("mark", {}, line.slice(from, to)), line.slice(to));
  });
}

/**
 * @param {string} label
 * @param {string} text what it holds at first
 */
export function editor(label, text) {
  const input = h("textarea", { ariaLabel: label, spellcheck: false, autocapitalize: "off" });
  const copy = h("pre", { ariaHidden: "true" });
  const element = h("div.editor", {}, copy, input);

  /**
   * Marks these bytes and scrolls to them, or marks nothing. It returns their line and column.
   * @param {Span | null} [span]
   */
  function mark(span) {
    input.ariaInvalid = String(Boolean(span));
    const marked = span ? offsets(input.value, span) : undefined;
    fill(copy, ...numberedLines(input.value, marked));
    if (!marked) return null;
    const box = copy.querySelector("mark")?.getBoundingClientRect();
    const view = element.getBoundingClientRect();
    if (box && (box.top < view.top || box.top + 20 > view.bottom))
      element.scrollTop += box.top - view.top - view.height / 2;
    const before = input.value.slice(0, marked.start).split("\n");
    return `line ${before.length}, column ${[...before[before.length - 1]].length + 1}`;
  }

  input.oninput = () => mark();
  const control = {
    element,
    mark,
    get value() {
      return input.value;
    },
    set value(text) {
      input.value = text;
      mark();
    },
  };
  control.value = text;
  return control;
}
