"""Applies a bitmask and measures log Z in one pass over the logits, with a Triton kernel.

Nothing else in the package uses this module. It is tested in Triton's interpreter, and has not
been run on a GPU.
"""

from typing import Any

import torch
import triton
import triton.language as tl

from ._native import Vocabulary
from .errors import ArgumentError

__all__ = ["DeviceMask"]

_BLOCK = 4096


class DeviceMask:
    """A bitmask in pinned host memory, with its copy on a device."""

    def __init__(self, vocabulary: Vocabulary, rows: int = 1, device: Any = "cuda") -> None:
        shape, is_cuda = (rows, vocabulary.mask_words), torch.device(device).type == "cuda"
        self._host = torch.full(shape, -1, dtype=torch.int32, pin_memory=is_cuda)
        self._words = torch.empty(shape, dtype=torch.int32, device=device)
        self._copied = torch.cuda.Event() if is_cuda else None

    @property
    def bitmask(self) -> Any:
        """The array to fill. Ask for it at each step: that waits until the last one was sent."""
        if self._copied is not None:
            self._copied.synchronize()
        return self._host.numpy()

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        """Masks each row of the logits in place, and returns its log Z, still on the device.

        Z is the probability that the row gave the allowed tokens. Logits beyond the bitmask's last
        bit are masked.
        """
        if logits.ndim != 2 or len(logits) > len(self._host) or not logits.is_floating_point():
            raise ArgumentError(f"the logits must be at most {len(self._host)} rows of floats")
        if logits.device != self._words.device:
            raise ArgumentError(f"the logits are on {logits.device}, not {self._words.device}")
        rows, width = logits.shape
        log_z = torch.empty(rows, dtype=torch.float32, device=logits.device)
        # Triton launches on the current device, whichever one the tensors are on.
        with torch.cuda.device_of(logits):
            self._words[:rows].copy_(self._host[:rows], non_blocking=True)
            if self._copied is not None:
                self._copied.record()
            _mask_and_measure[(rows,)](
                logits, *logits.stride(), self._words, log_z, width, self._words.shape[1], _BLOCK
            )
        return log_z


@triton.jit
def _add_to_sum(highest: Any, total: Any, values: Any) -> Any:
    """Adds `exp(values)` to a sum that is kept as `total * exp(highest)`, so it cannot overflow."""
    new_highest = tl.maximum(highest, values)
    # While all are minus infinity, their difference would be NaN.
    shift = tl.where(new_highest == -float("inf"), 0.0, new_highest)
    return new_highest, total * tl.exp(highest - shift) + tl.exp(values - shift)


@triton.jit
def _log_sum(highest: Any, total: Any) -> Any:
    """The logarithm of all the lanes' sums together."""
    top = tl.max(highest, axis=0)
    shift = tl.where(top == -float("inf"), 0.0, top)
    return shift + tl.log(tl.sum(total * tl.exp(highest - shift), axis=0))


@triton.jit
def _mask_and_measure(
    logits: Any,
    row_stride: Any,
    token_stride: Any,
    words: Any,
    log_z: Any,
    WIDTH: tl.constexpr,
    WORDS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program for each row. Each of its lanes sums every `BLOCK`th token."""
    row = tl.program_id(0).to(tl.int64)
    all_highest = tl.full([BLOCK], -float("inf"), tl.float32)
    allowed_highest = tl.full([BLOCK], -float("inf"), tl.float32)
    all_total = tl.zeros([BLOCK], tl.float32)
    allowed_total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, WIDTH, BLOCK):
        tokens = start + tl.arange(0, BLOCK)
        is_inside = tokens < WIDTH
        word = tl.load(words + row * WORDS + tokens // 32, mask=tokens // 32 < WORDS, other=0)
        is_allowed = ((word >> (tokens % 32)) & 1) != 0
        places = logits + row * row_stride + tokens * token_stride
        values = tl.load(places, mask=is_inside, other=-float("inf")).to(tl.float32)
        kept = tl.where(is_allowed, values, -float("inf"))
        tl.store(places, kept.to(logits.dtype.element_ty), mask=is_inside & ~is_allowed)
        all_highest, all_total = _add_to_sum(all_highest, all_total, values)
        allowed_highest, allowed_total = _add_to_sum(allowed_highest, allowed_total, kept)
    allowed_mass = _log_sum(allowed_highest, allowed_total)
    tl.store(log_z + row, allowed_mass - _log_sum(all_highest, all_total))
