// Episode 1: one step of masking.

/** @import { Next, View } from "../types.js" */
import { ask, chatRequest } from "../api.js";
import { afterPause, fill, h } from "../dom.js";
import { Activity } from "../parts/activity.js";
import { bars, barsLegend, maskFigures, replaceBars } from "../parts/bars.js";
import { cases, choice, field, lesson, page, panel } from "../parts/layout.js";
import { SavedInputs } from "../parts/saved.js";

const RULES = { "": "None", "Yes|No": "Yes/no", "[0-9]+": "Digits", "[A-Za-z ]+": "Letters" };

const CASES = {
  good: {
    summary: "The rule allows what the model wanted to say.",
    inputs: { prompt: "Can dogs bark? Yes or no?", rule: "Yes|No" },
  },
  bad: {
    summary: "The answer is a word, but the rule allows only digits.",
    inputs: { prompt: "What is the capital of France?", rule: "[0-9]+" },
  },
};

/** @returns {View} */
export function mask() {
  const activity = new Activity();
  const [summary, chart] = [h("div"), h("div")];
  const results = h("div.stack", {}, summary, chart, barsLegend());
  const prompt = h("textarea", { rows: 1, value: CASES.good.inputs.prompt });
  const rule = h("input.code", {
    value: CASES.good.inputs.rule,
    spellcheck: false,
    placeholder: "no rule",
  });
  const saved = new SavedInputs("mask", { prompt, rule }, update);

  /** The old bars are hidden and not removed, so that the new ones can grow from them. */
  function forget() {
    activity.reset();
    results.classList.add("is-outdated");
    rules.mark(rule.value);
    presets.mark(Object.values(CASES).find((one) => saved.holds(one.inputs)));
  }

  function update() {
    forget();
    activity.run("Asking the model…", async (signal) => {
      const request = chatRequest(prompt.value, "regex", rule.value);
      /** @type {Next} */
      const next = await ask("playground/next", request, signal);
      results.classList.remove("is-outdated");
      fill(summary, maskFigures(next));
      replaceBars(chart, bars(next));
    });
  }

  const rules = choice("Rule", RULES, (pattern) => {
    // Only a rule of the reader's own needs to be put aside.
    if (!Object.hasOwn(RULES, rule.value)) return saved.replace({ rule: pattern });
    rule.value = pattern;
    saved.save();
    update();
  });
  const presets = cases(CASES, (chosen) => saved.replace(chosen.inputs));
  const updateSoon = afterPause(update);
  prompt.oninput = rule.oninput = () => {
    saved.save();
    forget();
    updateSoon();
  };

  const element = page(
    "Here is the first token of an answer. The model gives every token a percentage, its chance of being drawn. Tokens that would break the rule drop to 0%, and the rest are scaled up to fill the gap.",
    {
      Prompt: "is what the model is asked.",
      "A regex": "is a pattern for text: Yes|No means either word, and [0-9]+ means digits.",
      "The mask": "blocks every token that would break the rule. Such a token is masked.",
      Z: "is short for the chance that is kept: what the model itself gave to all the allowed tokens together.",
    },
    presets.element,
    h(
      "div.columns",
      {},
      panel(
        null,
        field("Prompt", prompt),
        rules.element,
        h("div.row.fields", {}, field("The rule, as a regex", rule), saved.restoreButton),
        activity.element,
      ),
      panel(null, results),
    ),
    lesson(
      "A mask always gets an answer of the right form. When Z is high, the mask barely changes this one token. When Z is tiny, the model wanted none of these tokens, and the answer is noise.",
    ),
  );
  return { element, enter: update, leave: () => activity.stop() };
}
