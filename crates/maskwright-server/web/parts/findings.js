// What the doctor and the pressure estimate found.

/** @import { Diagnosis, Pressure } from "../types.js" */
import { h } from "../dom.js";
import { decimal, percent } from "../format.js";
import { estimated, figures, gauge, row, table } from "./figures.js";
import { callout, prose } from "./layout.js";
import { plot } from "./plot.js";

const PLACES_SHOWN = 8;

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
          "Model-dominated.",
          "For a typical value, the grammar keeps most of the model’s mass.",
        )
      : callout(
          "bad",
          "Grammar-dominated.",
          "For a typical value, the grammar keeps under half of the model’s mass.",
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
    figures(estimated("Mass kept for a value", report.value_mass, percent), ...pushAndBias(report)),
    ...report.advice.map(({ message }) => callout("middling", "Advice.", prose(message))),
    table(["Place, worst first", "Part", "Mass kept", "Nats"], places),
  ];
}

/** @param {Pressure} report */
export function pressure(report) {
  const curve = (/** @type {"pressure" | "curvature"} */ key) =>
    report.points.map((point) => ({ x: point.beta, y: point[key] }));
  return [
    figures(...pushAndBias(report), estimated("log P(valid)", report.log_valid, decimal)),
    h("div.even", {}, plot("Λ(β)", "β", curve("pressure")), plot("Λ″(β)", "β", curve("curvature"))),
    h(
      "p.note",
      {},
      `β = 0 is masking, and β = 1 is exact sampling. This is an estimate from ${report.samples} outputs, with 95% bands, and it reads low.`,
    ),
  ];
}
