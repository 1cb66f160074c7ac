// Episode 1: one step of masking.

/** @import { Next, View } from "../types.js" */
import { ask, chatRequest } from "../api.js";
import { afterPause, fill, h } from "../dom.js";
import { Activity } from "../parts/activity.js";
import { cases, choice, field, page, panel } from "../parts/layout.js";
import { bars, maskFigures, replaceBars } from "../parts/tokens.js";

const RULES = { "": "None", "Yes|No": "Yes/no", "[0-9]+": "Digits", "[a-z ]+": "Letters" };

const CASES = {
  good: {
    summary: "The rule asks for what the model would have said anyway.",
    prompt: "Is the sea salty? Answer Yes or No.",
    rule: "Yes|No",
  },
  bad: {
    summary: "The rule allows only digits, so the answer is drawn from the dregs.",
    prompt: "What is the capital of France?",
    rule: "[0-9]+",
  },
};

/** @returns {View} */
export function mask() {
  const activity = new Activity();
  const [summary, chart] = [h("div"), h("div")];
  const prompt = h("textarea", { rows: 3, value: CASES.good.prompt });
  const rule = h("input.code", {
    value: CASES.good.rule,
    spellcheck: false,
    placeholder: "no rule",
  });

  function update() {
    rules.mark(rule.value);
    presets.mark(
      Object.values(CASES).find((one) => one.prompt === prompt.value && one.rule === rule.value),
    );
    activity.run("Asking the model…", async (signal) => {
      /** @type {Next} */
      const next = await ask(
        "playground/next",
        chatRequest(prompt.value, "regex", rule.value),
        signal,
      );
      fill(summary, maskFigures(next));
      replaceBars(chart, bars(next));
    });
  }

  const rules = choice("Rule", RULES, (pattern) => {
    rule.value = pattern;
    update();
  });
  const presets = cases(CASES, (chosen) => {
    [prompt.value, rule.value] = [chosen.prompt, chosen.rule];
    update();
  });
  prompt.oninput = rule.oninput = afterPause(update);

  const element = page(
    "A model gives every token a probability. A rule zeroes the illegal ones, and the rest are scaled up to fill the gap. Z is the mass that survives: when it is small, the rule is answering, not the model.",
    presets.element,
    h(
      "div.columns",
      {},
      panel(
        null,
        field("Prompt", prompt),
        rules.element,
        field("The rule, as a regex", rule),
        activity.element,
      ),
      panel("The first token", summary, chart),
    ),
  );
  return { element, enter: update, leave: () => activity.stop() };
}
