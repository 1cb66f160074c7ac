"""The processor inside real `generate` calls."""

import datetime
import json
import math
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema_rs
import maskwright as mw
import pydantic
import pytest
import torch
import transformers
from maskwright import Grammar, Matcher
from maskwright.hosts.transformers import LogitsProcessor, load_vocabulary
from support import MODEL, allowed, run_examples

PATTERN = r"( [a-z]{2,5}=\d{1,2};){2,40}"
PROMPTS = ["Settings: ab=1; cd=2; ab=1; oops", "Hi"]
BUDGET = 14


@pytest.fixture(scope="module")
def model():
    return transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")


@pytest.fixture(scope="module")
def vocabulary(model, tokenizer):
    return load_vocabulary(model, tokenizer)


@pytest.fixture
def processor(vocabulary):
    return LogitsProcessor(vocabulary, Grammar.regex(PATTERN), max_tokens=BUDGET, record_mass=True)


@pytest.fixture
def run(model, tokenizer, processor):
    def run(prompts, processor=processor, **options):
        torch.manual_seed(0)
        inputs = tokenizer(prompts, padding=True, return_tensors="pt")
        rows = model.generate(
            **inputs, max_new_tokens=BUDGET, logits_processor=[processor], **options
        )
        outputs = rows[:, inputs.input_ids.shape[1] :]
        assert all(tokenizer.eos_token_id in output for output in outputs)
        return rows, tokenizer.batch_decode(outputs, skip_special_tokens=True)

    return run


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "temperature": 1.5, "num_return_sequences": 2},
        {"num_beams": 3, "num_return_sequences": 3},
        {"num_beams": 2, "do_sample": True},
    ],
    ids=str,
)
def test_every_row_of_a_padded_batch_matches(run, processor, options):
    rows, texts = run(PROMPTS, **options)
    for row, text in zip(rows, texts, strict=True):
        assert re.fullmatch(PATTERN, text) and processor.text(row).decode() == text
        assert processor.matcher(row).is_finished


def test_batches_and_drafts_do_not_change_the_greedy_output(run, processor, model):
    config = transformers.AutoConfig.from_pretrained(MODEL, num_hidden_layers=2)
    assistant = transformers.AutoModelForCausalLM.from_pretrained(
        MODEL, config=config, dtype="float32"
    )
    assistant.generation_config.assistant_confidence_threshold = 0
    (row,), texts = run(PROMPTS[:1])
    masses = processor.log_masses(row)
    for options in [{"assistant_model": assistant}, {"prompt_lookup_num_tokens": 6}]:
        assert run(PROMPTS[:1], **options)[1] == texts
        assert processor.log_masses(row) == pytest.approx(masses, abs=1e-3)
    assert run(PROMPTS)[1] == texts + run(PROMPTS[1:])[1]


def test_a_prompt_may_look_like_the_last_generation_going_on(run):
    _, (first,) = run(["Hi"])
    for prompt in [f"Hi{first}<|im_end|>", "Hi", "Hi,", "Hi, ab", "Hi, ab="]:
        assert re.fullmatch(PATTERN, run([prompt])[1][0])


def test_threads_share_a_processor(run):
    with ThreadPoolExecutor() as pool:
        shared = [texts for _, texts in pool.map(run, [[prompt] for prompt in PROMPTS])]
    assert shared == [run([prompt])[1] for prompt in PROMPTS]


def test_a_loop_of_ones_own_resets_the_processor(vocabulary, tokenizer):
    processor = LogitsProcessor(vocabulary, Grammar.regex("12"))

    def options(text):
        scores = processor(torch.tensor([tokenizer.encode(text)]), torch.zeros(1, vocabulary.size))
        return tokenizer.decode(scores[0].isfinite().nonzero().flatten())

    assert [options("Hi"), options("Hi1")] == ["1", "2"]
    with pytest.raises(mw.ArgumentError, match="reset"):
        options("Something else")
    processor.reset()
    assert options("Something else1") == "1"


def test_masses_are_those_of_the_raw_logits(model, tokenizer, vocabulary, processor):
    inputs = tokenizer("Hi", return_tensors="pt")
    result = model.generate(
        **inputs,
        max_new_tokens=BUDGET,
        logits_processor=[processor],
        output_logits=True,
        return_dict_in_generate=True,
    )
    matcher, expected = Matcher(vocabulary, Grammar.regex(PATTERN), max_tokens=BUDGET), []
    for logits, token in zip(result.logits, result.sequences[0, 1:], strict=True):
        assert logits.isfinite().all()
        expected.append(
            math.log(logits[0].double().softmax(-1)[allowed(vocabulary, matcher)].sum())
        )
        matcher.accept_token(token)
    assert processor.log_masses(result.sequences[0]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("in_place", [False, True])
def test_the_scores_are_edited_only_if_asked(vocabulary, in_place):
    processor = LogitsProcessor(vocabulary, Grammar.regex("1"), record_mass=True, in_place=in_place)
    scores = torch.zeros(1, vocabulary.size)
    (token,) = processor(torch.tensor([[9]]), scores)[0].isfinite().nonzero()
    assert scores.isfinite().sum() == (1 if in_place else vocabulary.size)
    masses = processor.log_masses(torch.tensor([9, token]))
    assert masses == pytest.approx([-math.log(vocabulary.size)])


def test_spare_beams_are_marked(run, vocabulary):
    processor = LogitsProcessor(vocabulary, Grammar.choice(["1", "2"]))
    rows, texts = run(["Hi"], processor, num_beams=4, num_return_sequences=4)
    assert sorted(texts[:2]) == ["1", "2"]
    for row, text in zip(rows, texts, strict=True):
        assert (processor.matcher(row) is not None) == (text in ("1", "2"))


def test_generate_raises_if_another_option_bans_the_grammar(model, tokenizer):
    with pytest.raises(mw.MaskwrightError, match="left the grammar at byte 0"):
        mw.generate(model, "Hi", Grammar.choice(["1"]), bad_words_ids=[tokenizer.encode("1")])


def test_generate_with_an_encoder_decoder_model():
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    choices = Grammar.choice([" Das Haus", " Der Hund"])
    assert mw.generate(model, "translate English to German: The dog", choices) == " Der Hund"


def test_generate_with_a_schema(model):
    schema = {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3, "uniqueItems": True}
    value = mw.generate(
        model, "Repeat: [1, 1, 1]", json.dumps(schema), max_tokens=12, accept_closed=True
    )
    assert jsonschema_rs.is_valid(schema, value)


@pytest.mark.parametrize("host_options", [{}, {"do_sample": False}], ids=["decoder", "host"])
def test_generate_raises_only_if_the_limit_overruled_the_model(model, tokenizer, host_options):
    def count(**options):
        options |= host_options
        prompt = "Repeat exactly: 1, 2, 3, 4, 5."
        return mw.generate(model, prompt, Grammar.regex(r"1(, [2-5]){1,4}\."), **options)

    whole = count()
    needed = len(tokenizer.encode(whole)) + 1
    assert whole == "1, 2, 3, 4, 5." and count(max_tokens=needed) == whole
    with pytest.raises(mw.ClosedEarlyError, match="accept_closed") as raised:
        count(max_tokens=needed - 1)
    assert raised.value.value == "1, 2, 3, 4." == count(max_tokens=needed - 1, accept_closed=True)
    with pytest.raises(mw.BudgetError):
        count(max_tokens=2)


def test_generate_drops_no_option(model):
    with pytest.warns(UserWarning, match="not enforced"):
        day = mw.generate(model, "Repeat: 1999-01-02", pydantic.PastDate, lenient=True)
    assert day < datetime.date.today()
    with pytest.raises(mw.LimitError):
        mw.generate(model, "Hi", bool, source_bytes=2)
    for options in [{"whitespace": "compact"}, {"num_return_sequences": 2}, {"max_length": 9}]:
        with pytest.raises(mw.ArgumentError, match=next(iter(options))):
            mw.generate(model, "Hi", Grammar.regex("1"), **options)
    with pytest.raises(ValueError, match="temprature"):
        mw.generate(model, "Hi", bool, temprature=1)
    with pytest.raises(mw.MaskwrightError, match="stopped before its end"):
        mw.generate(model, "Hi", Grammar.regex("1{2,9}"), max_time=1e-9)


def test_the_examples_in_the_docs():
    variables = run_examples("hosts/transformers.md")
    assert variables["answer"] == "Paris"
    assert variables["processor"].text(variables["rows"][1]) == b" 1969."


def test_the_readmes_extraction(capsys):
    run_examples("../README.md")
    assert "customer='Acme' total=120.5" in capsys.readouterr().out
