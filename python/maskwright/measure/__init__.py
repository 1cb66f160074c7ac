"""Instruments that show what a grammar does to a model.

They take the models of `maskwright.decode`. `study` has five larger experiments.
"""

from . import study
from ._instruments import compare, doctor, entropy, exact_pressure, pressure, trace
from ._report import Report

__all__ = [
    "Report",
    "compare",
    "doctor",
    "entropy",
    "exact_pressure",
    "pressure",
    "study",
    "trace",
]
