"""Token masks that hold a language model to a JSON Schema, regex or grammar."""

from ._bitmask import allocate_bitmask, apply_bitmask
from ._generate import generate
from ._native import (
    Grammar,
    Limits,
    Matcher,
    Thinking,
    ToolFormat,
    Vocabulary,
    __version__,
    fill_bitmasks,
    fill_draft_bitmasks,
)
from ._schemas import json_schema
from .errors import (
    ArgumentError,
    BudgetError,
    ClosedEarlyError,
    GrammarError,
    GrammarSyntaxError,
    GrammarWarning,
    InvalidGrammarError,
    LimitError,
    MaskwrightError,
    Mismatch,
    ModelError,
    UnresolvedReferenceError,
    UnsatisfiableError,
    UnsupportedError,
    VocabularyError,
)

__all__ = [
    "ArgumentError",
    "BudgetError",
    "ClosedEarlyError",
    "Grammar",
    "GrammarError",
    "GrammarSyntaxError",
    "GrammarWarning",
    "InvalidGrammarError",
    "LimitError",
    "Limits",
    "MaskwrightError",
    "Matcher",
    "Mismatch",
    "ModelError",
    "Thinking",
    "ToolFormat",
    "UnresolvedReferenceError",
    "UnsatisfiableError",
    "UnsupportedError",
    "Vocabulary",
    "VocabularyError",
    "__version__",
    "allocate_bitmask",
    "apply_bitmask",
    "fill_bitmasks",
    "fill_draft_bitmasks",
    "generate",
    "json_schema",
]
