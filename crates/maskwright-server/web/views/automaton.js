// Episode 2: the reader takes the sampler's place, and picks each token of a JSON text.

/** @import { Candidate, Next, View } from "../types.js" */
import { ask, chatRequest } from "../api.js";
import { fill, h } from "../dom.js";
import { Activity } from "../parts/activity.js";
import { callout, cases, page, panel, prose } from "../parts/layout.js";
import { bars, maskFigures, tape } from "../parts/tokens.js";

const CASES = {
  good: {
    summary: "The schema has room for the facts, so the model’s favourite is mostly legal.",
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
    summary: "The true answer is not in the enum. Every path ends in valid JSON, and in a lie.",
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
 * The engine's frames, from the JSON pointer of the next token.
 * @param {string} place
 */
function stack(place) {
  const steps = place
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  return h(
    "ol.frames",
    { ariaLabel: "Stack" },
    ...["root", ...steps].map((step) => h("li", {}, h("code.token", {}, step))),
  );
}

/** @returns {View} */
export function automaton() {
  const activity = new Activity();
  const [task, state, options] = [h("div.stack"), h("div.stack"), h("div.stack")];
  let chosen = CASES.good;
  /** @type {(Candidate & {nats: number})[]} */
  let path = [];
  /** @type {Next | undefined} */
  let shown;

  /**
   * The path changes only with its answer, so that a second click cannot extend a stale one.
   * @param {typeof path} wanted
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
    if (candidate && shown) go([...path, { ...candidate, nats: -shown.log_z }]);
  }

  /** @param {Next} next */
  function draw(next) {
    const hadFocus = options.contains(document.activeElement);
    const isFinished = path.some((step) => step.is_end);
    undo.disabled = restart.disabled = path.length === 0;
    likeliest.disabled = isFinished;
    fill(task, h("p", {}, chosen.prompt), h("pre.well", {}, chosen.schema));
    fill(
      state,
      path.length
        ? tape(path.filter((step) => !step.is_end))
        : h("p.tape.note", {}, "Nothing yet. Pick a first token."),
      h("div.row", {}, h("span.note", {}, "Stack"), stack(next.place)),
      !isFinished &&
        h("p.expected", {}, h("span.note", {}, "Expected "), prose(next.expected ?? "the end")),
    );
    if (isFinished)
      fill(
        options,
        callout(
          "good",
          "Finished.",
          "It follows the schema, as it would have whatever you picked.",
        ),
      );
    else fill(options, maskFigures(next), bars(next, take));
    if (hadFocus)
      /** @type {HTMLElement} */ (options.querySelector("button:enabled") ?? undo).focus();
  }

  const likeliest = h(
    "button.primary",
    { onclick: () => take(shown?.likeliest_allowed[0]) },
    "Take the likeliest",
  );
  const undo = h("button", { onclick: () => go(path.slice(0, -1)) }, "Undo");
  const restart = h("button", { onclick: () => go([]) }, "Restart");
  const presets = cases(CASES, (other) => {
    [chosen, path, shown] = [other, [], undefined];
    go([]);
  });

  const element = page(
    "Be the sampler. After each token the engine knows where it is in the schema, and which tokens can still lead to a valid end. The others cannot be clicked.",
    presets.element,
    h(
      "div.columns.spanning",
      {},
      panel("Your JSON", state, h("div.row", {}, likeliest, undo, restart), activity.element),
      panel("The next token", options),
      panel("The task", task),
    ),
  );
  return { element, enter: () => go(path), leave: () => activity.stop() };
}
