// What the doctor and the pressure estimate found.

/** @import { Diagnosis, Pressure } from "../types.js" */
import { h } from "../dom.js";
import { decimal, percent } from "../format.js";
import { estimated, figures, gauge, row, table } from "./figures.js";
import { callout, prose } from "./layout.js";
import { plot } from "./plot.js";
import { inPageTerms } from "./wording.js";

const PLACES_SHOWN = 8;
/** In nats. Past this, masking's outputs differ enough from exact ones to change an answer. */
const LARGE_BIAS = 1;
const PUSH_AND_BIAS =
  "A nat is a unit of surprise: each one makes something 2.7 times rarer. Push is how hard the grammar steers the model in all. Bias is the part that masking does unfairly, as in episode 6. The small figures are 95% intervals.";

/** @param {Diagnosis | Pressure} report */
function pushAndBias({ push, bias }) {
  return [
    estimated("Push, in nats", push, decimal),
    estimated("Masking’s bias, in nats", bias, decimal),
  ];
}

/** @param {Diagnosis} report */
export function diagnosis(report) {
  const verdict =
    report.verdict === "model_dominated"
      ? callout(
          "good",
          "The model chooses the values.",
          "For a typical value, the grammar keeps most of the model’s chance.",
        )
      : callout(
          "bad",
          "The grammar chooses the values.",
          "For a typical value, the grammar keeps under half of the model’s chance.",
        );
  const places = report.places
    .slice(0, PLACES_SHOWN)
    .map(({ place, role, mass, distortion, alarm }) => {
      const line = row(
        h("code", {}, place || "(root)"),
        role.replaceAll("_", " "),
        gauge(mass),
        decimal(distortion.value),
      );
      line.classList.toggle("bad", alarm);
      return line;
    });
  return [
    verdict,
    ...report.advice.map(({ message, affects_data }) =>
      callout(
        affects_data ? "bad" : "middling",
        affects_data ? "Advice on the data." : "Advice on the form.",
        prose(inPageTerms(message)),
      ),
    ),
    table(["Place, worst first", "Part", "Chance kept", "Nats lost"], places),
    figures(
      estimated("Chance kept for a value", report.value_mass, percent),
      ...pushAndBias(report),
    ),
    h("p.note", {}, PUSH_AND_BIAS),
  ];
}

/** @param {Pressure} report */
export function pressure(report) {
  const curve = (/** @type {"pressure" | "curvature"} */ key) =>
    report.points.map((point) => ({ x: point.beta, y: point[key] }));
  const verdict =
    (report.bias.value ?? 0) < LARGE_BIAS
      ? callout(
          "good",
          "Masking looks fair here.",
          "These outputs were all steered about equally, so an exact method would give much the same answers.",
        )
      : callout(
          "bad",
          "Masking is biased here.",
          "Some beginnings lead the model into a corner. Press Doctor to find where, or set “Method” to exact or smc.",
        );
  return [
    verdict,
    figures(...pushAndBias(report), estimated("log P(valid)", report.log_valid, decimal)),
    h(
      "p.note",
      {},
      `${PUSH_AND_BIAS} P(valid) is the chance that the model would follow your grammar unaided.`,
    ),
    h(
      "div.even",
      {},
      plot("Pressure, Λ(β)", "β", curve("pressure")),
      plot("Its bend, Λ″(β)", "β", curve("curvature")),
    ),
    h(
      "p.note",
      {},
      `In both plots, β = 0 is masking and β = 1 is exact sampling. A straight line in the first means that your grammar costs every output the same, which is harmless. A bend, which is a peak in the second, means that it favours some outputs over others. This is an estimate from ${report.samples} outputs, with 95% bands, and it can miss a rare good output.`,
    ),
  ];
}
