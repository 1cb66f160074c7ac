// Tokens on show: one token's name, and a row of them that can be picked by tap, click or arrow key.

import { fill, h } from "../dom.js";

/** @typedef {{text: string, bytes?: number[], is_end?: boolean}} Token */

/** The surprise, in nats, at which a token is as red as it gets. */
const HOTTEST = Math.log(1000);

/** @type {Record<string, string>} */
const BLANKS = { " ": "space", "\n": "line break", "\r": "carriage return", "\t": "tab" };

/** @param {string} character one that would show as nothing */
function nameOf(character) {
  const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return BLANKS[character] ?? `U+${code}`;
}

/** @param {Token} token */
function isPartOfCharacter({ text, bytes }) {
  if (!text.includes("\uFFFD")) return false;
  // A token may also be the replacement character itself.
  return !bytes || `${new TextEncoder().encode(text)}` !== `${bytes}`;
}

/**
 * A token as its visible text, and with words in place of whatever would not show.
 * @param {Token} token
 * @returns {(HTMLElement | string)[]}
 */
export function spelt(token) {
  if (token.is_end) return [h("i", {}, "end")];
  if (isPartOfCharacter(token)) {
    const bytes = token.bytes?.map((byte) => byte.toString(16).toUpperCase()).join(" ");
    return [h("i", {}, bytes ? `part of a character: ${bytes}` : "part of a character")];
  }
  const isBlank = token.text.trim() === "";
  const pieces = token.text.match(/([\s\p{C}])\1*|[^\s\p{C}]+/gu) ?? [];
  return pieces.map((piece) => {
    const [first, ...repeats] = piece;
    if (!/[\s\p{C}]/u.test(first)) return piece;
    // Most words start with a space, which a small mark shows better than its name would.
    if (piece === " " && !isBlank) return h("span.space", {}, " ");
    return h("i", {}, repeats.length ? `${repeats.length + 1} × ${nameOf(first)}` : nameOf(first));
  });
}

/**
 * Tokens in a row, each the redder the more nats it cost. Picking one shows its `detail` below.
 * @param {(Token & {nats: number, detail: string})[]} tokens
 * @param {(index: number) => void} [pick]
 */
export function tokenRow(tokens, pick) {
  const readout = h("p.note.readout", { role: "status" }, "Pick a token to see its figure.");
  const options = tokens.map((token, index) => {
    const warmth = `${Math.min(1, Math.max(0, token.nats / HOTTEST))}`;
    const properties = { role: "option", tabIndex: index === 0 ? 0 : -1, "--warmth": warmth };
    const option = h("span", { ...properties, "aria-description": token.detail }, ...spelt(token));
    option.onclick = () => select(index);
    option.onkeydown = (event) => {
      const targets = { ArrowLeft: index - 1, ArrowRight: index + 1, Enter: index, " ": index };
      const target = targets[/** @type {keyof typeof targets} */ (event.key)];
      if (!options[target]) return;
      event.preventDefault();
      select(target);
    };
    return option;
  });

  /** @param {number} chosen */
  function select(chosen) {
    options.forEach((option, index) => {
      option.ariaSelected = String(index === chosen);
      option.tabIndex = index === chosen ? 0 : -1;
    });
    options[chosen].focus();
    fill(readout, tokens[chosen].detail);
    pick?.(chosen);
  }

  const list = { role: "listbox", ariaLabel: "Tokens", ariaOrientation: "horizontal" };
  return h("div", {}, h("div.tokens", list, ...options), readout);
}

/**
 * What the colours of a row of tokens mean.
 * @param {string} cool
 * @param {string} hot
 */
export function legend(cool, hot) {
  return h("p.note.legend", {}, h("span", {}, cool), h("span.scale"), h("span", {}, hot));
}
