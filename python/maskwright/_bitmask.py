"""Allocates bitmasks, and applies them to NumPy arrays and torch tensors.

Neither library is imported until it is needed: a tensor can only come from a torch that is loaded.
"""

import sys
from collections.abc import Sequence
from typing import Any

from ._native import Vocabulary, overwrite_masked
from .errors import ArgumentError

# Each float type's minus infinity, in the signed integer type of its width.
_MINUS_INFINITY = {
    "float16": ("int16", -(1 << 10)),
    "bfloat16": ("int16", -(1 << 7)),
    "float32": ("int32", -(1 << 23)),
    "float64": ("int64", -(1 << 52)),
}


def allocate_bitmask(vocabulary: Vocabulary, rows: int = 1) -> Any:
    """An int32 NumPy array of shape `(rows, vocabulary.mask_words)` that allows every token."""
    import numpy

    return numpy.full((rows, vocabulary.mask_words), -1, dtype=numpy.int32)


def apply_bitmask(logits: Any, bitmask: Any, *, rows: Sequence[int] | None = None) -> None:
    """Sets the logits of the tokens that are not allowed to minus infinity, in place.

    `logits` is a NumPy array or a torch tensor on any device, of one or two dimensions. Row `i`
    takes row `i` of the bitmask, which may have spare rows; `rows` names the only ones to touch.
    Logits beyond the bitmask's last bit are masked.
    """
    torch = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(logits, torch.Tensor)
    dtype = getattr(logits, "dtype", None)
    name = str(dtype).removeprefix("torch.")
    if name not in _MINUS_INFINITY:
        found = type(logits).__name__ if dtype is None else name
        raise TypeError(f"the logits must be an array of {', '.join(_MINUS_INFINITY)}, not {found}")
    integer, minus_infinity = _MINUS_INFINITY[name]
    if not is_tensor:
        overwrite_masked(logits.view(integer), bitmask, minus_infinity, rows)
    elif logits.is_cpu and not logits.requires_grad:
        overwrite_masked(
            logits.view(getattr(torch, integer)).numpy(), bitmask, minus_infinity, rows
        )
    else:
        _apply_on_device(torch, logits, bitmask, rows)


def _apply_on_device(torch: Any, logits: Any, bitmask: Any, rows: Sequence[int] | None) -> None:
    """Sends the packed bits to the device and unpacks them there, without reading anything back."""
    words = torch.as_tensor(bitmask)
    if words.dtype not in (torch.int32, torch.uint32):
        raise TypeError(f"the mask must hold int32, not {words.dtype}")
    if logits.ndim not in (1, 2) or words.ndim not in (1, 2):
        raise ArgumentError("the logits and the mask must have 1 or 2 dimensions")
    logits, words = torch.atleast_2d(logits, words.view(torch.int32))
    for row in range(len(logits))[-1:] if rows is None else rows:
        if not 0 <= row < min(len(logits), len(words)):
            raise ArgumentError(f"row {row} is outside the logits or the mask")
    if rows is not None:
        chosen = torch.full_like(words, -1)
        chosen[list(rows)] = words[list(rows)]
        words = chosen
    words = words[: len(logits)].to(logits.device).contiguous()
    bits = 1 << torch.arange(8, dtype=torch.uint8, device=logits.device)
    refused = (words.view(torch.uint8).unsqueeze(-1) & bits).eq(0).flatten(1)
    width = min(logits.shape[1], refused.shape[1])
    logits[: len(words), :width].masked_fill_(refused[:, :width], -torch.inf)
    if width < logits.shape[1]:
        logits[slice(None) if rows is None else list(rows), width:] = -torch.inf
