// Keeps what the reader types, so that no reload, link or example can take it away.
//
// The inputs are stored at every edit. Whatever replaces them first moves them to a list of earlier
// inputs, from which one button brings them back.

import { action } from "./layout.js";

/** @typedef {Record<string, string>} Values */
/** @typedef {{value: string}} Control */
/** @typedef {{values: Values, isTyped: boolean}} Entry */

const VERSION = 1;

/**
 * @param {Storage} storage
 * @param {string} key
 */
function read(storage, key) {
  const stored = JSON.parse(storage.getItem(key) ?? "null");
  return stored?.version === VERSION ? stored.content : undefined;
}

/**
 * @param {Storage} storage
 * @param {string} key
 * @param {unknown} content
 */
function write(storage, key, content) {
  storage.setItem(key, JSON.stringify({ version: VERSION, content }));
}

export class SavedInputs {
  #name;
  #controls;
  #onReplace;
  /** An example is not worth keeping until it has been edited. */
  #isTyped = false;
  restoreButton = action("button.quiet", "Restore what I typed", () => this.#restore());

  /**
   * @param {string} name of the view
   * @param {Record<string, Control>} controls
   * @param {() => void} onReplace called when they change by anything but typing
   */
  constructor(name, controls, onReplace) {
    this.#name = name;
    this.#controls = controls;
    this.#onReplace = onReplace;
    // Each tab keeps its own inputs, and a new one starts from the last that were edited anywhere.
    /** @type {Entry | undefined} */
    const entry = read(sessionStorage, name) ?? read(localStorage, name);
    if (entry) this.#show(entry);
    this.restoreButton.ariaDisabled = String(this.#earlier.length === 0);
  }

  /** @returns {Values} */
  get values() {
    const entries = Object.entries(this.#controls);
    return Object.fromEntries(entries.map(([name, control]) => [name, control.value]));
  }

  /**
   * Whether the controls that `values` names hold just those.
   * @param {Values} values
   */
  holds(values) {
    return Object.entries(values).every(([name, value]) => this.#controls[name].value === value);
  }

  /** Call it after each edit. */
  save() {
    this.#isTyped = true;
    this.#store();
  }

  /**
   * Puts an example or a link's inputs in place of the reader's own.
   * @param {Values} values
   */
  replace(values) {
    if (!this.holds(values)) {
      if (this.#isTyped) this.#earlier = [this.values, ...this.#earlier];
      this.#show({ values, isTyped: false });
      this.#store();
    }
    this.#onReplace();
  }

  /** The present inputs go to the back of the list, so each click reaches an older set. */
  #restore() {
    const [newest, ...older] = this.#earlier;
    if (!newest) return;
    this.#earlier = this.#isTyped ? [...older, this.values] : older;
    this.#show({ values: newest, isTyped: true });
    this.#store();
    this.#onReplace();
  }

  /** @param {Entry} entry */
  #show({ values, isTyped }) {
    this.#isTyped = isTyped;
    for (const [name, control] of Object.entries(this.#controls))
      control.value = values[name] ?? control.value;
  }

  #store() {
    for (const storage of [sessionStorage, localStorage])
      write(storage, this.#name, { values: this.values, isTyped: this.#isTyped });
  }

  /** Read afresh each time, since another tab may have added to it. @returns {Values[]} */
  get #earlier() {
    return read(localStorage, `${this.#name}-earlier`) ?? [];
  }

  set #earlier(list) {
    write(localStorage, `${this.#name}-earlier`, list);
    this.restoreButton.ariaDisabled = String(list.length === 0);
  }
}
