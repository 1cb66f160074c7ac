"""A prompt's messages, with the words that tell the model of a schema."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from .._native import instruction
from ..hosts._completer import Messages

NOT_LOADED = object()


@dataclass(frozen=True)
class Chat:
    messages: Messages
    """They are still without the instruction."""
    schema: tuple[str, dict[str, Any]] | None
    """The schema that the model is shown, and its options."""

    @staticmethod
    def of(prompt: str | Messages, schema: str | None, options: dict[str, Any]) -> Chat:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if not isinstance(messages, list | tuple) or not all(isinstance(m, dict) for m in messages):
            raise TypeError(f"a prompt is a string or a list of messages, not {prompt!r:.60}")
        return Chat(list(messages), None if schema is None else (schema, options))

    def user_text(self) -> str:
        """What quotes are spans of, unless a source is given."""
        contents = (message["content"] for message in self.messages if message["role"] == "user")
        return "\n\n".join(map(_text_of, contents))

    def is_plain(self) -> bool:
        return all(isinstance(message.get("content"), str) for message in self.messages)

    def instructed(self) -> Messages:
        if self.schema is None:
            return self.messages
        text, messages = instruction(*self.schema), self.messages
        if not messages or messages[0].get("role") not in ("system", "developer"):
            return [{"role": "system", "content": text}, *messages]
        return [_with_paragraph(messages[0], text), *messages[1:]]

    def with_remark(self, text: str) -> Chat:
        """The same chat, with a paragraph after its last message."""
        *earlier, last = self.messages
        return replace(self, messages=[*earlier, _with_paragraph(last, text)])


@dataclass
class Draft:
    """A text that follows the grammar, and what is known of how it was written."""

    text: str
    is_closed: bool
    value: Any = NOT_LOADED
    """What it loads as, if that has been tried. `None` is the value of `null`."""
    confidences: dict[str, float] = field(default_factory=dict)
    retries: int = 0
    notes: list[str] = field(default_factory=list)


def _text_of(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)


def _with_paragraph(message: dict[str, Any], text: str) -> dict[str, Any]:
    content = message["content"]
    if isinstance(content, str):
        return {**message, "content": f"{content}\n\n{text}"}
    return {**message, "content": [*content, {"type": "text", "text": text}]}
