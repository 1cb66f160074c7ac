// Episode 2: the reader takes the sampler's place, and picks each token of a JSON text.

/** @import { Candidate, Next, View } from "../types.js" */
import { ask, chatRequest } from "../api.js";
import { fill, h } from "../dom.js";
import { Activity } from "../parts/activity.js";
import { bars, barsLegend, maskFigures } from "../parts/bars.js";
import { action, callout, cases, lesson, page, panel, prose } from "../parts/layout.js";
import { outputText } from "../parts/output.js";

const CASES = {
  good: {
    summary: "The schema has room for the true facts.",
    prompt: "Ada is 36 and likes chess. Describe her in JSON, with her name, age and hobbies.",
    schema: `{
  "type": "object",
  "properties": {
    "name": {"type": "string"},
    "age": {"type": "integer"},
    "hobbies": {
      "type": "array",
      "items": {"type": "string"}
    }
  },
  "required": ["name", "age", "hobbies"],
  "additionalProperties": false
}`,
  },
  bad: {
    summary: "The schema lists three cities, and none is the true one.",
    prompt: "Ada lives in London. Give her city in JSON.",
    schema: `{
  "type": "object",
  "properties": {
    "city": {"enum": ["Lima", "Oslo", "Kyoto"]}
  },
  "required": ["city"],
  "additionalProperties": false
}`,
  },
};

/**
 * The fields that the next token lies in, from its JSON pointer.
 * @param {string} place
 */
function whereabouts(place) {
  const steps = place
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  return h(
    "ol.frames",
    { ariaLabel: "Place" },
    ...["the answer", ...steps].map((step) => h("li", {}, h("code.token", {}, step))),
  );
}

/** @returns {View} */
export function automaton() {
  const activity = new Activity();
  const [task, state, options] = [h("div.stack"), h("div.whereabouts"), h("div.stack")];
  const output = outputText("Your JSON");
  // A box that grew with the text would push the tokens away from under the pointer.
  output.text.classList.add("fixed");
  let chosen = CASES.good;
  /** @type {Candidate[]} */
  let path = [];
  /** @type {Next | undefined} */
  let shown;

  /**
   * The path changes only with its answer, so that a second click cannot extend a stale one.
   * @param {Candidate[]} wanted
   */
  function go(wanted) {
    activity.run("Asking the model…", async (signal) => {
      const output_prefix = wanted.filter((step) => !step.is_end).map((step) => step.token);
      const request = chatRequest(chosen.prompt, "schema", chosen.schema, { output_prefix });
      shown = await ask("playground/next", request, signal);
      path = wanted;
      if (shown) draw(shown);
    });
  }

  /** @param {Candidate | undefined} candidate */
  function take(candidate) {
    if (candidate && shown) go([...path, candidate]);
  }

  /** @param {Next} next */
  function draw(next) {
    const hadFocus = options.contains(document.activeElement);
    const isFinished = path.some((step) => step.is_end);
    undo.ariaDisabled = restart.ariaDisabled = String(path.length === 0);
    likeliest.ariaDisabled = String(isFinished);
    // Streaming holds back the start of a character until its last byte has been picked.
    const bytes = Uint8Array.from(path.flatMap((step) => (step.is_end ? [] : step.bytes)));
    fill(output.text, new TextDecoder().decode(bytes, { stream: true }));
    output.text.scrollTop = output.text.scrollHeight;
    const expected = !isFinished && prose(next.expected ?? "the end");
    fill(
      state,
      h("div.row", {}, h("span.note", {}, "You are in"), whereabouts(next.place)),
      expected && h("p.expected", {}, h("span.note", {}, "Next must come "), expected),
    );
    const finished = "It follows the schema, as it would have whatever you picked. Is it true?";
    if (isFinished) fill(options, callout("good", "Finished.", finished));
    else fill(options, maskFigures(next), bars(next, take), barsLegend());
    if (hadFocus) {
      const first = /** @type {HTMLElement} */ (options.querySelector("button:enabled") ?? undo);
      first.focus({ preventScroll: true });
    }
  }

  /** @param {typeof chosen} other */
  function begin(other) {
    [chosen, path, shown] = [other, [], undefined];
    presets.mark(chosen);
    for (const outdated of [output.text, state, options]) fill(outdated);
    fill(task, h("p", {}, chosen.prompt), h("pre.well", {}, chosen.schema));
  }

  const likeliest = action("button.primary", "Take the likeliest", () =>
    take(shown?.likeliest_allowed[0]),
  );
  const undo = action("button", "Undo", () => go(path.slice(0, -1)));
  const restart = action("button", "Restart", () => go([]));
  const presets = cases(CASES, (other) => {
    begin(other);
    go([]);
  });
  begin(chosen);

  const element = page(
    "Now write a whole answer yourself, by picking each token in place of the random draw. After every pick there is a new mask, which allows only the tokens that can still lead to a valid end. Masked ones cannot be picked.",
    {
      "A schema":
        "is a rule for JSON: which fields there are, and what each may hold. This one is under “The prompt and the schema”.",
      Valid: "means that a text follows the rule. It need not be true.",
    },
    presets.element,
    h(
      "div.columns.spanning",
      {},
      panel(
        null,
        h("div.row", {}, likeliest, undo, restart),
        output.element,
        state,
        activity.element,
      ),
      panel(null, options),
      panel("The prompt and the schema", task),
    ),
    lesson(
      "You cannot write an invalid answer, however you try, and you never get stuck. But if the schema has no room for the truth, every valid answer is false.",
    ),
  );
  return { element, enter: () => go(path), leave: () => activity.stop() };
}
