"""vLLM's own validation and structured-output manager, with the plugin but no model."""

import pytest
import vllm
from maskwright.hosts.vllm import install
from support import MODEL, bits
from vllm.config import DeviceConfig, ModelConfig, SpeculativeConfig, VllmConfig
from vllm.exceptions import VLLMValidationError
from vllm.plugins import load_general_plugins
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

END, ONE, TWO, THREE = 2, 33, 34, 35


@pytest.fixture(scope="module")
def manager():
    load_general_plugins()
    config = VllmConfig(
        model_config=ModelConfig(MODEL, max_model_len=16), device_config=DeviceConfig("cpu")
    )
    config.speculative_config = SpeculativeConfig(method="ngram", num_speculative_tokens=3)
    manager = StructuredOutputManager(config)
    yield manager
    manager.clear_backend()


def submit(manager, stop_token_ids=None, prompt_length=1, **output):
    params = SamplingParams(
        structured_outputs=StructuredOutputsParams(**output),
        stop_token_ids=stop_token_ids,
        max_tokens=99,
    )
    config = manager.vllm_config
    params.verify(config.model_config, None, config.structured_outputs_config, manager.tokenizer)
    params.update_from_generation_config({}, END)
    request = Request("id", [ONE] * prompt_length, params, None)
    manager.grammar_init(request)
    request.structured_output_request._grammar.result()
    return request


def masks(manager, request, draft=()):
    bitmask = manager.grammar_bitmask({"id": request}, ["id"], {"id": list(draft)})
    return [row.nonzero()[0].tolist() for row in bits(bitmask)[: len(draft) + 1]]


def test_a_draft_is_masked_at_each_place_and_rolled_back(manager):
    request = submit(manager, regex="12?")
    assert masks(manager, request, [ONE, TWO, END])[:3] == [[ONE], [END, TWO], [END]]
    assert masks(manager, request, [ONE, THREE])[:2] == [[ONE], [END, TWO]]
    grammar = request.structured_output_request.grammar
    assert grammar.validate_tokens([ONE, END, END]) == [ONE, END]
    assert grammar.validate_tokens([ONE, -1]) == [ONE]
    assert not manager.accept_tokens(request, [ONE, THREE])
    assert masks(manager, request) == [[ONE]]
    assert manager.accept_tokens(request, [ONE, END, THREE]) and grammar.is_terminated()


def test_stop_tokens_belong_to_one_request(manager):
    stopping, plain = submit(manager, [THREE], regex="[123]"), submit(manager, regex="[123]")
    assert (masks(manager, stopping), masks(manager, plain)) == ([[ONE, TWO]], [[ONE, TWO, THREE]])
    assert masks(manager, stopping, [ONE])[1] == [END, THREE]


def test_the_context_length_is_a_budget_too(manager):
    request = submit(manager, prompt_length=13, regex="1+")
    assert masks(manager, request, [ONE, ONE]) == [[ONE], [END, ONE], [END]]


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ({"json": "{"}, "byte 1"),
        ({"json": {"type": "object"}, "whitespace_pattern": " ?"}, "whitespace_pattern"),
        ({"json_object": False}, "json_object"),
        ({"regex": "\ud800"}, "surrogate"),
        ({"choice": []}, "nothing to choose"),
        ({"grammar": "root ::= missing"}, "missing"),
        ({"structural_tag": "[]"}, None),
    ],
)
def test_a_bad_request_fails_validation(manager, output, words):
    with pytest.raises(VLLMValidationError, match=words):
        submit(manager, **output)


def test_an_untested_release_is_refused(monkeypatch):
    monkeypatch.setattr(vllm, "__version__", "0.99.0")
    with pytest.raises(RuntimeError, match=r"not 0\.99\.0"):
        install()
