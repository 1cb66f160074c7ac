// A finished output, coloured by Z, whose tokens can be picked with the mouse or the arrow keys.

/** @import { Step } from "../types.js" */
import { percent, visible } from "../format.js";
import { tape } from "./tokens.js";

/**
 * @param {Step[]} trace
 * @param {(index: number) => void} pick
 */
export function tracedOutput(trace, pick) {
  // A character that spans tokens is shown in the last of them.
  const decoder = new TextDecoder();
  const element = tape(
    trace.map(({ bytes, log_z, place }) => ({
      text: decoder.decode(Uint8Array.from(bytes), { stream: true }) || "…",
      nats: -log_z,
      title: `Z = ${percent(Math.exp(log_z))}${place && ` at ${place}`}`,
    })),
  );
  Object.assign(element, { role: "listbox", ariaLabel: "Tokens", ariaOrientation: "horizontal" });
  const tokens = /** @type {HTMLElement[]} */ ([...element.children]);

  /** @param {number} chosen */
  function select(chosen) {
    tokens.forEach((token, index) => {
      token.ariaSelected = String(index === chosen);
      token.tabIndex = index === chosen ? 0 : -1;
    });
    tokens[chosen].focus();
    pick(chosen);
  }

  tokens.forEach((token, index) => {
    const ariaLabel = `${visible(trace[index].text)}, ${token.title}`;
    Object.assign(token, { role: "option", ariaLabel, tabIndex: index === 0 ? 0 : -1 });
    token.onclick = () => select(index);
    token.onkeydown = (event) => {
      const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Enter: index, " ": index }[
        event.key
      ];
      if (target === undefined || !tokens[target]) return;
      event.preventDefault();
      select(target);
    };
  });
  return element;
}
