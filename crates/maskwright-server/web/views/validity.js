// Episode 3: how often asking, insisting and constraining each give valid JSON.

/** @import { Update, ValidityReport, ValidityTrial, View } from "../types.js" */
import { ask, chatRequest } from "../api.js";
import { afterPause, fill, h } from "../dom.js";
import { percent } from "../format.js";
import { Activity } from "../parts/activity.js";
import { Checker } from "../parts/checker.js";
import { editor } from "../parts/editor.js";
import { estimated, figures, meter } from "../parts/figures.js";
import { cases, count, field, lesson, page, panel, prose, runBar } from "../parts/layout.js";
import { SavedInputs } from "../parts/saved.js";

const ARMS = {
  bare: ["Asking", "The prompt as it is, and no mask."],
  stern: ["Insisting", "The stern prompt below, and no mask."],
  constrained: ["Forcing", "The prompt under the mask, which guarantees the form."],
};

/** @type {Record<string, string>} */
const FAILURES = {
  fence: "Wrapped in Markdown’s ``` marks",
  preamble: "Starts with talk, not JSON",
  trailing_comma: "A comma too many",
  cut_off: "Unfinished",
  trailing_text: "Talk after the JSON",
  syntax: "Not JSON",
  mismatch: "JSON, but not the schema’s",
};

const ASK_CAPITAL = 'as a JSON object with the key "capital".';
const ASK_ORDER =
  'Write this order as JSON, with a "table" and a list of "items" that each have a "size" and a "count":';

const CASES = {
  good: {
    summary: "One field. If asking ever works, it works here.",
    prompt: `Name the capital of France, ${ASK_CAPITAL}`,
    schema: `{
  "type": "object",
  "properties": {"capital": {"type": "string"}},
  "required": ["capital"]
}`,
    examples: [
      { question: `Name the capital of Peru, ${ASK_CAPITAL}`, answer: '{"capital": "Lima"}' },
      { question: `Name the capital of Kenya, ${ASK_CAPITAL}`, answer: '{"capital": "Nairobi"}' },
    ],
  },
  bad: {
    summary: "A list with strict fields: many ways to slip.",
    prompt: `${ASK_ORDER} a dozen big teas and a little one, for table b4.`,
    schema: `{"type": "object", "required": ["table", "items"],
 "properties": {
   "table": {"type": "string", "pattern": "^[A-F][0-9]$"},
   "items": {"type": "array", "maxItems": 2, "items": {
     "type": "object", "required": ["size", "count"],
     "properties": {
       "size": {"enum": ["small", "large"]},
       "count": {"type": "integer"}}}}}}`,
    examples: [
      {
        question: `${ASK_ORDER} three small coffees, for table A1.`,
        answer: '{"table": "A1", "items": [{"size": "small", "count": 3}]}',
      },
      {
        question: `${ASK_ORDER} a large juice, for table E7.`,
        answer: '{"table": "E7", "items": [{"size": "large", "count": 1}]}',
      },
    ],
  },
};

/** @param {string[]} description */
function lane([title, note]) {
  const [rate, outputs] = [h("div.stack"), h("div")];
  /** @type {Map<string | null, {summary: HTMLElement, samples: HTMLElement}>} */
  const groups = new Map();
  return {
    element: h(
      "div.stack.lane",
      {},
      h("div", {}, h("h2", {}, title), h("p.note", {}, note)),
      rate,
      outputs,
    ),
    /** @param {ValidityReport["arms"][number]} [arm] */
    rate(
      { arm, valid, requests } = {
        arm: "",
        requests: 0,
        valid: { value: null, low: null, high: null },
      },
    ) {
      const measured = requests > 0 ? valid : { value: null, low: null, high: null };
      // An interval would say that a mask might let an invalid answer through.
      const isCertain = arm === "constrained" && measured.value === 1;
      const known = isCertain ? { value: 1, low: null, high: null } : measured;
      fill(
        rate,
        figures(estimated("Valid", known, percent), { label: "Answers", value: `${requests}` }),
        meter(known),
      );
    },
    /** @param {ValidityTrial} trial */
    add({ failure, text, reason }) {
      const group = groups.get(failure) ?? {
        summary: h("summary"),
        samples: h("div.samples", { tabIndex: 0 }),
      };
      if (!groups.has(failure)) outputs.append(h("details", {}, group.summary, group.samples));
      groups.set(failure, group);
      const why = reason && h("p.note", {}, prose(reason));
      group.samples.append(h("div", {}, h("pre.well", {}, text), why));
      fill(
        group.summary,
        `${failure ? (FAILURES[failure] ?? failure) : "Valid"} (${group.samples.childElementCount})`,
      );
    },
  };
}

/** @param {{prompt: string, schema: string}} example */
function inputsOf({ prompt, schema }) {
  return { prompt, schema };
}

/** @returns {View} */
export function validity() {
  const [activity, checker] = [new Activity(), new Checker()];
  const prompt = h("textarea", { rows: 2, value: CASES.good.prompt });
  const schema = editor("Schema", CASES.good.schema);
  const requests = count(20, 1, 500);
  const saved = new SavedInputs("validity", { prompt, schema, requests }, () => {
    clear();
    check();
  });
  const [track, stern] = [h("div.even"), h("div.stack")];
  let orders = "";

  const examples = () => Object.values(CASES).find((one) => one.schema === schema.value)?.examples;
  const check = () => checker.check(chatRequest("", "schema", schema.value), schema);

  function showSternPrompt() {
    const turns = examples()?.map(({ question, answer }) =>
      h(
        "pre.well",
        {},
        `User: ${orders}

${question}

Model: ${answer}`,
      ),
    );
    const ownExamples =
      "First come two examples. For a schema of your own, they are the model’s masked answers to this same question, which flatters the stern prompt.";
    const last = h(
      "pre.well",
      {},
      `User: ${orders}

${prompt.value}`,
    );
    fill(stern, ...(turns ?? [h("p.note", {}, ownExamples)]), last);
  }

  function clear() {
    activity.reset();
    presets.mark(Object.values(CASES).find((one) => saved.holds(inputsOf(one))));
    showSternPrompt();
    const lanes = new Map(
      Object.entries(ARMS).map(([arm, description]) => [arm, lane(description)]),
    );
    for (const one of lanes.values()) one.rate();
    fill(track, ...[...lanes.values()].map((one) => one.element));
    return lanes;
  }

  function race() {
    if (!requests.reportValidity()) return;
    const lanes = clear();
    const body = {
      prompt: prompt.value,
      schema: schema.value,
      examples: examples(),
      count: requests.valueAsNumber,
    };
    /** @param {Update<ValidityTrial, ValidityReport>} update */
    const receive = ({ item, report }) => {
      if (item) lanes.get(item.arm)?.add(item);
      for (const arm of report?.arms ?? []) lanes.get(arm.arm)?.rate(arm);
    };
    activity.measure("validity", body, "answers", receive);
  }

  async function enter() {
    await check();
    // If the server is away, the check has just said so.
    const wording = await ask("playground/stern").catch(() => undefined);
    orders = wording?.orders ?? "";
    showSternPrompt();
  }

  const presets = cases(CASES, (chosen) => {
    saved.replace(inputsOf(chosen));
    race();
  });
  const checkSoon = afterPause(check);
  const element = page(
    "Do we need a mask at all? Here are three ways to get JSON: ask for it, insist on it, or force it. Each way is tried many times, and every answer is checked against the schema. The prompt and the schema are below the results, where you can change them.",
    {
      "A 95% interval":
        "is where the percentage would probably settle after many more tries. It is the thin line on a bar, and more answers narrow it.",
    },
    presets.element,
    panel(null, runBar(field("Answers for each", requests), "Run", race, activity), track),
    h(
      "div.columns.halves",
      {},
      panel(
        null,
        field("Prompt", prompt),
        h("span.note", {}, "Schema"),
        schema.element,
        saved.restoreButton,
        checker.element,
      ),
      panel("The stern prompt", stern),
    ),
    lesson(
      "Stern words and examples can raise the share of valid answers, but only the mask makes every one valid. Valid is not the same as right: compare the answers with the prompt.",
    ),
  );
  element.oninput = () => {
    saved.save();
    clear();
    checker.clear();
    checkSoon();
  };
  clear();
  return { element, enter, leave: () => activity.stop() };
}
