// The workbench: generate under your own grammar, see where it overruled the model, and take it away.

/** @import { Chunk, Next, Step, Update, View } from "../types.js" */
import { ask, stream } from "../api.js";
import { fill, h } from "../dom.js";
import { visible } from "../format.js";
import { Activity } from "../parts/activity.js";
import { diagnosis, pressure } from "../parts/findings.js";
import { callout, page, panel, titleBar } from "../parts/layout.js";
import { tracedOutput } from "../parts/output.js";
import { Settings } from "../parts/settings.js";
import { asCurl, asPython } from "../parts/snippets.js";
import { bars, legend, maskFigures } from "../parts/tokens.js";

/** @typedef {NonNullable<ReturnType<Settings["request"]>>} Request */

const DOCTOR_SAMPLES = 8;
const PRESSURE_SAMPLES = 16;

/**
 * On a narrow screen, results appear below the form that asked for them.
 * @param {HTMLElement} element
 */
function reveal(element) {
  element.scrollIntoView({ block: "nearest" });
}

/** @returns {View} */
export function workbench() {
  const [activity, inspection, examination] = [new Activity(), new Activity(), new Activity()];
  const output = h(
    "div.stack",
    {},
    h(
      "p.empty",
      {},
      "Generate to see the output, coloured by the mass that the grammar kept at each token.",
    ),
  );
  const [alternatives, findings, exported] = [h("div.stack"), h("div.stack"), h("div.stack")];

  /**
   * @param {Request} request
   * @param {number[]} [output_prefix] the tokens that a branch starts with
   */
  function generate(request, output_prefix) {
    const branch = output_prefix && { method: "mask", output_prefix };
    const body = {
      ...request,
      stream: true,
      maskwright: { ...request.maskwright, ...branch, trace: true },
    };
    const text = h("div.tape");
    fill(output, text);
    inspection.stop();
    fill(alternatives);
    reveal(output);
    activity.run("Generating…", async (signal) => {
      let [seed, summary] = [0, ""];
      /** @param {Chunk} chunk */
      const receive = ({ maskwright, choices: [{ delta, finish_reason, maskwright: ending }] }) => {
        seed = maskwright?.seed ?? seed;
        text.append(delta.reasoning_content ?? "", delta.content ?? "");
        if (!ending) return;
        const { trace, statistics, budget_shaped, exact } = ending;
        fill(
          output,
          tracedOutput(trace, (index) => inspect(request, trace, index)),
          h(
            "div.row.spread",
            {},
            legend("Z = 100%", "0.1% or less"),
            h("p.note", {}, "Pick a token to see its alternatives."),
          ),
          budget_shaped &&
            callout(
              "bad",
              "Closed early at the token limit.",
              "It is valid, but data may be missing or invented. Raise Max tokens.",
            ),
          finish_reason === "length" &&
            !budget_shaped &&
            callout("bad", "Cut off at the token limit.", "Raise Max tokens."),
          exact === false &&
            callout("middling", "Not an exact sample.", "It is valid, but the attempts ran out."),
        );
        const masks = (1000 * statistics.mask_seconds).toFixed(1);
        summary = `${trace.length} tokens in ${statistics.seconds.toFixed(1)} s, of which masks took ${masks} ms. Seed ${seed}.`;
      };
      await stream("v1/chat/completions", body, signal, receive);
      return summary;
    });
  }

  /**
   * @param {Request} request
   * @param {Step[]} trace
   * @param {number} index
   */
  function inspect(request, trace, index) {
    const output_prefix = trace.slice(0, index).map((step) => step.token);
    if (!alternatives.firstChild) fill(alternatives, panel(null, inspection.element));
    inspection.run("Asking the model…", async (signal) => {
      const body = { ...request, maskwright: { ...request.maskwright, output_prefix } };
      /** @type {Next} */
      const next = await ask("playground/next", body, signal);
      const title = h(
        "h2",
        {},
        "Instead of ",
        h("code.token", {}, visible(trace[index].text)),
        next.place && ` at ${next.place}`,
      );
      const branches = bars(next, ({ token }) => generate(request, [...output_prefix, token]));
      fill(alternatives, panel(null, title, maskFigures(next), branches, inspection.element));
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
      fill(
        findings,
        panel(null, titleBar(title, examination.stopButton), found, examination.element),
      );
      reveal(findings);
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
    const onclick = withRequest(async (request) => {
      const text = write(new URL("v1", location.href).href, request);
      const status = h("p.note", { role: "status" });
      fill(
        exported,
        h("textarea.export", { ariaLabel: "Copied text", rows: 8, readOnly: true, value: text }),
        status,
      );
      try {
        await navigator.clipboard.writeText(text);
        fill(status, "Copied.");
      } catch {
        fill(status, "This browser does not let the page copy. Select the text above.");
      }
    });
    return h("button.quiet", { onclick }, label);
  }

  const start = h(
    "button.primary",
    { onclick: withRequest((request) => generate(request)) },
    "Generate",
  );
  /** @type {Settings} */
  const settings = new Settings(
    h(
      "div.row",
      {},
      start,
      h(
        "button",
        { onclick: examine("doctor", "The doctor", DOCTOR_SAMPLES, diagnosis) },
        "Doctor",
      ),
      h(
        "button",
        { onclick: examine("pressure", "Pressure", PRESSURE_SAMPLES, pressure) },
        "Pressure",
      ),
    ),
    h(
      "div.row",
      {},
      copyButton("Copy as curl", asCurl),
      copyButton("Copy as Python", asPython),
      copyButton(
        "Copy link",
        () => new URL(`#workbench?${settings.toQuery()}`, location.href).href,
      ),
    ),
    exported,
  );
  settings.element.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) start.click();
  };

  const element = page(
    "Try your own grammar, and see where it overrules the model.",
    h(
      "div.columns.halves",
      {},
      settings.element,
      h(
        "div.stack",
        {},
        panel(null, titleBar("Output", activity.stopButton), output, activity.element),
        alternatives,
        findings,
      ),
    ),
  );
  const leave = () => {
    for (const work of [activity, inspection, examination]) work.stop();
  };
  return { element, enter: (query) => settings.load(query), leave };
}
