// A reply as it streams in: the thought, the answer and each tool call, as plain text.

/** @import { Chunk } from "../types.js" */
import { h } from "../dom.js";
import { outputText } from "./output.js";

export class ReplyView {
  /** @type {Map<string | number, HTMLElement>} */
  #texts = new Map();
  element = h("div.stack");

  /** @param {Chunk["choices"][number]["delta"]} delta */
  add({ reasoning_content, content, tool_calls = [] }) {
    if (reasoning_content) this.#text("thought", "Thought").append(reasoning_content);
    if (content) this.#text("answer", "Answer").append(content);
    for (const { index, function: call } of tool_calls)
      this.#text(index, `Call to ${call.name}`).append(call.arguments ?? "");
  }

  /**
   * @param {string | number} key
   * @param {string} label used only when the part first appears
   */
  #text(key, label) {
    const known = this.#texts.get(key);
    if (known) return known;
    const { element, text } = outputText(label);
    this.element.append(element);
    this.#texts.set(key, text);
    return text;
  }
}
