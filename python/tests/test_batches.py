"""Batch calls against one matcher at a time, and `apply_bitmask` against plain NumPy."""

import maskwright as mw
import numpy as np
import pytest
from maskwright import Grammar, Matcher, Vocabulary, allocate_bitmask, apply_bitmask
from support import BYTES, END, MODEL, bits


def mask_after(matcher, tokens=(), vocabulary=BYTES):
    matcher, bitmask = matcher.fork(), allocate_bitmask(vocabulary)
    assert all(matcher.accept_token(token) for token in tokens)
    matcher.fill_bitmask(bitmask)
    return bitmask[0].tolist()


@pytest.mark.parametrize("threads", [1, 4])
def test_a_batch_of_cold_masks_equals_single_calls(threads):
    vocabulary = Vocabulary.from_pretrained(MODEL)
    patterns = [f"[^{letter}]{{1,{count}}}" for letter in "aeinost" for count in (2, 5, 9)]
    matchers = [Matcher(vocabulary, Grammar.regex(pattern)) for pattern in patterns]
    bitmask = allocate_bitmask(vocabulary, len(matchers))
    mw.fill_bitmasks(matchers, bitmask, threads=threads)
    assert bitmask.tolist() == [mask_after(matcher, (), vocabulary) for matcher in matchers]


def test_rows_may_be_chosen_and_matchers_repeated_or_absent():
    matcher, bitmask = Matcher(BYTES, Grammar.regex("a")), allocate_bitmask(BYTES, 4) * -7
    mw.fill_bitmasks([matcher, None, matcher], bitmask, rows=[3, 0, 1])
    assert bitmask.tolist() == [[-1] * 9, mask_after(matcher), [7] * 9, mask_after(matcher)]


def test_a_draft_gets_a_row_for_each_place():
    matcher, bitmask = Matcher(BYTES, Grammar.regex("abc?")), allocate_bitmask(BYTES, 11)
    drafts = [[*b"ab", END], b"axc", [], b"x"]
    assert mw.fill_draft_bitmasks([matcher, matcher, matcher, None], drafts, bitmask) == [
        3,
        1,
        0,
        1,
    ]
    prefixes = [b"", b"a", b"ab", [*b"ab", END], b"", b"a", b"a", b"a", b""]
    assert bitmask.tolist() == [mask_after(matcher, prefix) for prefix in prefixes] + [[-1] * 9] * 2
    assert matcher.validate_tokens(b"abc") == 3


def test_bad_batches_are_refused():
    matchers, bitmask = [Matcher(BYTES, Grammar.regex("a"))] * 2, allocate_bitmask(BYTES, 2)
    overlapping = np.lib.stride_tricks.as_strided(bitmask, strides=(4, 4))
    for call, words in [
        (lambda: mw.fill_bitmasks(matchers, bitmask, rows=[0, 0]), "same memory"),
        (lambda: mw.fill_bitmasks(matchers, overlapping), "same memory"),
        (lambda: mw.fill_bitmasks(matchers, bitmask, rows=[0]), "as many"),
        (lambda: mw.fill_bitmasks(matchers, bitmask[:1]), "row 1"),
        (lambda: mw.fill_bitmasks(matchers, bitmask[:, :3]), "needs 9"),
        (lambda: mw.fill_draft_bitmasks(matchers, [[97], []], bitmask), "row 2"),
        (lambda: mw.fill_draft_bitmasks(matchers[:1], [[999]], bitmask), "token 999"),
    ]:
        with pytest.raises(mw.ArgumentError, match=words):
            call()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 95, 128, 200])
@pytest.mark.parametrize("step", [1, 3, -1])
def test_apply_bitmask_masks_exactly_the_zero_bits(dtype, width, step):
    rng = np.random.default_rng(width)
    bitmask = rng.integers(-(2**31), 2**31, (4, 4), dtype=np.int32)
    bitmask[:, 1], bitmask[1] = 0, -1
    storage = rng.normal(size=(3, width * abs(step))).astype(dtype)
    expected = storage.copy()
    expected[:, ::step][~np.pad(bits(bitmask), ((0, 0), (0, 99)))[:3, :width]] = -np.inf
    apply_bitmask(storage[:, ::step], bitmask)
    assert np.array_equal(storage, expected)


def test_apply_bitmask_touches_only_the_given_rows():
    logits = np.zeros((3, 2), np.float32)
    apply_bitmask(logits, np.array([[0], [1], [2]], np.int32), rows=[2])
    apply_bitmask(logits[1], np.frombuffer(np.int32(1).tobytes(), np.int32))
    assert logits.tolist() == [[0, 0], [0, -np.inf], [-np.inf, 0]]


@pytest.mark.parametrize(
    ("logits", "error", "words"),
    [
        ([0.0], TypeError, "not list"),
        (np.zeros(3, np.int32), TypeError, "not int32"),
        (np.zeros(3, ">f4"), TypeError, "not >f4"),
        (np.frombuffer(bytes(8), np.float32), TypeError, "writable"),
        (np.zeros((2, 3), np.float32), mw.ArgumentError, "1 rows of the mask"),
        (np.zeros((1, 1, 3), np.float32), mw.ArgumentError, "dimensions"),
    ],
)
def test_bad_logits_are_refused(logits, error, words):
    with pytest.raises(error, match=words):
        apply_bitmask(logits, allocate_bitmask(BYTES))
