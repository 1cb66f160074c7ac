"""Decodes a language model under a grammar, from fast masking to exact conditional sampling.

`maskwright.decode.transformers` adapts a model from `transformers`, and `RemoteModel` one behind a
server. Any other model needs only the two members of `LanguageModel`.
"""

from ._decoder import DecodeOptions, Decoder, Method
from ._model import LanguageModel, Query
from ._output import Field, Output, Statistics, Step
from ._remote import RemoteModel

__all__ = [
    "DecodeOptions",
    "Decoder",
    "Field",
    "LanguageModel",
    "Method",
    "Output",
    "Query",
    "RemoteModel",
    "Statistics",
    "Step",
]
