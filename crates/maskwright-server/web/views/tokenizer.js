// Episode 4: the same schema under masks that respect the model's tokens, and masks that do not.

/** @import { TokenizerReport, TokenizerTrial, Update, View } from "../types.js" */
import { fill, h } from "../dom.js";
import { decimal, percent } from "../format.js";
import { Activity } from "../parts/activity.js";
import { editor } from "../parts/editor.js";
import { estimated, figures, meter } from "../parts/figures.js";
import { callout, cases, count, field, lesson, page, panel, runBar } from "../parts/layout.js";
import { SavedInputs } from "../parts/saved.js";
import { legend, tokenRow } from "../parts/tokens.js";

/** @type {Record<string, string>} */
const MASKS = { aware: "Token-aware mask", naive: "Naive mask" };

const CASES = {
  good: { summary: "A token-aware mask allows a quote and a colon as one token.", arm: "aware" },
  bad: { summary: "A naive mask demands the quote, and then the colon.", arm: "naive" },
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

/** @param {TokenizerTrial} trial */
function output({ tokens, cut_off }) {
  const row = tokenRow(
    tokens.map(({ text, surprise }) => ({
      text,
      is_end: text === "",
      nats: surprise,
      detail: `The model gave this token a chance of ${percent(Math.exp(-surprise))}, a surprise of ${decimal(surprise)} nats.`,
    })),
  );
  const unfinished = `It was stopped after ${tokens.length} tokens, so it is not valid JSON.`;
  return h("div", {}, row, cut_off && callout("bad", "Unfinished.", unfinished));
}

/** @returns {View} */
export function tokenizer() {
  const activity = new Activity();
  const prompt = h("textarea", { rows: 2, value: PROMPT });
  const schema = editor("Schema", SCHEMA);
  const samples = count(3, 1, 50);
  const saved = new SavedInputs("tokenizer", { prompt, schema, samples }, clear);
  const [meters, heading, outputs] = [h("div.even.pair"), h("h2"), h("div.stack")];
  let arm = CASES.good.arm;
  /** @type {TokenizerTrial[]} */
  let trials = [];

  /** @param {TokenizerReport["arms"]} arms */
  function drawMeters(arms) {
    const full = Math.max(
      ...arms.map(({ surprise_per_byte: { value, high } }) => high ?? value ?? 0),
    );
    const lanes = arms.map((one) => {
      const finished = trials.filter((trial) => trial.arm === one.arm && !trial.cut_off).length;
      return h(
        `div.stack.${one.arm === "aware" ? "good" : "bad"}`,
        {},
        h("h3", {}, MASKS[one.arm]),
        figures(estimated("Surprise, in nats per character", one.surprise_per_byte, decimal)),
        meter(one.surprise_per_byte, full),
        h("p.note", {}, `${finished} of ${one.outputs} outputs finished.`),
      );
    });
    fill(meters, ...lanes);
  }

  function drawOutputs() {
    presets.mark(Object.values(CASES).find((one) => one.arm === arm));
    fill(heading, `Outputs under the ${MASKS[arm].toLowerCase()}`);
    const shown = trials.filter((trial) => trial.arm === arm).map(output);
    const empty = h("p.empty", {}, "Press Generate to see the tokens that the model writes.");
    fill(outputs, ...shown, shown.length === 0 && !activity.isBusy && empty);
  }

  function clear() {
    activity.reset();
    trials = [];
    drawMeters([]);
    drawOutputs();
  }

  function generate() {
    if (!samples.reportValidity()) return;
    clear();
    const body = { prompt: prompt.value, schema: schema.value, count: samples.valueAsNumber };
    /** @param {Update<TokenizerTrial, TokenizerReport>} update */
    const receive = ({ item, report }) => {
      if (!item || !report) return;
      trials.push(item);
      drawMeters(report.arms.filter((one) => one.outputs > 0));
      // Appended, since drawing them all again would drop the focus from a picked token.
      if (item.arm === arm) outputs.append(output(item));
    };
    activity.measure("tokenizer", body, "outputs", receive);
    drawOutputs();
  }

  const presets = cases(CASES, (chosen) => {
    arm = chosen.arm;
    if (trials.length === 0 && !activity.isBusy) generate();
    drawOutputs();
  });
  clear();

  const element = page(
    "One token can hold two of JSON’s symbols, such as a quote and the colon after it. A naive mask, which checks one symbol at a time, forbids such tokens. The same text can still be written, but only in a way that the model has never seen.",
    {
      Surprise:
        "is how unlikely the model found a token that it had to write. It is counted in nats: 0 is certain, 2.3 is one chance in ten, and 6.9 is one in a thousand.",
      "Nats per character":
        "is a text’s average surprise, and lower is better. Compare the two masks’ figures with each other. A letter such as é counts as two characters.",
      "A tokenizer": "is the part of a model that cuts text into tokens.",
    },
    presets.element,
    panel(
      null,
      runBar(field("Outputs for each", samples), "Generate", generate, activity),
      meters,
      heading,
      legend("expected", "one in a thousand, or rarer"),
      outputs,
    ),
    panel(null, field("Prompt", prompt), h("span.note", {}, "Schema"), schema.element),
    lesson(
      "A naive mask pushes the model off its habits, which shows here as stray tabs and spaces. Those waste tokens, and can run on until the answer is cut off. A mask should allow every token that fits, even one that spans two symbols, and Maskwright’s masks do.",
    ),
  );
  element.oninput = () => {
    saved.save();
    clear();
  };
  return { element, leave: () => activity.stop() };
}
