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
from .errors import (
    ArgumentError,
    BudgetError,
    GrammarError,
    GrammarSyntaxError,
    GrammarWarning,
    InvalidGrammarError,
    LimitError,
    MaskwrightError,
    Mismatch,
    UnresolvedReferenceError,
    UnsatisfiableError,
    UnsupportedError,
    VocabularyError,
)

__all__ = [
    "ArgumentError",
    "BudgetError",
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
]
