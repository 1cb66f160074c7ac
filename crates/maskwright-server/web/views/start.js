// The opening: what constrained decoding is for, and what a token is.

/** @import { Candidate, View } from "../types.js" */
import { ask } from "../api.js";
import { afterPause, fill, h } from "../dom.js";
import { Activity } from "../parts/activity.js";
import { field, page, panel } from "../parts/layout.js";
import { SavedInputs } from "../parts/saved.js";
import { spelt } from "../parts/tokens.js";

const HABIT = 'Sure! Here is the JSON:\n{"name": "Ada", "age": "thirty-six",}';
const NEED = '{"name": "Ada", "age": 36}';

/**
 * @param {string} label
 * @param {string} text
 */
function sample(label, text) {
  return h("div.labelled", {}, h("span.note", {}, label), h("pre.well", {}, text));
}

/** @returns {View} */
export function start() {
  const activity = new Activity();
  const text = h("textarea", { rows: 2, value: 'Maskwright writes {"age": 36}' });
  const saved = new SavedInputs("start", { text }, update);
  const pieces = h("div.tokens.plain", { ariaLabel: "Tokens", role: "list" });

  function update() {
    fill(pieces);
    activity.run("Splitting…", async (signal) => {
      /** @type {Candidate[]} */
      const tokens = await ask("playground/tokens", { text: text.value }, signal);
      fill(pieces, ...tokens.map((token) => h("span", { role: "listitem" }, ...spelt(token))));
      return `${tokens.length} tokens. A small dot stands for a space inside a token.`;
    });
  }

  const updateSoon = afterPause(update);
  text.oninput = () => {
    saved.save();
    fill(pieces);
    updateSoon();
  };

  const element = page(
    "A language model writes whatever seems likely. A program that reads its answer needs an exact format, such as JSON, a strict way of writing labelled values. Constrained decoding makes that format certain: while the model writes, it is only ever allowed to go on in ways that fit.",
    {},
    panel(
      "The problem, in an example",
      h(
        "div.even",
        {},
        sample("What a model may write, which a program cannot read", HABIT),
        sample("What the program needs, every time", NEED),
      ),
    ),
    panel(
      "A model writes one token at a time",
      h(
        "p",
        {},
        "A token is a small piece of text: a word, part of a word, or some punctuation. A model has a fixed list of them. At each step it gives every token on the list a percentage, and one is drawn: the higher its percentage, the more often it wins. A special token, which later pages show as “end”, stops the writing. Type anything to see this model’s tokens.",
      ),
      field("Text", text),
      pieces,
      activity.element,
    ),
    panel(
      "What follows",
      h(
        "p",
        {},
        "Episodes 1 to 3 show how a format is enforced, and that it works. Episodes 4 to 6 show three ways in which enforcing it can spoil the answer, and what to do about each. In the workbench you can try your own. Every result is computed when you ask, by a real model.",
      ),
    ),
  );
  return { element, enter: update, leave: () => activity.stop() };
}
