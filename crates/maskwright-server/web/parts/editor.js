// A text area that marks an error where it is. A copy of its text lies behind it and holds the mark.

/** @import { Span } from "../types.js" */
import { fill, h } from "../dom.js";

/**
 * @param {string} label
 * @param {() => void} onEdit
 */
export function editor(label, onEdit) {
  const input = h("textarea", { ariaLabel: label, spellcheck: false, autocapitalize: "off" });
  const copy = h("pre", { ariaHidden: "true" });

  /**
   * Marks these bytes, or nothing, and returns their line and column.
   * @param {Span | null} [span]
   */
  function mark(span) {
    input.ariaInvalid = String(Boolean(span));
    // The space keeps an empty last line, and gives an error at the very end something to mark.
    const text = `${input.value} `;
    if (!span) {
      fill(copy, text);
      return null;
    }
    const bytes = new TextEncoder().encode(text);
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    const [start, end] = [span.start, span.end].map(
      (offset) => decoder.decode(bytes.subarray(0, offset)).length,
    );
    const marked = text.slice(start, Math.max(end, start + 1));
    fill(copy, text.slice(0, start), h("mark", {}, marked), text.slice(start + marked.length));
    const lines = text.slice(0, start).split("\n");
    return `line ${lines.length}, column ${lines[lines.length - 1].length + 1}`;
  }

  input.oninput = () => {
    mark();
    onEdit();
  };
  return {
    element: h("div.editor", {}, copy, input),
    mark,
    get value() {
      return input.value;
    },
    set value(text) {
      input.value = text;
      mark();
    },
  };
}
