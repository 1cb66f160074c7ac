"""What every instrument returns, and how it shows its progress on the way."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._native import Measurement

OnProgress = Callable[[int, int], object]

_SECONDS_BETWEEN_LINES = 10


class Report(Mapping[str, Any]):
    """A result. Its keys are those of the command's `--json`, and `print` shows it."""

    def __init__(self, measurement: Measurement) -> None:
        self._measurement = measurement

    def __getitem__(self, key: str) -> Any:
        return self._measurement.fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._measurement.fields)

    def __len__(self) -> int:
        return len(self._measurement.fields)

    def __repr__(self) -> str:
        return self.to_terminal()

    def to_terminal(self, *, colour: bool = False) -> str:
        """The report as lines of text, with ANSI styles if `colour` is on."""
        return self._measurement.to_terminal(colour)

    def to_html(self) -> str:
        """The report as a self-contained page, with its plots. Save it as UTF-8."""
        return self._measurement.to_html()


def or_standard_error(on_progress: OnProgress | None) -> OnProgress:
    """The caller's callback, or else one that writes a line now and then."""
    written = time.monotonic()

    def write(done: int, total: int) -> None:
        nonlocal written
        if time.monotonic() - written > _SECONDS_BETWEEN_LINES:
            print(f"maskwright: {done} of {total} done", file=sys.stderr)
            written = time.monotonic()

    return write if on_progress is None else on_progress
