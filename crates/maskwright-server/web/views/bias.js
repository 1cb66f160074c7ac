// Episode 6: masking beside exact sampling, on a question that the model can answer.

/** @import { Completion, View } from "../types.js" */
import { ask } from "../api.js";
import { fill, h } from "../dom.js";
import { percent, shareOf } from "../format.js";
import { Activity } from "../parts/activity.js";
import { gauge, row, table } from "../parts/figures.js";
import { callout, cases, count, field, lesson, page, panel, runBar } from "../parts/layout.js";
import { SavedInputs } from "../parts/saved.js";
import { legend, tokenRow } from "../parts/tokens.js";

const CITIES = "Paris\nLyon\nThe Hague";
const FREE_TOKENS = 12;

const CASES = {
  good: {
    summary: "The model would start with the city’s name.",
    inputs: { prompt: "Tell me about Paris.", choices: CITIES },
  },
  bad: {
    summary: "The model would start “The capital of France is…”.",
    inputs: { prompt: "What is the capital of France?", choices: CITIES },
  },
};

/**
 * How often each choice was drawn.
 * @param {string[]} choices
 * @param {Completion} completion
 */
function tally(choices, completion) {
  const texts = completion.choices.map(({ message }) => message.content);
  const rows = choices.map((one) => row(one, gauge(shareOf(texts.map((text) => text === one)))));
  // The bars are grey, since green would call an answer right.
  return h("div.neutral", {}, table(["Answer", "Share"], rows));
}

/**
 * The tokens of the answer that was drawn most often, coloured by Z.
 * @param {Completion} completion
 */
function commonest({ choices }) {
  const draws = (/** @type {string} */ text) =>
    choices.filter(({ message }) => message.content === text).length;
  const { trace } = choices.reduce((a, b) =>
    draws(b.message.content) > draws(a.message.content) ? b : a,
  ).maskwright;
  return tokenRow(
    trace.map((step, index) => ({
      ...step,
      is_end: index === trace.length - 1,
      nats: -step.log_z,
      detail: `At this step the mask kept Z = ${percent(Math.exp(step.log_z))} of the model’s chance.`,
    })),
  );
}

/** @returns {View} */
export function bias() {
  const activity = new Activity();
  const prompt = h("textarea", { rows: 1, value: CASES.bad.inputs.prompt });
  const choices = h("textarea", { rows: 3, value: CITIES });
  const samples = count(20, 1, 128);
  const saved = new SavedInputs("bias", { prompt, choices, samples }, clear);
  const [free, masked, exact, path] = [
    h("div.stack"),
    h("div.stack"),
    h("div.stack"),
    h("div.stack"),
  ];

  function clear() {
    activity.reset();
    presets.mark(Object.values(CASES).find((one) => saved.holds(one.inputs)));
    fill(free, h("p.empty", {}, "Press Compare to ask the model in three ways."));
    for (const outdated of [masked, exact, path]) fill(outdated);
  }

  function compare() {
    if (!samples.reportValidity()) return;
    clear();
    const choice = [...new Set(choices.value.split("\n").filter((line) => line.trim()))];
    const messages = [{ role: "user", content: prompt.value }];
    activity.run("Asking the model…", async (signal) => {
      /** @type {(fields: object) => Promise<Completion>} */
      const complete = (fields) => ask("v1/chat/completions", { messages, ...fields }, signal);
      /** @param {string} method */
      const draw = (method) =>
        complete({
          structured_outputs: { choice },
          n: samples.valueAsNumber,
          temperature: 1,
          seed: 0,
          maskwright: { method, trace: method === "mask" },
        });

      const [own] = (await complete({ temperature: 0, max_tokens: FREE_TOKENS })).choices;
      const title =
        own.finish_reason === "length" ? "With no rule, it begins" : "With no rule, it says";
      fill(free, h("div.labelled", {}, h("h2", {}, title), h("pre.well", {}, own.message.content)));

      const byMask = await draw("mask");
      fill(masked, h("h2", {}, "Masking"), tally(choice, byMask));
      fill(
        path,
        h("h2", {}, "How masking reached its commonest answer"),
        legend("free choice, Z = 100%", "forced, Z = 0.1% or less"),
        commonest(byMask),
      );

      const exactly = await draw("exact");
      const inexact = exactly.choices.filter((one) => one.maskwright.exact === false).length;
      const caveat = `${inexact} of these ran out of attempts, and are only approximate.`;
      fill(
        exact,
        h("h2", {}, "Exact sampling"),
        tally(choice, exactly),
        inexact > 0 && callout("middling", "Not all exact.", caveat),
      );
    });
  }

  const presets = cases(CASES, (chosen) => {
    saved.replace(chosen.inputs);
    compare();
  });
  clear();

  const element = page(
    "This model knows the capital of France, and wants to say “The capital of France is Paris.” Allow it only three city names, and the mask lets “The” through, because “The Hague” starts that way. By the next token there is no way back.",
    {
      Masking:
        "checks that an answer can be finished, but not whether the model would want that ending.",
      "Exact sampling":
        "draws whole answers. It gives what you would get by asking again and again with no mask, and keeping only the rare tries that are just a city’s name. It takes longer.",
      Bias: "is how far masking moves the answers away from those.",
      "A red token":
        "was forced on the model. Z, the chance that the mask kept at that step, was low.",
    },
    presets.element,
    panel(
      null,
      runBar(field("Answers for each", samples), "Compare", compare, activity),
      free,
      h("div.even.pair", {}, masked, exact),
      path,
    ),
    panel(
      null,
      field("Prompt", prompt),
      field("Allowed answers, one a line", choices),
      saved.restoreButton,
    ),
    lesson(
      "A mask can turn a right answer into a wrong one that is still valid. A sudden drop in Z, which shows as a red token, gives it away. Exact sampling cures this bias, and so does a prompt that makes the model start with the answer.",
    ),
  );
  element.oninput = () => {
    saved.save();
    clear();
  };
  return { element, leave: () => activity.stop() };
}
