"""The Triton kernel against torch's own operations: on a GPU, or else in Triton's interpreter."""

import os

import maskwright as mw
import numpy as np
import pytest
import torch
from support import bits

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Triton reads this when it is imported.
os.environ["TRITON_INTERPRET"] = "1" if DEVICE == "cpu" else "0"

from maskwright.triton import DeviceMask  # noqa: E402

SIZE = 9000
VOCABULARY = mw.Vocabulary.from_bytes([b"a", b""], eos_token_ids=[1], size=SIZE)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [70, SIZE, SIZE + 100])
def test_a_view_is_masked_in_place_and_measured(dtype, width):
    torch.manual_seed(width)
    mask = DeviceMask(VOCABULARY, rows=5, device=DEVICE)
    mask.bitmask[:] = np.random.default_rng(width).integers(-(2**31), 2**31, mask.bitmask.shape)
    # A row with one token, far less likely than the rest, and a row with none.
    mask.bitmask[2:4] = 0
    mask.bitmask[2, 1] = -(2**31)
    logits = (torch.randn(4, 2, width) * 5).to(dtype)
    logits[1, :, :40], logits[2, :, 63] = -torch.inf, -300
    expected, is_allowed = logits.clone(), np.pad(bits(mask.bitmask), ((0, 0), (0, 100)))
    expected[:, -1][~torch.from_numpy(is_allowed[:4, :width])] = -torch.inf
    log_z = expected[:, -1].double().logsumexp(-1) - logits[:, -1].double().logsumexp(-1)

    logits = logits.to(DEVICE)
    with np.errstate(divide="ignore"):
        measured = mask.apply(logits[:, -1])
    assert torch.equal(logits.cpu(), expected)
    assert measured.tolist() == pytest.approx(log_z.tolist(), abs=1e-3)


def test_more_rows_than_the_mask_has_are_refused():
    with pytest.raises(mw.ArgumentError, match="at most 1 rows"):
        DeviceMask(VOCABULARY, device=DEVICE).apply(torch.zeros(2, SIZE, device=DEVICE))
