// One piece of work at a time, with its progress, its error and a way to stop it.

/** @import { Update } from "../types.js" */
import { stream } from "../api.js";
import { fill, h } from "../dom.js";
import { action, callout, prose } from "./layout.js";
import { inPageTerms } from "./wording.js";

export class Activity {
  #bar = h("progress", { ariaLabel: "Progress" });
  #status = h("p.note", { role: "status" });
  #error = h("div", { role: "alert" });
  #controller = new AbortController();
  element = h("div.activity", {}, this.#bar, this.#status, this.#error);
  stopButton = action("button", "Stop", () => this.stop());

  constructor() {
    this.#show(false, "");
  }

  get isBusy() {
    return this.element.ariaBusy === "true";
  }

  /**
   * Starts `work` in place of what was running. What it returns is left as the status.
   * @param {string} status
   * @param {(signal: AbortSignal) => Promise<string | void>} work
   */
  async run(status, work) {
    this.#controller.abort();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    this.#bar.removeAttribute("value");
    fill(this.#error);
    this.#show(true, status);
    try {
      const result = await work(signal);
      if (!signal.aborted) this.#show(false, result || "");
    } catch (error) {
      if (signal.aborted) return;
      this.#show(false, "");
      const message = inPageTerms(error instanceof Error ? error.message : `${error}`);
      fill(
        this.#error,
        callout("bad", "That failed.", prose(message.replace("; help: ", ". To mend it, "))),
      );
    }
  }

  /**
   * Runs one of the server's measurements.
   * @template Item, Report
   * @param {string} name
   * @param {object} body
   * @param {string} unit what it counts
   * @param {(update: Update<Item, Report>) => void} receive
   */
  measure(name, body, unit, receive) {
    return this.run("Reading the prompt…", async (signal) => {
      let tally = "";
      /** @param {Update<Item, Report>} update */
      const advance = (update) => {
        tally = `${update.done} of ${update.total} ${unit}`;
        if (update.done > 0) Object.assign(this.#bar, { max: update.total, value: update.done });
        fill(this.#status, `${tally}…`);
        receive(update);
      };
      await stream(`playground/${name}`, body, signal, advance);
      return `Done: ${tally}.`;
    });
  }

  stop() {
    if (!this.isBusy) return;
    this.#controller.abort();
    this.#show(false, "Stopped.");
  }

  /** Stops, and forgets the last status and error, since the inputs have changed. */
  reset() {
    this.#controller.abort();
    this.#show(false, "");
    fill(this.#error);
  }

  /**
   * @param {boolean} isBusy
   * @param {string} status
   */
  #show(isBusy, status) {
    this.element.ariaBusy = String(isBusy);
    this.stopButton.ariaDisabled = String(!isBusy);
    fill(this.#status, status);
  }
}
