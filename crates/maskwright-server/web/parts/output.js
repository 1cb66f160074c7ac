// An output as the text that it is: nothing added, and a button that copies it.

import { fill, h } from "../dom.js";

/**
 * Copies text, and says in `status` whether that worked.
 * @param {string} text
 * @param {HTMLElement} status
 */
export async function copy(text, status) {
  try {
    await navigator.clipboard.writeText(text);
    fill(status, "Copied.");
  } catch {
    fill(status, "This browser does not let the page copy. Select the text instead.");
  }
}

/**
 * A labelled text that can grow.
 * @param {string} label
 */
export function outputText(label) {
  const text = h("pre.well.output", { ariaLabel: label, tabIndex: 0, role: "document" });
  const status = h("span.note", { role: "status" });
  const onclick = () => copy(text.textContent ?? "", status);
  const button = h("button.quiet", { ariaLabel: `Copy ${label.toLowerCase()}`, onclick }, "Copy");
  const head = h("div.row.spread", {}, h("span.note", {}, label), h("div.row", {}, status, button));
  return { element: h("div.labelled", {}, head, text), text };
}
