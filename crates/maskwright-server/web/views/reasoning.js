// Episode 5: accuracy against the number of free tokens that come before the constraint.
//
// Every run meets the same problems in the same order, and decodes greedily. So an attempt is kept
// by its lock and its problem's number, and a row is shown only once it has all the problems asked for.

/** @import { Attempt, ReasoningTrial, Update, View } from "../types.js" */
import { fill, h } from "../dom.js";
import { shareOf } from "../format.js";
import { Activity } from "../parts/activity.js";
import { gauge, row, table } from "../parts/figures.js";
import { cases, count, field, lesson, page, panel, runBar } from "../parts/layout.js";
import { SavedInputs } from "../parts/saved.js";

const LATEST_LOCK = 96;

const CASES = {
  good: { summary: "The model works the problem out first.", lock: 64 },
  bad: { summary: "The model must answer at once.", lock: 0 },
};

/** @param {number} lock */
function describe(lock) {
  return lock === 0 ? "At once" : `After ${lock} tokens`;
}

/**
 * @param {string} title
 * @param {Attempt} attempt
 */
function transcript(title, { text, correct, valid }) {
  const verdict = `${title}: ${correct ? "right" : "wrong"} answer, ${valid ? "valid" : "invalid"} form`;
  return h("div", {}, h("p.note", {}, verdict), h("pre.well", {}, text));
}

/** @param {ReasoningTrial} trial */
function problem({ question, expected, free, locked: [attempt] }) {
  const verdict = attempt.correct
    ? h("b.good", {}, `✓ It said ${expected}.`)
    : h("b.bad", {}, `✗ It said ${attempt.answer ?? "nothing"}; the answer is ${expected}.`);
  const both = [transcript("With the lock", attempt), transcript("Without", free)];
  return h("details", {}, h("summary", {}, question, " ", verdict), h("div.even", {}, ...both));
}

/**
 * @param {string} name
 * @param {Attempt[]} attempts
 * @param {number} wanted how many problems the rows are compared on
 */
function scores(name, attempts, wanted) {
  if (attempts.length < wanted)
    return row(name, h("span.note", {}, `only ${attempts.length} of ${wanted} solved`), "");
  const compared = attempts.slice(0, wanted);
  return row(
    name,
    gauge(shareOf(compared.map((attempt) => attempt.correct))),
    gauge(shareOf(compared.map((attempt) => attempt.valid))),
  );
}

/** @returns {View} */
export function reasoning() {
  const activity = new Activity();
  const range = { min: "0", max: `${LATEST_LOCK}`, step: "8", value: `${CASES.good.lock}` };
  const lock = h("input", { type: "range", ...range });
  const reading = h("output");
  const problems = count(12, 1, 300);
  const saved = new SavedInputs("reasoning", { lock, problems }, draw);
  const [results, heading, log] = [h("div"), h("h2"), h("div")];
  /** For each lock that has been tried, by the problem's number. @type {Map<number, ReasoningTrial[]>} */
  const trials = new Map();

  function drawTable() {
    const wanted = problems.checkValidity() ? problems.valueAsNumber : 0;
    const locks = wanted ? [...trials].sort(([a], [b]) => a - b) : [];
    if (locks.length === 0)
      return fill(results, h("p.empty", {}, "Each lock that you try adds a row."));
    const rows = locks.map(([tokens, own]) =>
      scores(
        describe(tokens),
        own.map((trial) => trial.locked[0]),
        wanted,
      ),
    );
    const longest = locks.map(([, own]) => own).reduce((a, b) => (b.length > a.length ? b : a));
    rows.push(
      scores(
        "No lock",
        longest.map((trial) => trial.free),
        wanted,
      ),
    );
    const note = `Every row is for the same ${wanted === 1 ? "problem" : `${wanted} problems`}. While the thin lines overlap, try more problems before you conclude anything.`;
    return fill(
      results,
      table(["Lock", "Right answer", "Valid form"], rows),
      h("p.note", {}, note),
    );
  }

  function draw() {
    lock.ariaValueText = describe(lock.valueAsNumber);
    fill(reading, lock.ariaValueText);
    presets.mark(Object.values(CASES).find((one) => one.lock === lock.valueAsNumber));
    drawTable();
    const own = trials.get(lock.valueAsNumber)?.slice(0, problems.valueAsNumber) ?? [];
    fill(heading, own.length > 0 && `The problems, locked ${lock.ariaValueText.toLowerCase()}`);
    fill(log, ...own.map(problem));
  }

  function solve() {
    if (!problems.reportValidity()) return;
    const body = { lock: lock.valueAsNumber, count: problems.valueAsNumber };
    /** @param {Update<ReasoningTrial, unknown>} update */
    const receive = ({ item, done }) => {
      const own = trials.get(body.lock) ?? [];
      if (!item || done <= own.length) return;
      trials.set(body.lock, [...own, item]);
      // Appending leaves open whatever the reader is reading.
      if (own.length === 0) return draw();
      log.append(problem(item));
      drawTable();
    };
    activity.measure("reasoning", body, "problems", receive);
  }

  function onEdit() {
    saved.save();
    activity.reset();
    draw();
  }

  const presets = cases(CASES, (chosen) => {
    lock.valueAsNumber = chosen.lock;
    onEdit();
    solve();
  });
  lock.oninput = problems.oninput = onEdit;
  draw();

  const element = page(
    "A model thinks by writing. If it must answer from its very first token, it cannot work through the steps of a sum. Choose how long it may write freely, and see what that does to its answers to small word problems.",
    {
      "The lock":
        'is the moment when the mask switches on. From then on the model can only write the form {"answer": 42}, with a number of its own.',
      "No lock":
        "means that the mask never switches on. Worked examples in the prompt show the form, so the model often keeps to it unaided, but nothing guarantees that.",
    },
    presets.element,
    panel(
      null,
      h("div", {}, field("When to lock", lock), reading),
      runBar(field("Problems", problems), "Solve", solve, activity),
      results,
      heading,
      log,
    ),
    lesson(
      "Constrain the answer and not the thinking. A late lock guarantees the form, and leaves the model room to work. It takes a few dozen problems for the difference to show, and a very small model gets many wrong either way.",
    ),
  );
  return { element, leave: () => activity.stop() };
}
