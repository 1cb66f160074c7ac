"""Decodes a language model under a grammar, from fast masking to exact conditional sampling.

`maskwright.decode.transformers` adapts a model from `transformers`. Any other model needs only
the two members of `LanguageModel`.
"""

from ._decoder import DecodeOptions, Decoder, Method
from ._model import LanguageModel, Query
from ._output import Output, Statistics, Step

__all__ = [
    "DecodeOptions",
    "Decoder",
    "LanguageModel",
    "Method",
    "Output",
    "Query",
    "Statistics",
    "Step",
]
