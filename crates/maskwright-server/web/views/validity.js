// Episode 3: how often asking, insisting and constraining each give valid JSON.

/** @import { Update, ValidityReport, ValidityTrial, View } from "../types.js" */
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { Activity } from "../parts/activity.js";
import { estimated, figures, meter } from "../parts/figures.js";
import { cases, count, field, page, panel } from "../parts/layout.js";

const ARMS = {
  bare: ["Bare prompt", "Sends the prompt as it is."],
  stern: ["Stern prompt", "Adds strict orders and examples."],
  constrained: ["Constraint", "The bare prompt, under the mask."],
};

/** @type {Record<string, string>} */
const FAILURES = {
  fence: "In a code fence",
  preamble: "Talk before it",
  trailing_comma: "Trailing comma",
  cut_off: "Cut off",
  trailing_text: "Talk after it",
  syntax: "Not JSON",
  mismatch: "JSON, but not the schema’s",
};

const ASK_CAPITAL = 'as a JSON object with the key "capital".';
const ASK_ORDER =
  'Write this order as JSON, with a "table" and a list of "items" that each have a "size" and a "count":';

const CASES = {
  good: {
    summary: "One field. If praying ever works, it works here.",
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
    summary: "A nested list, an enum and a pattern: many ways to slip.",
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
    element: panel(null, h("div", {}, h("h2", {}, title), h("p.note", {}, note)), rate, outputs),
    /** @param {ValidityReport["arms"][number]} [arm] */
    rate(
      { valid, requests } = { arm: "", requests: 0, valid: { value: null, low: null, high: null } },
    ) {
      const known = requests > 0 ? valid : { value: null, low: null, high: null };
      fill(
        rate,
        figures(estimated("Valid", known, percent), { label: "Requests", value: `${requests}` }),
        meter(known),
      );
    },
    /** @param {ValidityTrial} trial */
    add({ failure, text }) {
      const group = groups.get(failure) ?? {
        summary: h("summary"),
        samples: h("div.samples", { tabIndex: 0 }),
      };
      if (!groups.has(failure)) outputs.append(h("details", {}, group.summary, group.samples));
      groups.set(failure, group);
      group.samples.append(h("pre.well", {}, text));
      fill(
        group.summary,
        `${failure ? (FAILURES[failure] ?? failure) : "Valid"} (${group.samples.childElementCount})`,
      );
    },
  };
}

/** @returns {View} */
export function validity() {
  const activity = new Activity();
  const prompt = h("textarea", { rows: 3, value: CASES.good.prompt });
  const schema = h("textarea.code", { rows: 7, value: CASES.good.schema, spellcheck: false });
  const requests = count(20, 1, 500);
  const track = h("div.even");

  function clear() {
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
    const examples = Object.values(CASES).find((one) => one.schema === schema.value)?.examples;
    const body = {
      prompt: prompt.value,
      schema: schema.value,
      examples,
      count: requests.valueAsNumber,
    };
    /** @param {Update<ValidityTrial, ValidityReport>} update */
    const receive = ({ item, report }) => {
      if (item) lanes.get(item.arm)?.add(item);
      for (const arm of report?.arms ?? []) lanes.get(arm.arm)?.rate(arm);
    };
    activity.measure("validity", body, "requests", receive);
  }

  const presets = cases(CASES, (chosen) => {
    [prompt.value, schema.value] = [chosen.prompt, chosen.schema];
    race();
  });
  prompt.oninput = schema.oninput = () => presets.mark(undefined);
  const start = h("button.primary", { onclick: race }, "Race");
  clear();

  const element = page(
    "Three ways to get JSON: ask for it, insist on it, or mask everything else. Each lane sends real requests, and the line on its bar is a 95% interval.",
    presets.element,
    panel(
      null,
      h(
        "div.columns",
        {},
        h(
          "div.stack",
          {},
          field("Prompt", prompt),
          h(
            "div.row.fields",
            {},
            field("Requests in each lane", requests),
            start,
            activity.stopButton,
          ),
        ),
        field("Schema", schema),
      ),
      activity.element,
    ),
    track,
    h(
      "p.note",
      {},
      "For a schema of your own, the stern prompt’s examples are the model’s masked answers to the same question, which flatters it.",
    ),
  );
  return { element, leave: () => activity.stop() };
}
