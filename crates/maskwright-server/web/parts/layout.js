// The frames and form controls that every view shares.

/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";

/**
 * A view, whose title is filled in when it is shown.
 * @param {string} introduction
 * @param {Record<string, string>} terms the words that first appear here, with their meanings
 * @param {Child[]} children
 */
export function page(introduction, terms, ...children) {
  const entries = Object.entries(terms).map(([term, meaning]) =>
    h("div", {}, h("dt", {}, term), " ", h("dd", {}, meaning)),
  );
  const glossary = entries.length > 0 && h("dl.terms", {}, ...entries);
  const header = h("header.intro", {}, h("h1"), h("p", {}, introduction), glossary);
  return h("section", {}, header, h("div.stack", {}, ...children));
}

/**
 * A button that `ariaDisabled` turns off. One that is `disabled` would drop the keyboard's focus.
 * @param {"button" | `button.${string}`} selector
 * @param {string} label
 * @param {() => void} act
 */
export function action(selector, label, act) {
  const button = h(selector, {}, label);
  button.onclick = () => button.ariaDisabled === "true" || act();
  return button;
}

/**
 * The controls that start and stop an episode's run, with its progress. They stand above its
 * results, so that they stay put and, on a phone, on the same screen.
 * @param {HTMLElement} size how much to run
 * @param {string} label
 * @param {() => void} start
 * @param {{element: HTMLElement, stopButton: HTMLElement}} activity
 */
export function runBar(size, label, start, activity) {
  const button = h("button.primary", { onclick: start }, label);
  const controls = h("div.row.fields", {}, size, button, activity.stopButton);
  return h("div.run", {}, controls, activity.element);
}

/**
 * What the reader should take from an episode.
 * @param {string} text
 */
export function lesson(text) {
  return h("p.lesson", {}, h("strong", {}, "The lesson."), " ", text);
}

/**
 * @param {string | null} title
 * @param {Child[]} children
 */
export function panel(title, ...children) {
  return h("section.panel.stack", {}, title && h("h2", {}, title), ...children);
}

/**
 * A panel's title, with a control at its other end.
 * @param {string} title
 * @param {HTMLElement} control
 */
export function titleBar(title, control) {
  return h("div.row.spread", {}, h("h2", {}, title), control);
}

/**
 * One of the engine's messages, with what it puts in backticks set as code.
 * @param {string} message
 */
export function prose(message) {
  const parts = message.split(/`(`*[^`]+)`/);
  return h(
    "span.prose",
    {},
    ...parts.map((part, index) => (index % 2 ? h("code", {}, part) : part)),
  );
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  control.ariaLabel = label;
  return h("label.field", {}, label, control);
}

/**
 * @param {"good" | "middling" | "bad"} tone
 * @param {string} title
 * @param {Child[]} children
 */
export function callout(tone, title, ...children) {
  return h(`div.callout.${tone}`, {}, h("strong", {}, title), " ", ...children);
}

/**
 * An episode's good and bad case. They only set its inputs, and `mark` shows which is in place.
 * @template {{summary: string}} Case
 * @param {{good: Case, bad: Case}} both
 * @param {(chosen: Case) => void} choose
 */
export function cases(both, choose) {
  const buttons = /** @type {const} */ (["good", "bad"]).map((tone) => {
    const title = h("strong", {}, `A ${tone} case`);
    const button = h(`button.case.${tone}`, {}, title, both[tone].summary);
    button.onclick = () => choose(both[tone]);
    return button;
  });
  /** @param {Case | undefined} chosen */
  const mark = (chosen) => {
    buttons[0].ariaPressed = String(chosen === both.good);
    buttons[1].ariaPressed = String(chosen === both.bad);
  };
  mark(both.good);
  return { element: h("div.cases", {}, ...buttons), mark };
}

/**
 * A row of radio buttons.
 * @template {string} Value
 * @param {string} label
 * @param {Record<Value, string>} titles
 * @param {(value: Value) => void} choose
 */
export function choice(label, titles, choose) {
  const values = /** @type {Value[]} */ (Object.keys(titles));
  const inputs = values.map((value) =>
    h("input", { type: "radio", name: label, value, onchange: () => choose(value) }),
  );
  const labels = inputs.map((input, index) => h("label", {}, input, titles[values[index]]));
  /** @param {string | undefined} value */
  const mark = (value) => {
    for (const input of inputs) input.checked = input.value === value;
  };
  mark(values[0]);
  return { element: h("fieldset.switch", { ariaLabel: label }, ...labels), mark };
}

/**
 * @param {number} value
 * @param {number} min
 * @param {number} max
 */
export function count(value, min, max) {
  return h("input", {
    type: "number",
    min: `${min}`,
    max: `${max}`,
    value: `${value}`,
    required: true,
  });
}
