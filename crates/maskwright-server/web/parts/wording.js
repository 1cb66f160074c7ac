// Puts the engine's messages in the page's terms: it has controls where the command has flags.

/** @type {[RegExp, string][]} */
const CONTROLS = [
  [/`--max-tokens`|`?\bmax_tokens\b`?/g, "“Max tokens”"],
  [/`--method (\w+)`/g, "“Method” set to $1"],
  [/pass `--key-order (\w+)`/g, "set “Key order” to $1"],
  [/pass `--hide-grammar`/g, "untick “Describe the grammar to the model”"],
  [/`--think`|`?\b(maskwright\.)?thinking_budget\b`?/g, "“Thinking tokens”"],
  [/`--whitespace`/g, "“Whitespace”"],
];

/** @param {string} message */
export function inPageTerms(message) {
  return CONTROLS.reduce((text, [flag, control]) => text.replace(flag, control), message);
}
