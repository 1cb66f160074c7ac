// The workbench: generate under your own grammar, see where it overruled the model, and take it away.

/** @import { Chunk, Completion, Next, Step, Update, View } from "../types.js" */
import { ask, stream } from "../api.js";
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { Activity } from "../parts/activity.js";
import { bars, barsLegend, maskFigures } from "../parts/bars.js";
import { confidences, quotesInSource } from "../parts/fields.js";
import { diagnosis, pressure } from "../parts/findings.js";
import { callout, page, panel, titleBar } from "../parts/layout.js";
import { copy, outputText } from "../parts/output.js";
import { ReplyView } from "../parts/reply.js";
import { Settings } from "../parts/settings.js";
import { asCurl, asPython } from "../parts/snippets.js";
import { legend, spelt, tokenRow } from "../parts/tokens.js";

/** @typedef {NonNullable<ReturnType<Settings["request"]>>} Request */

const DOCTOR_SAMPLES = 8;
const PRESSURE_SAMPLES = 16;

/**
 * The request that goes on from these tokens. Only masking can start in the middle of an output.
 * @param {Request} request
 * @param {number[]} output_prefix
 */
function branch(request, output_prefix) {
  return { ...request, maskwright: { ...request.maskwright, method: "mask", output_prefix } };
}

/**
 * The trace of an output as the prompt alone would have led to it. A drafted output's own trace is
 * for a context with the draft in it, whereas alternatives and branches start from the prompt.
 * @param {Request} request
 * @param {Step[]} trace
 * @param {AbortSignal} signal
 */
async function withoutDraft(request, trace, signal) {
  const replay = branch(
    request,
    trace.map((step) => step.token),
  );
  const body = { ...replay, maskwright: { ...replay.maskwright, trace: true } };
  /** @type {Completion} */
  const { choices } = await ask("v1/chat/completions", body, signal);
  return choices[0].maskwright.trace;
}

/** @param {Chunk["choices"][number]} choice its last chunk */
function caveats({ finish_reason, maskwright: ending }) {
  const closed = "It is valid, but data may be missing or invented. Raise “Max tokens”.";
  const atLimit = ending?.budget_shaped
    ? callout("bad", "Closed early at the token limit.", closed)
    : callout("bad", "Cut off at the token limit.", "Raise “Max tokens”.");
  return [
    finish_reason === "length" && atLimit,
    ending?.exact === false &&
      callout("middling", "Not an exact sample.", "It is valid, but the attempts ran out."),
    Boolean(ending?.statistics.loops_cut) &&
      callout("middling", "A loop was cut.", "The model would have repeated itself without end."),
    Boolean(ending?.statistics.quotes_left_empty) &&
      callout("middling", "A quote was left empty.", "The prompt lacks what the model wanted."),
    Boolean(ending?.statistics.calls_left_out) &&
      callout("middling", "A call was left out.", "The request does not ask for it."),
    Boolean(ending?.statistics.values_left_out) &&
      callout("middling", "An optional value was left out.", "The model was only guessing it."),
    Boolean(ending?.statistics.guessed_tokens) &&
      callout(
        "middling",
        "Punctuation was guessed.",
        "The model’s server showed no allowed token.",
      ),
  ];
}

/** @returns {View} */
export function workbench() {
  const [activity, inspection, examination] = [new Activity(), new Activity(), new Activity()];
  const [output, alternatives] = [h("div.stack"), h("div.stack")];
  const [findings, exported] = [h("div.stack"), h("div.stack")];
  /**
   * The request behind the output on show, with its seed and its branch, for copying.
   * @type {Request | undefined}
   */
  let shown;

  function clear() {
    for (const work of [activity, inspection, examination]) work.reset();
    for (const outdated of [alternatives, findings, exported]) fill(outdated);
    fill(output, h("p.empty", {}, "Press Generate to see an output for these inputs."));
    shown = undefined;
  }

  /** @param {Request} request */
  function generate(request) {
    const reply = new ReplyView();
    inspection.reset();
    fill(output, reply.element);
    examination.reset();
    for (const outdated of [alternatives, findings, exported]) fill(outdated);
    // The output's panel starts with its buttons, which on a phone may lie below the screen.
    activity.element.scrollIntoView({ block: "nearest" });
    shown = undefined;
    activity.run("Generating…", async (signal) => {
      let seed = request.seed;
      /** @type {Chunk["choices"]} */
      const choices = [];
      /** @param {Chunk} chunk */
      const receive = (chunk) => {
        seed = chunk.maskwright?.seed ?? seed;
        choices.push(chunk.choices[0]);
        reply.add(chunk.choices[0].delta);
      };
      const maskwright = { ...request.maskwright, trace: true };
      await stream(
        "v1/chat/completions",
        { ...request, stream: true, maskwright },
        signal,
        receive,
      );
      const last = choices.findLast((choice) => choice.maskwright);
      if (!last?.maskwright) return;
      shown = { ...request, seed };

      const { statistics, draft, fields = [], quotes = [] } = last.maskwright;
      let { trace } = last.maskwright;
      if (draft !== undefined) {
        const { element, text } = outputText("Draft");
        fill(text, draft);
        const note = "The figures below are for the prompt alone, without the draft.";
        output.append(element, h("p.note", {}, note));
        trace = await withoutDraft(request, trace, signal);
      }
      const hasEnded = last.finish_reason !== "length" || last.maskwright.budget_shaped;
      const tokens = trace.map((step, index) => ({
        ...step,
        is_end: hasEnded && index === trace.length - 1,
        nats: -step.log_z,
        detail: `Z = ${percent(Math.exp(step.log_z))}${step.place && ` at ${step.place}`}`,
      }));
      const inspectToken = (/** @type {number} */ index) => inspect(request, tokens, index);
      fill(
        output,
        ...output.children,
        ...caveats(last),
        ...quotesInSource(request.messages[0].content, quotes),
        legend("Z = 100%", "Z = 0.1% or less: the grammar overruled the model"),
        tokenRow(tokens, inspectToken),
        // A branch's earlier tokens were given, so the model's confidence in them is not known.
        ...confidences(request.maskwright.output_prefix ? [] : fields),
      );
      const masks = (1000 * statistics.mask_seconds).toFixed(1);
      return `${trace.length} tokens in ${statistics.seconds.toFixed(1)} s, of which masks took ${masks} ms. Seed ${seed}.`;
    });
  }

  /**
   * @param {Request} request
   * @param {Step[]} trace
   * @param {number} index
   */
  function inspect(request, trace, index) {
    const before = trace.slice(0, index).map((step) => step.token);
    const title = h("h2", {}, "Instead of ", h("code.token", {}, ...spelt(trace[index])));
    const choices = h("div.stack");
    fill(alternatives, panel(null, title, choices, inspection.element));
    inspection.run("Asking the model…", async (signal) => {
      /** @type {Next} */
      const next = await ask("playground/next", branch(request, before), signal);
      const branches = bars(next, ({ token }) => {
        // The button that was pressed is about to go.
        start.focus();
        generate(branch(request, [...before, token]));
      });
      fill(choices, maskFigures(next), branches, barsLegend());
      return "Pick an allowed token to branch from it, under the mask method.";
    });
  }

  /**
   * @template Report
   * @param {"doctor" | "pressure"} name
   * @param {string} title
   * @param {number} n
   * @param {(report: Report) => HTMLElement[]} draw
   */
  function examine(name, title, n, draw) {
    return withRequest((request) => {
      const found = h("div.stack");
      output.querySelector(".empty")?.remove();
      fill(findings, titleBar(title, examination.stopButton), examination.element, found);
      /** @param {Update<unknown, Report>} update */
      const receive = ({ report }) => report && fill(found, ...draw(report));
      // Both measure plain masking at temperature 1, whatever the form says.
      const maskwright = { ...request.maskwright, method: "mask" };
      examination.measure(name, { ...request, temperature: 1, maskwright, n }, "samples", receive);
    });
  }

  /** @param {(request: Request) => void} action */
  function withRequest(action) {
    return () => {
      const request = settings.request();
      if (request) action(request);
    };
  }

  /**
   * @param {string} label
   * @param {(api: string, request: Request) => string} write
   */
  function copyButton(label, write) {
    const onclick = withRequest((request) => {
      const status = h("p.note", { role: "status" });
      try {
        const value = write(new URL("v1", location.href).href, shown ?? request);
        const box = h("textarea.export", {
          ariaLabel: "Copied text",
          rows: 8,
          readOnly: true,
          value,
        });
        fill(exported, box, status);
        copy(value, status);
      } catch (error) {
        fill(exported, callout("bad", "Not copied.", /** @type {Error} */ (error).message));
      }
    });
    return h("button.quiet", { onclick }, label);
  }

  /**
   * @param {string} _api
   * @param {Request} request
   */
  function asLink(_api, { seed, maskwright: { output_prefix } }) {
    const query = settings.toQuery({ seed: `${seed ?? ""}` });
    if (output_prefix) query.set("branch", `${output_prefix}`);
    return new URL(`#workbench?${query}`, location.href).href;
  }

  /** @param {URLSearchParams} query */
  function enter(query) {
    if (!settings.load(query)) return;
    // Otherwise a reload, or Back, would put the link's inputs over later edits.
    history.replaceState(null, "", "#workbench");
    const tokens = query.get("branch")?.split(",").map(Number);
    if (tokens) withRequest((request) => generate(branch(request, tokens)))();
  }

  const start = h("button.primary", { onclick: withRequest(generate) }, "Generate");
  const doctor = examine("doctor", "The doctor", DOCTOR_SAMPLES, diagnosis);
  const measure = examine("pressure", "Pressure", PRESSURE_SAMPLES, pressure);
  const actions = h(
    "div.row",
    {},
    start,
    activity.stopButton,
    h("button", { onclick: doctor }, "Doctor"),
    h("button", { onclick: measure }, "Pressure"),
  );
  /** @type {Settings} */
  const settings = new Settings(
    clear,
    h(
      "div.row",
      {},
      copyButton("Copy as curl", asCurl),
      copyButton("Copy as Python", asPython),
      copyButton("Copy link", asLink),
    ),
    exported,
  );
  settings.element.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) start.click();
  };
  clear();

  const element = page(
    "Try your own grammar, which is any rule for the answer’s form, and see where it overrules the model.",
    {
      Doctor:
        "finds the places where your grammar and the model disagree, and says what to change.",
      Pressure: "measures whether masking is biased under your grammar.",
      "GBNF and Lark": "are notations for rules that nest, such as sums with brackets.",
      "Key order and Whitespace": "say how freely JSON may order its fields and space them out.",
      "A quote": "is a string marked “x-quote”: true, which must be copied from the prompt.",
      Temperature: "is how freely tokens are drawn: 0 always takes the likeliest.",
      Seed: "fixes the draws, so that an output can be repeated.",
    },
    h(
      "div.columns.halves",
      {},
      settings.element,
      h("div.stack", {}, panel(null, actions, activity.element, findings, output), alternatives),
    ),
  );
  const leave = () => {
    for (const work of [activity, inspection, examination]) work.stop();
  };
  return { element, enter, leave };
}
