"""The decoding methods over a model written in Python, against enumeration."""

import math
import typing
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from typing import Any

import pytest
from maskwright import ArgumentError, BudgetError, Grammar, ModelError, Vocabulary
from maskwright.decode import DecodeOptions, Decoder, Method, Output, Query
from support import BYTES

END = 2
BIGRAMS = [[0.7, 0.1, 0.2], [0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]
LANGUAGE = ["ab", "b", "ba", "bb"]
GRAMMAR = Grammar.choice(LANGUAGE)


class Bigram:
    """Caches the tokens that it has read, and checks every cache that it gets back."""

    vocabulary = Vocabulary.from_bytes([b"a", b"b", b"<end>"], eos_token_ids=[END])

    def __init__(self) -> None:
        self.tokens_read = 0

    def forward(self, batch: Sequence[Query]) -> Iterable[list[float]]:
        for query in batch:
            assert (query.cache or [])[: query.cached] == query.tokens[: query.cached]
            assert query.cached <= len(query.tokens) - query.rows
            self.tokens_read += len(query.tokens) - query.cached
            query.cache = list(query.tokens)
            for token in query.tokens[-query.rows :]:
                yield [math.log(chance) for chance in BIGRAMS[token]]


class Constant:
    def __init__(self, row: list[float], vocabulary: Vocabulary = Bigram.vocabulary) -> None:
        self.row, self.vocabulary = row, vocabulary

    def forward(self, batch: Sequence[Query]) -> list[list[float]]:
        return [self.row for query in batch for _ in range(query.rows)]


def probability(text: str) -> float:
    tokens = [END, *map("ab".index, text), END]
    return math.prod(BIGRAMS[last][token] for last, token in pairwise(tokens))


def fits_conditional(outputs: Iterable[Output]) -> bool:
    counts = Counter(output.text for output in outputs)
    scale = counts.total() / sum(map(probability, LANGUAGE))
    expected = {text: scale * probability(text) for text in LANGUAGE}
    return all(abs(counts[text] - mean) < 4 * math.sqrt(mean) for text, mean in expected.items())


def test_exact_and_smc_sample_the_conditional_and_mask_does_not() -> None:
    def first_outputs(**options: Any) -> Iterable[Output]:
        return (Decoder(Bigram(), GRAMMAR, [END], seed=n, **options).sample() for n in range(600))

    assert fits_conditional(first_outputs(method="exact"))
    assert fits_conditional(first_outputs(method="smc", particles=200))
    assert not fits_conditional(first_outputs(method="mask"))


@pytest.mark.parametrize("method", typing.get_args(Method))
def test_each_method_streams_a_valid_output_that_its_seed_reproduces(method: Method) -> None:
    decoder = Decoder(Bigram(), GRAMMAR, [END], method=method, trace=True)
    pieces: list[str] = []
    output = decoder.sample(pieces.append)
    assert "".join(pieces) == output.text in LANGUAGE
    assert [step.token for step in output.trace] == output.tokens
    again = Decoder(Bigram(), GRAMMAR, [END], method=method, seed=decoder.seed)
    assert again.sample().tokens == output.tokens


def test_beams_come_best_first_and_run_out() -> None:
    decoder = Decoder(Bigram(), GRAMMAR, [END], method="beam")
    assert [output.text for output in decoder] == sorted(LANGUAGE, key=probability, reverse=True)
    with pytest.raises(ArgumentError, match="no more outputs"):
        decoder.sample()


def test_samples_share_the_cache_of_the_prompt() -> None:
    model = Bigram()
    outputs = list(islice(Decoder(model, GRAMMAR, [0] * 1000, seed=0), 20))
    assert model.tokens_read <= 1000 + sum(len(output.tokens) for output in outputs)


def test_drafts_come_from_the_draft_model_and_go_into_the_context() -> None:
    drafter = Bigram()
    decoder = Decoder(Bigram(), GRAMMAR, [END], method="speculative", draft_model=drafter)
    statistics = decoder.sample().statistics
    assert statistics.drafts_accepted == statistics.drafted != 0

    drafts: list[str] = []

    def context(draft: str) -> list[int]:
        drafts.append(draft)
        return [1]

    decoder = Decoder(Bigram(), GRAMMAR, [END], method="draft", draft_context=context, trace=True)
    output = decoder.sample()
    assert drafts == [output.draft]
    assert math.exp(output.trace[0].log_z) == pytest.approx(0.5)


def test_scores_keep_extreme_values() -> None:
    model = Constant([0.0, -2000.0, -math.inf])
    steps = Decoder(model, Grammar.regex("b+"), [END]).score([1, END])
    assert (steps[0].log_z, steps[0].favourite_masked) == (-2000.0, True)
    assert steps[1].log_probability == -math.inf


def test_a_streamed_piece_holds_whole_characters() -> None:
    model = Constant([0.0] * BYTES.size, BYTES)
    pieces: list[str] = []
    Decoder(model, Grammar.regex("éé"), [END], fast_forward=False).sample(pieces.append)
    assert pieces == ["é", "é"]


def test_what_python_code_raises_reaches_the_caller() -> None:
    def interrupt(_: object) -> Any:
        raise KeyboardInterrupt

    model = Bigram()
    decoder = Decoder(model, GRAMMAR, [END], method="exact")
    with pytest.raises(KeyboardInterrupt):
        decoder.sample(interrupt)
    assert decoder.sample().exact
    decoder = Decoder(model, GRAMMAR, [END])
    vars(model)["forward"] = interrupt
    with pytest.raises(KeyboardInterrupt):
        decoder.sample()


@pytest.mark.parametrize(
    ("row", "phrase"),
    [([0, math.nan, 0], "NaN"), ([-math.inf, -math.inf, 0], "no allowed"), ([0, 0], "2 logits")],
)
def test_unusable_logits_are_the_models_error(row: list[float], phrase: str) -> None:
    with pytest.raises(ModelError, match=phrase):
        Decoder(Constant(row), GRAMMAR, [END]).sample()


@pytest.mark.parametrize(
    ("change", "error", "phrase"),
    [
        ({"method": "best"}, ArgumentError, "the methods are"),
        ({"top_p": 2}, ArgumentError, "top-p"),
        ({"beams": -1}, ArgumentError, "beams"),
        ({"topk": 2}, TypeError, "topk"),
        ({"max_tokens": 1}, BudgetError, "2"),
        ({"prompt": "hello"}, TypeError, "token ids"),
        ({"prompt": [7]}, ArgumentError, "outside the vocabulary"),
        ({"model": object()}, TypeError, "TransformersModel"),
    ],
)
def test_bad_arguments_are_named(
    change: dict[str, Any], error: type[Exception], phrase: str
) -> None:
    arguments: dict[str, Any] = {"model": Bigram(), "grammar": GRAMMAR, "prompt": [END]}
    with pytest.raises(error, match=phrase):
        Decoder(**arguments | change)


@pytest.mark.parametrize(("name", "kind"), typing.get_type_hints(DecodeOptions).items())
def test_every_declared_option_is_read(name: str, kind: Any) -> None:
    options: dict[str, Any] = {name: 1 if kind is Method else "text"}
    with pytest.raises(TypeError) as raised:
        Decoder(Bigram(), GRAMMAR, [END], **options)
    assert "unknown decoding option" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({}, "aaa"),
        ({"logit_bias": {1: 2.0}}, "bbb"),
        ({"presence_penalty": 1.5}, "aba"),
        ({"frequency_penalty": 0.6}, "aab"),
        ({"repetition_penalty": 3.0}, "aba"),
    ],
)
def test_penalties_and_biases_move_the_greedy_choice(options: Any, text: str) -> None:
    model, grammar = Constant([2.0, 1.0, 0.0]), Grammar.regex("[ab]{3}")
    assert Decoder(model, grammar, [END], temperature=0, **options).sample().text == text
