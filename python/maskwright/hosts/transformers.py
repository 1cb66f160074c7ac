"""A logits processor for `transformers`."""

from typing import Any

import torch
import transformers

from .._bitmask import apply_bitmask
from .._native import Grammar, Matcher, Vocabulary
from .._pretrained import as_ids
from ..errors import ArgumentError
from ._processor import Processor

__all__ = ["LogitsProcessor", "load_vocabulary"]


def load_vocabulary(model: Any, tokenizer: Any) -> Vocabulary:
    """The tokenizer's vocabulary, as wide as the model's logits and with all of its end tokens."""
    config = model.config.get_text_config(decoder=True)
    sources = (model.config, config, model.generation_config)
    ends = [token for source in sources for token in as_ids(getattr(source, "eos_token_id", None))]
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends, size=config.vocab_size)


class LogitsProcessor(Processor, transformers.LogitsProcessor):  # type: ignore[misc]
    """Holds every row of `model.generate` to a grammar.

    Give `max_tokens` the value of `max_new_tokens`, and each output finishes within it. The
    processor can be used again, and by several threads at once. `in_place` saves a copy of
    the scores, but `output_logits` then returns masked ones.
    """

    _host_function = "GenerationMixin.generate"
    # That mode shows a processor each request's last token alone.
    supports_continuous_batching = False

    def __init__(
        self,
        vocabulary: Vocabulary,
        grammar: Grammar,
        *,
        max_tokens: int | None = None,
        record_mass: bool = False,
        in_place: bool = False,
    ) -> None:
        super().__init__(vocabulary, grammar, max_tokens=max_tokens)
        self._record_mass, self._in_place = record_mass, in_place

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        generation = self._generation()
        nodes = generation.fill(input_ids.long().numpy(force=True))
        total = scores.float().logsumexp(-1) if self._record_mass else None
        # `generate` returns the tensor that it passed in as the raw logits.
        masked = scores if self._in_place else scores.clone()
        apply_bitmask(masked, generation.bitmask)
        if total is not None:
            masses = masked.float().logsumexp(-1) - total
            for node, mass in zip(nodes, masses.tolist(), strict=True):
                node.log_mass = mass
        return masked

    def matcher(self, sequence: torch.Tensor) -> Matcher | None:
        """The matcher at the end of a row that the last `generate` call returned.

        It is `None` if the row left the grammar, which takes another processor that bans every
        allowed token, or more beams than the grammar has texts.
        """
        matcher = self._path(sequence.tolist())[-1].matcher
        return matcher and matcher.fork()

    def text(self, sequence: torch.Tensor) -> bytes:
        """The output in a row, as the grammar saw it: decoding may strip a leading space."""
        return self._spell(sequence.tolist()[self._latest.tree.prompt_length :])

    def log_masses(self, sequence: torch.Tensor) -> list[float]:
        """log Z_t for each generated token of a row: the model's mass on the allowed tokens."""
        masses = [node.log_mass for node in self._path(sequence.tolist())[:-1]]
        if None in masses:
            raise ArgumentError("no masses were recorded for this sequence; pass record_mass=True")
        return [mass for mass in masses if mass is not None]


class Completer:
    """What `maskwright.generate` keeps for one model. It holds no reference to the model."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        if tokenizer is None:
            tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
        self.tokenizer, self._vocabulary = tokenizer, load_vocabulary(model, tokenizer)

    def __call__(
        self, model: Any, messages: Any, grammar: Grammar, max_tokens: int, options: dict[str, Any]
    ) -> bytes:
        tokenizer, vocabulary = self.tokenizer, self._vocabulary
        if tokenizer.chat_template is None:
            text = "\n\n".join(message["content"] for message in messages)
            inputs = tokenizer(text, return_tensors="pt")
        else:
            inputs = tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
        processor = LogitsProcessor(vocabulary, grammar, max_tokens=max_tokens)
        processors = [*options.pop("logits_processor", ()), processor]
        sequences = model.generate(
            **inputs.to(model.device),
            max_new_tokens=max_tokens,
            eos_token_id=vocabulary.eos_token_ids,
            logits_processor=transformers.LogitsProcessorList(processors),
            **options,
        )
        return processor.text(getattr(sequences, "sequences", sequences)[0])
