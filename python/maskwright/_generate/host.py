"""Writes an answer with the host's own decoding loop, under a logits processor."""

from typing import Any

from .._native import Grammar, Matcher
from ..errors import MaskwrightError
from .chat import Chat, Draft
from .models import Runner


def write(
    runner: Runner, chat: Chat, grammar: Grammar, max_tokens: int, options: dict[str, Any]
) -> Draft:
    """The host draws the tokens, so a mask within the limit would hide what the model wanted.

    The model therefore writes with no such mask first. Only if it is cut off does it write again:
    the same tokens for as long as an ending still fits, and then an ending.
    """
    completer, model, messages = runner.completer, runner.model, chat.instructed()
    assert completer is not None
    vocabulary = completer.vocabulary
    Matcher(vocabulary, grammar, max_tokens=max_tokens)  # Refuses a limit that nothing fits in.
    completion = completer.complete(model, messages, grammar, max_tokens, options)
    is_closed = completion.cut_off_after is not None
    if completion.cut_off_after is not None:
        budget = min(completion.cut_off_after, max_tokens)
        kept = Matcher(vocabulary, grammar, max_tokens=budget).validate_tokens(completion.tokens)
        opening = completion.tokens[:kept]
        completion = completer.complete(model, messages, grammar, budget, options, opening)
    if mismatch := grammar.check(completion.text):
        raise MaskwrightError(
            f"the output left the grammar at byte {mismatch.offset}, where {mismatch.expected} was "
            f"expected: {completion.text!r}; help: remove the options that ban tokens or stop early"
        )
    return Draft(completion.text.decode(), is_closed)
