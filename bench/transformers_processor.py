"""The cost of one call to a transformers logits processor, beside llguidance's and XGrammar's.

Each engine is shown the same token ids and logits, as `generate` would show them, with no model in
between. XGrammar's processor is its own. llguidance ships none, so its torch or NumPy helpers are
called in the shortest way. Both edit the logits in place; Maskwright copies them by default.
Times are CPU time, on one thread.

Needs torch, transformers, llguidance, xgrammar and llama-models.
"""

import json
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import llguidance.hf
import llguidance.numpy
import llguidance.torch
import maskwright
import torch
import transformers
import xgrammar
from maskwright.hosts.transformers import LogitsProcessor
from transformers.convert_slow_tokenizer import TikTokenConverter

PROMPT_TOKENS, ROUNDS = 500, 5
# Makes a processor for a batch of this many rows.
Maker = Callable[[int], Any]


def record(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


LINE = record(
    item={"type": "string"}, count={"type": "integer", "minimum": 1}, price={"type": "number"}
)
SCHEMA = json.dumps(
    record(
        customer={"type": "string"},
        due={"type": "string", "format": "date"},
        status={"enum": ["draft", "sent", "paid"]},
        lines={"type": "array", "items": LINE},
        note={"type": "string"},
    )
)
OUTPUT = json.dumps(
    {
        "customer": "Northern Lights Trading Company",
        "due": "2031-03-01",
        "status": "sent",
        "lines": [
            {"item": "Oak shelf, two metres", "count": 4, "price": 120.5},
            {"item": "Brass bracket", "count": 16, "price": 3.75},
        ],
        "note": "Deliver to the side entrance before noon, and ring twice if nobody answers.",
    }
)


def with_maskwright(tokenizer: Any, in_place: bool = False) -> Maker:
    vocabulary = maskwright.Vocabulary.from_tokenizer(tokenizer)
    grammar = maskwright.Grammar.json_schema(SCHEMA)
    return lambda rows: LogitsProcessor(vocabulary, grammar, in_place=in_place)


def with_xgrammar(tokenizer: Any) -> Maker:
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=len(tokenizer))
    grammar = xgrammar.GrammarCompiler(info).compile_json_schema(SCHEMA)
    return lambda rows: xgrammar.contrib.hf.LogitsProcessor(grammar)


def with_llguidance(tokenizer: Any, in_numpy: bool = False) -> Maker:
    helpers: Any = llguidance.numpy if in_numpy else llguidance.torch
    grammar = llguidance.LLMatcher.grammar_from_json_schema(SCHEMA)
    start = llguidance.LLMatcher(llguidance.hf.from_tokenizer(tokenizer), grammar)

    def make(rows: int) -> Any:
        matchers = [start.deep_copy() for _ in range(rows)]
        bitmask = helpers.allocate_token_bitmask(rows, len(tokenizer))

        def process(ids: Any, scores: Any) -> Any:
            for row, (matcher, token) in enumerate(zip(matchers, ids[:, -1].tolist(), strict=True)):
                if ids.shape[1] > PROMPT_TOKENS:
                    matcher.consume_token(token)
                helpers.fill_next_token_bitmask(matcher, bitmask, row)
            helpers.apply_token_bitmask_inplace(scores.numpy() if in_numpy else scores, bitmask)
            return scores

        return process

    return make


def microseconds_per_call(processor: Any, ids: Any, width: int) -> float:
    logits, total = torch.randn(len(ids), width), 0
    for length in range(PROMPT_TOKENS, ids.shape[1]):
        seen, scores = ids[:, :length].clone(), logits.clone()
        began = time.process_time_ns()
        scores = processor(seen, scores)
        total += time.process_time_ns() - began
        assert scores[:, ids[0, length]].isfinite().all() and scores.min() == -torch.inf
    return float(total / 1000 / (ids.shape[1] - PROMPT_TOKENS))


def llama_3() -> Any:
    ranks = str(files("llama_models") / "llama3/tokenizer.model")
    backend = TikTokenConverter(ranks, extra_special_tokens=["<|end|>"]).converted()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|end|>")


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    tokenizer = llama_3()
    engines: dict[str, Callable[[Any], Maker]] = {
        "maskwright": with_maskwright,
        "llguidance": with_llguidance,
        "xgrammar": with_xgrammar,
    }
    makers = {name: prepare(tokenizer) for name, prepare in engines.items()}
    makers["maskwright, in place"] = with_maskwright(tokenizer, in_place=True)
    makers["llguidance, NumPy"] = with_llguidance(tokenizer, in_numpy=True)
    output = torch.tensor([*tokenizer.encode(OUTPUT), tokenizer.eos_token_id])
    print(", ".join(f"{name} {version(name)}" for name in [*engines, "torch"]))
    print(f"{len(tokenizer)} logits, {len(output)} calls a round, median of {ROUNDS} rounds")
    for rows in (1, 8):
        ids = torch.cat([torch.randint(1000, (rows, PROMPT_TOKENS)), output.expand(rows, -1)], 1)
        times: dict[str, list[float]] = {name: [] for name in makers}
        for _ in range(ROUNDS):
            for name, make in makers.items():
                times[name].append(microseconds_per_call(make(rows), ids, len(tokenizer)))
        ours = statistics.median(times["maskwright"])
        for name, rounds in times.items():
            median = statistics.median(rounds)
            print(
                f"batch {rows}  {name:<20} {median:7.0f} µs a call  {median / ours:5.1f} times ours"
            )


if __name__ == "__main__":
    main()
