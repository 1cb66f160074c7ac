// Episode 5: accuracy against the number of free tokens that come before the constraint.

/** @import { Attempt, ReasoningReport, ReasoningRow, ReasoningTrial, Update, View } from "../types.js" */
import { fill, h } from "../dom.js";
import { Activity } from "../parts/activity.js";
import { gauge, row, table } from "../parts/figures.js";
import { cases, count, field, page, panel } from "../parts/layout.js";

const LATEST_LOCK = 96;

const CASES = {
  good: {
    summary: "The model works the problem out in its own words, and then the lock closes.",
    lock: 64,
  },
  bad: { summary: "The lock closes at once, so the answer comes before any thought.", lock: 0 },
};

/** @param {number | null} lock */
function describe(lock) {
  return lock === null ? "Never: free text" : lock === 0 ? "At once" : `After ${lock} tokens`;
}

/**
 * @param {string} title
 * @param {Attempt} attempt
 */
function transcript(title, { text, correct, valid }) {
  const verdict = `${title}: ${correct ? "right" : "wrong"} answer, ${valid ? "valid" : "invalid"} form`;
  return h("div", {}, h("p.note", {}, verdict), h("pre.well", {}, text));
}

/** @returns {View} */
export function reasoning() {
  const activity = new Activity();
  const lock = h("input", {
    type: "range",
    min: "0",
    max: `${LATEST_LOCK}`,
    step: "8",
    value: `${CASES.good.lock}`,
  });
  const reading = h("output");
  const problems = count(12, 1, 300);
  const [results, log] = [h("div"), h("div")];
  /** Each lock that has been tried, on the same problems. @type {Map<number | null, ReasoningRow & {done: number}>} */
  const rows = new Map();

  function draw() {
    lock.ariaValueText = describe(lock.valueAsNumber);
    fill(reading, lock.ariaValueText);
    presets.mark(Object.values(CASES).find((one) => one.lock === lock.valueAsNumber));
    const sorted = [...rows.values()].sort((a, b) => (a.lock ?? Infinity) - (b.lock ?? Infinity));
    const lines = sorted.map((one) =>
      row(
        h("div", {}, describe(one.lock), h("p.note", {}, `${one.done} tried`)),
        gauge(one.accuracy),
        gauge(one.valid),
      ),
    );
    fill(
      results,
      lines.length
        ? table(["Lock", "Right", "Valid"], lines)
        : h("p.empty", {}, "Each lock that you try adds a row."),
    );
  }

  function solve() {
    if (!problems.reportValidity()) return;
    fill(log);
    const body = { lock: lock.valueAsNumber, count: problems.valueAsNumber };
    /** @param {Update<ReasoningTrial, ReasoningReport>} update */
    const receive = ({ item, report, done }) => {
      for (const one of done > 0 && report ? report.rows : []) rows.set(one.lock, { ...one, done });
      if (item) {
        const summary = h(
          "summary",
          {},
          `${item.locked[0].correct ? "✓" : "✗"} ${item.question} Answer: ${item.expected}.`,
        );
        log.append(
          h(
            "details",
            {},
            summary,
            h("div.even", {}, transcript("Locked", item.locked[0]), transcript("Free", item.free)),
          ),
        );
      }
      draw();
    };
    activity.measure("reasoning", body, "problems", receive);
  }

  const presets = cases(CASES, (chosen) => {
    lock.valueAsNumber = chosen.lock;
    draw();
    solve();
  });
  lock.oninput = draw;
  const start = h("button.primary", { onclick: solve }, "Solve");
  draw();

  const element = page(
    "A constraint that starts at the first token leaves a model no room to work. Choose how long it may write freely before the lock, and see what that does to its answers on word problems.",
    presets.element,
    h(
      "div.columns",
      {},
      panel(
        null,
        h("div", {}, field("When to lock", lock), reading),
        h("div.row.fields", {}, field("Problems", problems), start, activity.stopButton),
        activity.element,
      ),
      panel(
        "Accuracy and validity",
        results,
        h(
          "p.note",
          {},
          "The thin lines are 95% intervals. While they overlap, run more problems before you conclude anything.",
        ),
        log,
      ),
    ),
  );
  return { element, leave: () => activity.stop() };
}
