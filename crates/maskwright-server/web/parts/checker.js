// Says whether a grammar compiles, as it is typed, and shows its warnings or marks its error.

/** @import { Warning } from "../types.js" */
/** @import { editor } from "./editor.js" */
import { ask, ServerError } from "../api.js";
import { fill, h } from "../dom.js";
import { callout, prose } from "./layout.js";
import { inPageTerms } from "./wording.js";

/** @typedef {ReturnType<typeof editor>} Editor */

/**
 * @param {Error} error
 * @param {Editor} source
 */
function explain(error, source) {
  const details = error instanceof ServerError ? error.fault.maskwright : undefined;
  const position = source.mark(details?.span);
  const place = [position, details?.pointer].filter(Boolean).join(", ");
  const cause = details?.cause ?? error.message;
  // GBNF's and Lark's messages start with the position, which the title already gives.
  const message = position ? cause.replace(/^line \d+, column \d+: /, "") : cause;
  const help = details?.help && h("p.note", {}, prose(inPageTerms(details.help)));
  return callout("bad", place ? `Error at ${place}:` : "Error:", prose(message), help);
}

export class Checker {
  #controller = new AbortController();
  element = h("div.stack.verdict", { role: "status", ariaLabel: "Grammar check" });

  /** Forgets the last verdict, which an edit has put in doubt. */
  clear() {
    this.#controller.abort();
    fill(this.element, h("p.note", {}, "Checking…"));
  }

  /**
   * @param {object} request
   * @param {Editor} source
   * @param {Editor} [tools]
   */
  async check(request, source, tools) {
    this.#controller.abort();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    try {
      /** @type {{warnings: Warning[]}} */
      const { warnings } = await ask("playground/check", request, signal);
      const notes = warnings.map(({ pointer, message }) =>
        callout(
          "middling",
          "Warning.",
          prose(pointer === "#" ? message : `${pointer}: ${message}`),
        ),
      );
      const isFree = !source.value && !tools?.value;
      const summary = isFree ? "No grammar: the model writes freely." : "✓ It has no errors.";
      fill(this.element, ...notes, notes.length === 0 && h("p.note", {}, summary));
    } catch (error) {
      if (signal.aborted || !(error instanceof Error)) return;
      const isInTools = error instanceof ServerError && error.fault.param === "tools";
      fill(this.element, explain(error, isInTools && tools ? tools : source));
    }
  }
}
