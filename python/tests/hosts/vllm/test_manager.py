"""vLLM's own validation and structured-output manager, with the plugin but no model."""

import abc

import pytest
from maskwright.hosts import vllm as plugin
from support import MODEL, bits
from vllm.config import (
    DeviceConfig,
    ModelConfig,
    SpeculativeConfig,
    StructuredOutputsConfig,
    VllmConfig,
)
from vllm.exceptions import VLLMValidationError
from vllm.plugins import load_general_plugins
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

END, ONE, TWO, THREE = 2, 33, 34, 35
BUDGET = {"maskwright_accept_closed": 1}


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


def submit(manager, stop_token_ids=None, prompt_length=1, max_tokens=99, extra=None, **output):
    params = SamplingParams(
        structured_outputs=StructuredOutputsParams(**output),
        stop_token_ids=stop_token_ids,
        max_tokens=max_tokens,
        extra_args=extra,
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


def test_there_is_no_budget_unless_it_is_asked_for(manager):
    request = submit(manager, max_tokens=1, regex="11+")
    assert masks(manager, request, [ONE, ONE]) == [[ONE], [ONE], [END, ONE]]


@pytest.mark.parametrize("extra", [None, BUDGET])
def test_a_label_may_take_all_of_max_tokens(manager, extra):
    request = submit(manager, max_tokens=1, extra=extra, choice=["1", "2"])
    assert masks(manager, request) == [[ONE, TWO]]
    request = submit(manager, max_tokens=2, extra=extra, choice=["1", "23"])
    assert masks(manager, request, [TWO]) == [[ONE, TWO], [THREE]]


def test_the_context_length_is_a_budget_too(manager):
    request = submit(manager, prompt_length=14, extra=BUDGET, regex="1+")
    assert masks(manager, request, [ONE, ONE]) == [[ONE], [END, ONE], [END]]


def test_a_budget_counts_the_reasoning(manager):
    config = VllmConfig(
        model_config=ModelConfig(MODEL, max_model_len=16),
        device_config=DeviceConfig("cpu"),
        structured_outputs_config=StructuredOutputsConfig(reasoning_parser="deepseek_r1"),
    )
    reasoning = StructuredOutputManager(config)

    class Parser(reasoning.reasoner_cls):
        # This model has no tokens for thinking, so two others stand in.
        start_token, end_token = "<filename>", "<reponame>"

    reasoning.reasoner_cls = Parser
    request = submit(reasoning, max_tokens=6, extra=BUDGET, regex="1+2")

    def write(*tokens):
        for token in tokens:
            masks(reasoning, request)
            request.append_output_token_ids(token)
            assert reasoning.accept_tokens(request, [token])

    write(THREE, THREE, manager.tokenizer.convert_tokens_to_ids(Parser.end_token), ONE)
    assert masks(reasoning, request) == [[ONE, TWO]]
    write(ONE)
    assert masks(reasoning, request) == [[TWO]]
    reasoning.clear_backend()


def test_a_request_sets_options_and_the_operator_limits(manager, monkeypatch):
    request = submit(manager, json={"const": [1]}, extra={"maskwright_whitespace": "compact"})
    bracket = manager.tokenizer.convert_tokens_to_ids("[")
    assert masks(manager, request, [bracket])[1] == [ONE]
    with pytest.raises(VLLMValidationError, match="only the operator"):
        submit(manager, regex="1", extra={"maskwright_step_work": 10**9})
    with pytest.raises(VLLMValidationError, match="key_order"):
        submit(manager, regex="1", extra={"maskwright_key_ordre": "any"})
    monkeypatch.setenv("MASKWRIGHT_OPTIONS", "source_bytes=2 cache_bytes=1000")
    monkeypatch.setattr(plugin, "_validators", {})
    with pytest.raises(VLLMValidationError, match="source_bytes"):
        submit(manager, choice=["123"])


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


def test_a_release_is_refused_only_if_its_shape_differs():
    class Params:
        def _validate_structured_outputs(
            self, model_config, structured_outputs_config, tokenizer
        ): ...

    class Manager:
        def _create_grammar(self, request): ...

    class LaterManager:
        def _create_grammar(self, request, priority): ...

    class LaterGrammar(StructuredOutputGrammar):
        @abc.abstractmethod
        def jump_forward(self): ...

    assert plugin._differences(Params, Manager, StructuredOutputGrammar) == []
    assert plugin._differences(Manager, LaterManager, LaterGrammar) == [
        "Manager._validate_structured_outputs is gone",
        "LaterManager._create_grammar(request, priority) is new to it",
        "LaterGrammar.jump_forward() is new to it",
    ]
