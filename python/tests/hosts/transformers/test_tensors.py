"""Masks and logits as torch tensors."""

import maskwright as mw
import pytest
import torch
from support import BYTES, bits

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [70, 96, 120])
@pytest.mark.parametrize("rows", [None, [2, 0]])
# A tensor that tracks gradients takes the same path as one on an accelerator.
@pytest.mark.parametrize("tracks_gradients", [False, True])
def test_apply_bitmask_edits_a_view_in_place(device, dtype, width, rows, tracks_gradients):
    torch.manual_seed(width)
    bitmask = torch.randint(-(2**31), 2**31, (4, 3), dtype=torch.int32)
    logits = torch.randn(3, 2, width, device=device, requires_grad=tracks_gradients).to(dtype) * 1
    expected = logits.detach().clone()
    for row in rows or range(3):
        refused = [not bit for bit in bits(bitmask)[row]] + [True] * width
        expected[row, -1, refused[:width]] = -torch.inf
    mw.apply_bitmask(logits[:, -1], bitmask, rows=rows)
    assert torch.equal(logits, expected)


def test_nothing_is_read_back_from_the_device():
    logits = torch.empty(2, 300, device="meta")
    mw.apply_bitmask(logits, mw.allocate_bitmask(BYTES, 2))
    with pytest.raises(mw.ArgumentError, match="row 1"):
        mw.apply_bitmask(logits, mw.allocate_bitmask(BYTES, 1))


def test_a_tensor_can_be_the_mask():
    bitmask, matcher = torch.ones(2, 9, dtype=torch.int32), mw.Matcher(BYTES, mw.Grammar.regex("a"))
    matcher.fill_bitmask(bitmask, 0)
    mw.fill_bitmasks([matcher], bitmask, rows=[1])
    assert bits(bitmask).nonzero()[1].tolist() == [ord("a")] * 2
