"""The decoding methods over `transformers`: forking and cutting caches changes no logit."""

import json
import typing
from collections.abc import Sequence
from typing import Any

import numpy
import pytest
import torch
import transformers
from maskwright import Grammar, Vocabulary
from maskwright.decode import Decoder, Method, Query
from maskwright.decode.transformers import TransformersModel
from support import run_examples

VOCABULARY = Vocabulary.from_bytes(
    [bytes([byte]) for byte in b"abcdefg,"] + [b"$"], eos_token_ids=[8]
)
SMALL: dict[str, Any] = {"vocab_size": 9, "hidden_size": 32, "num_hidden_layers": 2}
ATTENTION = SMALL | {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 32}
CONFIGS = {
    "llama": ATTENTION,
    "mistral": ATTENTION | {"sliding_window": 3},
    "gemma2": ATTENTION | {"sliding_window": 3, "head_dim": 8},
    "gpt2": SMALL | {"num_attention_heads": 4},
    "mamba": SMALL,
}


class Checked(TransformersModel):
    """Compares every row with a pass over its whole sequence, without a cache or a batch."""

    reused_tokens = 0

    def forward(self, batch: Sequence[Query]) -> list[Any]:
        self.reused_tokens += sum(query.cached for query in batch)
        rows = super().forward(batch)
        with torch.no_grad():
            expected = [
                self._model(torch.tensor([query.tokens]), use_cache=False).logits[0, -query.rows :]
                for query in batch
            ]
        numpy.testing.assert_allclose(numpy.array(rows), torch.cat(expected), atol=1e-3)
        return rows


def random_model(family: str, seed: int) -> Checked:
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(family, initializer_range=0.2, **CONFIGS[family])
    model = transformers.AutoModelForCausalLM.from_config(config)
    return Checked(model.eval(), VOCABULARY)


@pytest.mark.parametrize("family", CONFIGS)
def test_every_method_sees_the_models_own_logits(family: str) -> None:
    model, grammar = random_model(family, 0), Grammar.regex("([a-d]{2}efg,){2}")
    for method in typing.get_args(Method):
        decoder = Decoder(
            model,
            grammar,
            [0, 1, 2, 3, 4],
            method=method,
            seed=1,
            max_tokens=16,
            max_attempts=3,
            draft_model=random_model(family, 1) if method == "speculative" else None,
            trace=True,
        )
        assert grammar.check(decoder.sample().text) is None
    assert (model.reused_tokens > 0) == (family != "mamba")


def test_a_real_model_fills_in_a_schema() -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    model = TransformersModel(transformers.AutoModelForCausalLM.from_pretrained(name), tokenizer)
    chat = [{"role": "user", "content": "Name the capital of France, as JSON."}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    schema = {
        "type": "object",
        "properties": {"capital": {"enum": ["Lyon", "Paris"]}},
        "required": ["capital"],
        "additionalProperties": False,
    }
    output = Decoder(model, Grammar.json_schema(schema), prompt, temperature=0).sample()
    assert json.loads(output.text) == {"capital": "Paris"}


def test_the_examples_in_the_docs() -> None:
    variables = run_examples("decoding.md")
    assert (variables["output"].text, variables["output"].exact) == ("Paris", True)
    assert variables["ranked"] == ["b", "bb", "ab", "ba"]
