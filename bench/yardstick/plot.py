"""Draws each engine's time at every percentile, with the tail stretched out."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from replay import Result

TICKS = (0, 50, 90, 99, 99.9, 99.99)


def stretched(percentiles: np.ndarray) -> np.ndarray:
    return np.asarray(-np.log10(1 - percentiles / 100))


def latency(results: dict[str, list[Result]], path: Path) -> None:
    matplotlib.rcParams |= {"svg.fonttype": "none", "axes.spines.top": False}
    matplotlib.rcParams |= {"axes.spines.right": False, "font.size": 11}
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    first, step = figure.subplots(1, 2)
    for name, own in results.items():
        first_masks = [result.first_mask_ns for result in own]
        steps = np.concatenate([times for result in own for times in result.steps_ns])
        for axes, times, nines in ((first, first_masks, 2), (step, steps, 4)):
            percentiles = 100 * (1 - 10 ** -np.linspace(0.01, nines, 120))
            axes.plot(stretched(percentiles), np.percentile(times, percentiles) / 1e3, label=name)
            ticks = TICKS[: nines + 2]
            axes.set_xticks(stretched(np.array(ticks)), [f"p{tick}" for tick in ticks])
    for axes, title in ((first, "First mask"), (step, "Step")):
        axes.set(title=title, yscale="log", ylabel="µs")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(alpha=0.25)
    step.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
