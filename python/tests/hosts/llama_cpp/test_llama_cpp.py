"""Real llama.cpp, from Python and from C. `scripts/test-hosts` sets `GGUF` and `LLAMA`."""

import json
import os
import re
import subprocess

import llama_cpp
import maskwright as mw
import pytest
from maskwright import Grammar, Vocabulary
from maskwright.hosts.llama_cpp import LogitsProcessor
from support import MODEL, ROOT, code_blocks, run_examples

GGUF = os.environ["GGUF"]


@pytest.fixture(scope="module")
def model():
    return llama_cpp.Llama(GGUF, n_threads=1, n_threads_batch=1, verbose=False)


def test_the_model_its_file_and_its_source_have_the_same_tokens(model):
    def tokens(vocabulary):
        return [
            (vocabulary.token_bytes(id), vocabulary.is_special(id)) for id in range(vocabulary.size)
        ]

    expected = tokens(Vocabulary.from_pretrained(MODEL))
    assert tokens(Vocabulary.from_tokenizer(model)) == expected
    assert tokens(Vocabulary.from_pretrained(GGUF)) == expected


def test_one_processor_serves_several_sampled_completions(model):
    pattern = r"( [a-zé]{2,5}=\d;){2,40}"
    processor = LogitsProcessor(
        Vocabulary.from_tokenizer(model), Grammar.regex(pattern), max_tokens=16
    )
    for seed, prompt in enumerate(["Settings", "Settings:", "Settings:", "Something else"]):
        reply = model(
            prompt, max_tokens=16, temperature=1.5, seed=seed, logits_processor=[processor]
        )
        (choice,) = reply["choices"]
        assert re.fullmatch(pattern, choice["text"]) and choice["finish_reason"] == "stop"


@pytest.mark.parametrize("options", [{}, {"typical_p": 1.0}], ids=["decoder", "host"])
def test_generate_applies_a_bias_that_would_make_the_host_drop_the_processor(model, options):
    (seven,) = model.tokenize(b"7", add_bos=False)
    biases = {seven: 100.0}
    assert mw.generate(model, "Hi", Grammar.regex(r"\d"), logit_bias=biases, **options) == "7"


def test_generate_takes_methods_and_batches(model):
    cities = Grammar.choice(["Paris", "The Hague", "Rome"])
    prompts = [f"What is the capital of {country}?" for country in ("France", "Italy")]
    assert mw.generate(model, prompts, cities) == ["Paris", "Rome"]
    assert mw.generate(model, prompts[0], cities, method="mask") == "The Hague"


@pytest.mark.parametrize("host_options", [{}, {"typical_p": 1.0}], ids=["decoder", "host"])
def test_generate_raises_only_if_the_limit_overruled_the_model(model, host_options):
    def count(**options):
        options |= host_options
        grammar = Grammar.regex(r"1(, [2-5]){1,4}\.")
        return mw.generate(
            model, "Repeat exactly: 1, 2, 3, 4, 5.", grammar, temperature=0, **options
        )

    whole = count()
    needed = len(model.tokenize(whole.encode(), add_bos=False)) + 1
    assert whole == "1, 2, 3, 4, 5." and count(max_tokens=needed) == whole
    with pytest.raises(mw.ClosedEarlyError) as raised:
        count(max_tokens=needed - 1)
    assert raised.value.value == "1, 2, 3, 4." == count(max_tokens=needed - 1, accept_closed=True)


def test_the_python_example_in_the_docs():
    variables = run_examples("hosts/llama-cpp.md", **{"model.gguf": GGUF})
    assert isinstance(variables["review"], variables["Review"])
    assert re.fullmatch(r" \d{4}\.", variables["reply"]["choices"][0]["text"])


def test_the_c_example_in_the_docs():
    (script,) = code_blocks("hosts/llama-cpp.md", "sh")
    # `scripts/test-c` has built the library already, in the quicker profile.
    script = script.partition("\n")[2].replace("target/release", "target/debug")
    script = script.replace("model.gguf", '"$GGUF"')
    assert json.loads(subprocess.check_output(["sh", "-ec", script], cwd=ROOT)) == {
        "capital": "Paris"
    }
