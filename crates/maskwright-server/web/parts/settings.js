// The workbench's form: a grammar that is checked as it is typed, a prompt, tools and a method.

/** @import { Syntax } from "../types.js" */
/** @import { Values } from "./saved.js" */
import { chatRequest } from "../api.js";
import { afterPause, h } from "../dom.js";
import { Checker } from "./checker.js";
import { editor } from "./editor.js";
import { EXAMPLE_QUOTES, EXAMPLE_TOOLS, EXAMPLES } from "./examples.js";
import { action, choice, count, field, panel } from "./layout.js";
import { SavedInputs } from "./saved.js";

const SYNTAXES = { schema: "JSON Schema", regex: "Regex", gbnf: "GBNF", lark: "Lark" };
const METHODS = {
  mask: "Masks each token: the quickest.",
  auto: "Masks, but weighs whole choices, lets the model work out a number, and cuts loops.",
  beam: "Searches for the likeliest whole output.",
  speculative: "The same outputs as mask, in fewer passes of the model.",
  exact: "Samples with no bias, as in episode 6.",
  asap: "Comes nearer to exact with each output.",
  smc: "Weighs several outputs at once, to come near exact.",
  draft: "Lets the model answer freely, and then again under the mask.",
  repair: "Keeps the valid part of a free answer, and masks the rest.",
};
/** A link of version 1 lacks the fields from `tools` on, and was made for keys in this order. */
const VERSION_1 = { key_order: "schema" };

/** @param {string[]} values */
function menu(...values) {
  return h("select", {}, ...values.map((value) => h("option", {}, value)));
}

/**
 * @param {number} min
 * @param {number} max
 * @param {string} placeholder what an empty field means
 */
function optionalCount(min, max, placeholder) {
  return Object.assign(count(min, min, max), { required: false, placeholder, value: "" });
}

/** @param {HTMLInputElement} input */
function numberIn(input) {
  return input.value ? input.valueAsNumber : undefined;
}

export class Settings {
  /** Each syntax has a source of its own, so that switching loses nothing. */
  #sources = {
    schema: editor("Grammar", EXAMPLES.schema.source),
    regex: editor("Grammar", EXAMPLES.regex.source),
    gbnf: editor("Grammar", EXAMPLES.gbnf.source),
    lark: editor("Grammar", EXAMPLES.lark.source),
  };
  #syntaxes = choice("Syntax", SYNTAXES, (syntax) => this.#switchTo(syntax));
  #showsGrammar = h("input", { type: "checkbox" });
  #inputs = {
    syntax: { value: "schema" },
    show: { value: "false" },
    prompt: h("textarea", { rows: 2, value: EXAMPLES.schema.prompt }),
    method: menu(...Object.keys(METHODS)),
    temperature: Object.assign(count(0.7, 0, 2), { step: "any" }),
    max_tokens: count(96, 1, 4096),
    seed: Object.assign(optionalCount(0, Number.MAX_SAFE_INTEGER, "random"), { value: "1" }),
    tools: editor("Tools", ""),
    tool_choice: menu("auto", "required"),
    thinking: optionalCount(1, 4096, "none"),
    key_order: menu("relaxed", "schema", "any"),
    whitespace: menu("bounded", "any", "compact"),
  };
  #defaults = this.#values();
  #methodNote = h("p.note");
  #checker = new Checker();
  #saved;
  #onChange;

  /**
   * @param {() => void} onChange called at each change that could alter an output
   * @param {HTMLElement[]} footer
   */
  constructor(onChange, ...footer) {
    this.#onChange = onChange;
    const controls = { ...this.#inputs, ...this.#sources };
    this.#saved = new SavedInputs("workbench", controls, () => this.#refresh());
    const { prompt, method, temperature, max_tokens, seed, tools } = this.#inputs;
    const { tool_choice, thinking, key_order, whitespace } = this.#inputs;
    const exampleTool = action("button.quiet", "Use an example tool", () =>
      this.#saved.replace({ tools: EXAMPLE_TOOLS }),
    );
    const exampleQuotes = action("button.quiet", "Use an example with quotes", () =>
      this.#saved.replace(EXAMPLE_QUOTES),
    );
    this.toolsSection = h(
      "details",
      { open: Boolean(tools.value || thinking.value) },
      h("summary", {}, "Tools and thinking"),
      h(
        "div.stack",
        {},
        h(
          "p.note",
          {},
          "Tools are functions that the model may call, as a JSON list. With a grammar as well, the model calls a tool or answers under the grammar.",
        ),
        tools.element,
        h("div.row", {}, exampleTool),
        h(
          "div.row.fields",
          {},
          field("Tool choice", tool_choice),
          field("Thinking tokens", thinking),
        ),
      ),
    );
    this.element = panel(
      null,
      h("div.row.spread", {}, this.#syntaxes.element, this.#saved.restoreButton),
      h("div", {}, ...Object.values(this.#sources).map((source) => source.element)),
      this.#checker.element,
      h("div.row", {}, exampleQuotes),
      field("Prompt", prompt),
      h("label.row.note", {}, this.#showsGrammar, "Describe the grammar to the model"),
      h(
        "div.row.fields",
        {},
        field("Method", method),
        field("Temperature", temperature),
        field("Max tokens", max_tokens),
        field("Seed", seed),
      ),
      this.#methodNote,
      h("div.row.fields", {}, field("Key order", key_order), field("Whitespace", whitespace)),
      this.toolsSection,
      ...footer,
    );
    const checkSoon = afterPause(() => this.#check());
    this.element.oninput = ({ target }) => {
      if (target instanceof HTMLInputElement && target.type === "radio") return;
      this.#inputs.show.value = String(this.#showsGrammar.checked);
      this.#saved.save();
      this.#draw();
      this.#onChange();
      if (!(target instanceof Element && target.closest(".editor"))) return;
      this.#checker.clear();
      checkSoon();
    };
    this.#draw();
  }

  /** The request that the form describes, or nothing if the browser has pointed out a bad number. */
  request() {
    const { prompt, method, temperature, max_tokens, seed, thinking } = this.#inputs;
    const numbers = [temperature, max_tokens, seed, thinking];
    if (!numbers.every((input) => input.reportValidity())) return undefined;
    const extension = {
      method: method.value,
      show_grammar: this.#showsGrammar.checked,
      thinking_budget: numberIn(thinking),
    };
    return {
      ...this.#grammarRequest(prompt.value, extension),
      temperature: method.value === "beam" ? undefined : temperature.valueAsNumber,
      max_tokens: max_tokens.valueAsNumber,
      seed: numberIn(seed),
    };
  }

  /**
   * The query of a link to this form.
   * @param {Values} changes
   */
  toQuery(changes) {
    const source = this.#source.value;
    return new URLSearchParams({ version: "2", ...this.#values(), source, ...changes });
  }

  /**
   * Fills the form from a link, and says whether the query is one.
   * @param {URLSearchParams} query
   */
  load(query) {
    const [version, syntax] = [query.get("version") ?? "", query.get("syntax") ?? ""];
    if (!["1", "2"].includes(version) || !Object.hasOwn(SYNTAXES, syntax)) {
      this.#check();
      return false;
    }
    const defaults = Object.entries({ ...this.#defaults, ...(version === "1" && VERSION_1) });
    const values = defaults.map(([name, value]) => [name, query.get(name) ?? value]);
    this.#saved.replace({ ...Object.fromEntries(values), [syntax]: query.get("source") ?? "" });
    return true;
  }

  get #syntax() {
    return /** @type {Syntax} */ (this.#inputs.syntax.value);
  }

  get #source() {
    return this.#sources[this.#syntax];
  }

  /** @returns {Values} */
  #values() {
    const entries = Object.entries(this.#inputs);
    return Object.fromEntries(entries.map(([name, input]) => [name, input.value]));
  }

  /**
   * @param {string} prompt
   * @param {Record<string, unknown>} [extension]
   */
  #grammarRequest(prompt, extension) {
    const { tools, tool_choice, key_order, whitespace } = this.#inputs;
    const spelling = { key_order: key_order.value, whitespace: whitespace.value };
    const hasTools = tools.value.trim() !== "";
    return {
      ...chatRequest(prompt, this.#syntax, this.#source.value, { ...extension, ...spelling }),
      tools: hasTools ? tools.value : undefined,
      tool_choice: hasTools ? tool_choice.value : undefined,
    };
  }

  /** @param {Syntax} syntax */
  #switchTo(syntax) {
    const { prompt } = this.#inputs;
    // An example's prompt goes with its grammar, but a prompt of the reader's own stays.
    if (prompt.value === EXAMPLES[this.#syntax].prompt) prompt.value = EXAMPLES[syntax].prompt;
    this.#inputs.syntax.value = syntax;
    this.#saved.save();
    this.#refresh();
  }

  #refresh() {
    this.toolsSection.open ||= Boolean(this.#inputs.tools.value || this.#inputs.thinking.value);
    this.#draw();
    this.#onChange();
    this.#check();
  }

  #draw() {
    const { method, temperature, show } = this.#inputs;
    this.#syntaxes.mark(this.#syntax);
    for (const source of Object.values(this.#sources))
      source.element.hidden = source !== this.#source;
    this.#showsGrammar.checked = show.value === "true";
    temperature.disabled = method.value === "beam";
    this.#methodNote.textContent = METHODS[/** @type {keyof typeof METHODS} */ (method.value)];
  }

  #check() {
    // A quote's grammar is made from the prompt.
    const { prompt, tools } = this.#inputs;
    this.#checker.check(this.#grammarRequest(prompt.value), this.#source, tools);
  }
}
