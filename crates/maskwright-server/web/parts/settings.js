// The workbench's form: a grammar that is checked as it is typed, a prompt and a method.

/** @import { Syntax, Warning } from "../types.js" */
import { ask, chatRequest, ServerError } from "../api.js";
import { afterPause, fill, h } from "../dom.js";
import { editor } from "./editor.js";
import { callout, choice, count, field, panel, prose } from "./layout.js";

const SYNTAXES = { schema: "JSON Schema", regex: "Regex", gbnf: "GBNF", lark: "Lark" };
const METHODS = ["mask", "beam", "speculative", "exact", "asap", "smc", "draft", "repair"];

const EXAMPLES = {
  schema: {
    prompt: "Describe in JSON the city of Paris: its name, country, climate and one sight.",
    source: `{
  "type": "object",
  "properties": {
    "name": {"type": "string"},
    "country": {"type": "string"},
    "climate": {"enum": ["polar", "arid"]},
    "sight": {"type": "string", "maxLength": 40}
  },
  "required": [
    "name", "country", "climate", "sight"
  ],
  "additionalProperties": false
}`,
  },
  regex: { prompt: "When did people first land on the Moon?", source: "\\d{4}-\\d{2}-\\d{2}" },
  gbnf: {
    prompt: "List three fruits.",
    source: 'root ::= item item item\nitem ::= "- " [A-Z] [a-z]{2,12} "\\n"',
  },
  lark: {
    prompt: "Write three times the sum of four and five, in symbols.",
    source:
      'start: term (OP term)*\nterm: NUMBER | "(" start ")"\nOP: " + " | " * "\nNUMBER: /[0-9]{1,3}/',
  },
};

export class Settings {
  /** @type {Syntax} */
  #syntax = "schema";
  /** What was typed under each syntax, so that switching loses nothing. */
  #drafts = structuredClone(EXAMPLES);
  #syntaxes = choice("Syntax", SYNTAXES, (syntax) => this.#switchTo(syntax));
  #source = editor(
    "Grammar",
    afterPause(() => this.#check()),
  );
  #verdict = h("div.stack", { role: "status", ariaLabel: "Grammar check" });
  #checking = new AbortController();
  #showsGrammar = h("input", { type: "checkbox" });
  #inputs = {
    prompt: h("textarea", { rows: 2 }),
    method: h("select", {}, ...METHODS.map((method) => h("option", {}, method))),
    temperature: Object.assign(count(0.7, 0, 2), { step: "any" }),
    max_tokens: count(96, 1, 4096),
    seed: Object.assign(count(1, 0, 2 ** 32), { required: false, placeholder: "random" }),
  };

  /** @param {HTMLElement[]} actions */
  constructor(...actions) {
    const { prompt, method, temperature, max_tokens, seed } = this.#inputs;
    method.onchange = () => {
      temperature.disabled = method.value === "beam";
    };
    this.element = panel(
      null,
      this.#syntaxes.element,
      this.#source.element,
      this.#verdict,
      field("Prompt", prompt),
      h("label.row.note", {}, this.#showsGrammar, "Show the grammar to the model"),
      h(
        "div.row.fields",
        {},
        field("Method", method),
        field("Temperature", temperature),
        field("Max tokens", max_tokens),
        field("Seed", seed),
      ),
      ...actions,
    );
    [this.#source.value, prompt.value] = [EXAMPLES.schema.source, EXAMPLES.schema.prompt];
  }

  /** The request that the form describes, or nothing if the browser has pointed out a bad number. */
  request() {
    const { prompt, method, temperature, max_tokens, seed } = this.#inputs;
    if (![temperature, max_tokens, seed].every((input) => input.reportValidity())) return undefined;
    const extension = { method: method.value, show_grammar: this.#showsGrammar.checked };
    return {
      ...chatRequest(prompt.value, this.#syntax, this.#source.value, extension),
      temperature: method.value === "beam" ? undefined : temperature.valueAsNumber,
      max_tokens: max_tokens.valueAsNumber,
      seed: seed.value ? seed.valueAsNumber : undefined,
    };
  }

  toQuery() {
    const values = Object.entries(this.#inputs).map(([name, input]) => [name, input.value]);
    const grammar = {
      version: "1",
      syntax: this.#syntax,
      source: this.#source.value,
      show: `${this.#showsGrammar.checked}`,
    };
    return new URLSearchParams([...Object.entries(grammar), ...values]);
  }

  /**
   * Fills the form from a shared link, if the query is one.
   * @param {URLSearchParams} query
   */
  load(query) {
    const syntax = query.get("syntax") ?? "";
    if (query.get("version") === "1" && Object.hasOwn(SYNTAXES, syntax)) {
      this.#syntax = /** @type {Syntax} */ (syntax);
      this.#syntaxes.mark(syntax);
      this.#source.value = query.get("source") ?? "";
      this.#showsGrammar.checked = query.get("show") === "true";
      for (const [name, input] of Object.entries(this.#inputs))
        input.value = query.get(name) ?? input.value;
      this.#inputs.method.dispatchEvent(new Event("change"));
    }
    this.#check();
  }

  /** @param {Syntax} syntax */
  #switchTo(syntax) {
    const { prompt } = this.#inputs;
    this.#drafts[this.#syntax] = { source: this.#source.value, prompt: prompt.value };
    this.#syntax = syntax;
    [this.#source.value, prompt.value] = [this.#drafts[syntax].source, this.#drafts[syntax].prompt];
    this.#check();
  }

  async #check() {
    this.#checking.abort();
    this.#checking = new AbortController();
    const [{ signal }, source] = [this.#checking, this.#source.value];
    try {
      /** @type {{warnings: Warning[]}} */
      const { warnings } = await ask(
        "playground/check",
        chatRequest("", this.#syntax, source),
        signal,
      );
      const notes = warnings.map(({ pointer, message }) =>
        callout("middling", "Warning.", prose(`${pointer}: ${message}`)),
      );
      const summary = source ? "✓ It compiles." : "No grammar: the model writes freely.";
      fill(this.#verdict, ...notes, notes.length === 0 && h("p.note", {}, summary));
    } catch (error) {
      if (signal.aborted || source !== this.#source.value || !(error instanceof Error)) return;
      const details = error instanceof ServerError ? error.fault.maskwright : undefined;
      const place = [this.#source.mark(details?.span), details?.pointer].filter(Boolean).join(", ");
      const help = details?.help && h("p.note", {}, prose(details.help));
      fill(
        this.#verdict,
        callout(
          "bad",
          place ? `Error at ${place}:` : "Error:",
          prose(details?.cause ?? error.message),
          help,
        ),
      );
    }
  }
}
