// Episode 4: the same schema under masks that respect the model's tokens, and masks that do not.

/** @import { TokenizerReport, TokenizerTrial, Update, View } from "../types.js" */
import { fill, h } from "../dom.js";
import { decimal } from "../format.js";
import { Activity } from "../parts/activity.js";
import { estimated, figures, meter } from "../parts/figures.js";
import { cases, choice, count, field, page, panel, titleBar } from "../parts/layout.js";
import { legend, tape } from "../parts/tokens.js";

/** @type {Record<string, string>} */
const MASKS = { aware: "Token-aware", naive: "Naive" };

const CASES = {
  good: {
    summary:
      "A token-aware mask lets one token, such as a quote with its colon, cross a boundary of the grammar.",
    arm: "aware",
  },
  bad: {
    summary: "A naive mask forbids that, and forces spellings that the model never saw.",
    arm: "naive",
  },
};

const PROMPT = "Ada is 36 and lives in London. Describe her in JSON, with her name, age and city.";
const SCHEMA = `{
  "type": "object",
  "properties": {
    "name": {"type": "string"},
    "age": {"type": "integer"},
    "city": {"type": "string"}
  },
  "required": ["name", "age", "city"],
  "additionalProperties": false
}`;

/** @returns {View} */
export function tokenizer() {
  const activity = new Activity();
  const prompt = h("textarea", { rows: 2, value: PROMPT });
  const schema = h("textarea.code", { rows: 10, value: SCHEMA, spellcheck: false });
  const samples = count(3, 1, 50);
  const [meters, tapes] = [h("div.even"), h("div.stack")];
  let arm = CASES.good.arm;
  /** @type {TokenizerTrial[]} */
  let trials = [];
  /** @type {TokenizerReport["arms"]} */
  let arms = [];

  function draw() {
    masks.mark(arm);
    presets.mark(Object.values(CASES).find((one) => one.arm === arm));
    const full = Math.max(
      ...arms.map(({ surprise_per_byte: { value, high } }) => high ?? value ?? 0),
    );
    const shownArms = arms.map((one) => {
      const surprise = estimated("Nats a byte", one.surprise_per_byte, decimal);
      const size = { label: "Bytes a token", value: decimal(one.bytes_per_token.value) };
      return h(
        `div.stack.${one.arm === "aware" ? "good" : "bad"}`,
        {},
        h("h3", {}, MASKS[one.arm]),
        figures(surprise, size),
        meter(one.surprise_per_byte, full),
      );
    });
    fill(meters, ...shownArms);
    const outputs = trials
      .filter((trial) => trial.arm === arm)
      .map(({ tokens }) =>
        tape(
          tokens.map(({ text, surprise }) => ({
            text,
            nats: surprise,
            title: `${decimal(surprise)} nats`,
          })),
        ),
      );
    fill(
      tapes,
      ...outputs,
      outputs.length === 0 &&
        h("p.empty", {}, "The tokens that the model chooses will appear here."),
    );
  }

  function generate() {
    if (!samples.reportValidity()) return;
    [trials, arms] = [[], []];
    draw();
    const body = { prompt: prompt.value, schema: schema.value, count: samples.valueAsNumber };
    /** @param {Update<TokenizerTrial, TokenizerReport>} update */
    const receive = ({ item, report }) => {
      if (item) trials.push(item);
      arms = report?.arms.filter((one) => one.outputs > 0) ?? arms;
      draw();
    };
    activity.measure("tokenizer", body, "outputs", receive);
  }

  /** @param {string} other */
  function show(other) {
    arm = other;
    if (trials.length === 0 && activity.stopButton.disabled) generate();
    draw();
  }

  const masks = choice("Mask", MASKS, show);
  const presets = cases(CASES, (chosen) => show(chosen.arm));
  const start = h("button.primary", { onclick: generate }, "Generate");
  draw();

  const element = page(
    "A model’s tokens do not stop where a grammar’s symbols do. Both masks here give valid JSON, but one makes the model spell it in pieces that it finds surprising.",
    presets.element,
    h(
      "div.columns",
      {},
      panel(
        null,
        field("Prompt", prompt),
        field("Schema", schema),
        h("div.row.fields", {}, field("Outputs", samples), start, activity.stopButton),
        activity.element,
      ),
      panel(
        null,
        h("h2", {}, "The model’s surprise"),
        meters,
        titleBar("The tokens chosen", masks.element),
        tapes,
        legend("expected", "one in a thousand"),
      ),
    ),
  );
  return { element, leave: () => activity.stop() };
}
