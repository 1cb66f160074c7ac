"""A model that llama-server, Ollama or vLLM runs."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy
from numpy.typing import ArrayLike

from .._native import Connection, Vocabulary
from .._pretrained import chat_templates
from ._model import Query

_TOP_TOKENS = 64


class RemoteModel:
    """A `LanguageModel` behind a server, which threads may share.

    The server's key is read from `MASKWRIGHT_UPSTREAM_API_KEY`.
    """

    def __init__(self, url: str, tokenizer: str | PathLike[str] | None = None) -> None:
        """Asks the server what it is. One with several models needs `#name` after its URL.

        `tokenizer` is a model on the hub, a folder or a GGUF file. Ollama and vLLM need one, since
        they do not give their tokens and chat template.
        """
        files = None
        if tokenizer is not None:
            files = Vocabulary.from_pretrained(tokenizer), chat_templates(tokenizer, None)
        self._connection = Connection(url, files)
        self._native_model = self._connection.model()
        self.name = self._connection.name()
        self.vocabulary = self._connection.vocabulary()
        self.context_length = self._connection.context_length()

    def encode_chat(self, messages: list[dict[str, Any]]) -> list[int]:
        """The prompt that the model's chat template makes of OpenAI's `messages`."""
        return self._connection.encode_chat(messages)

    def encode_text(self, text: str) -> list[int]:
        """A text for the model to continue as it is."""
        return self._connection.encode_prompt(text)

    def forward(self, batch: Sequence[Query]) -> list[ArrayLike]:
        """Log-probabilities of the likeliest tokens, and -inf for the rest.

        A `Decoder` does not call this. It follows the server's stream, and asks for more tokens
        where they matter.
        """
        rows: list[ArrayLike] = []
        for query in batch:
            for end in range(len(query.tokens) - query.rows + 1, len(query.tokens) + 1):
                row = numpy.full(self.vocabulary.size, -numpy.inf, numpy.float32)
                for token, value in self._connection.top_tokens(query.tokens[:end], _TOP_TOKENS):
                    row[token] = value
                rows.append(row)
        return rows
