"""Reads a model's vocabulary and chat templates from a folder, the hub or a GGUF file."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _tokenizers
from ._native import Vocabulary, end_of_turn_tokens
from .errors import VocabularyError

_TOKENIZERS = ("tokenizer.json", "tekken.json", "tokenizer.model")
_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json")
_TEMPLATES = ("chat_template.jinja", "additional_chat_templates/tool_use.jinja")
# Where a model that also reads images kept its template, before there were files of Jinja.
_PROCESSOR_TEMPLATE = "chat_template.json"


def from_pretrained(
    name_or_path: str | os.PathLike[str],
    *,
    eos_token_ids: Iterable[int] = (),
    size: int | None = None,
    revision: str | None = None,
) -> Vocabulary:
    ends = list(eos_token_ids)
    folder = _locate(name_or_path, revision, [*_TOKENIZERS, *_SETTINGS])
    if folder.is_file():
        return _from_gguf(folder, ends, size)
    config, generation, settings = (_read_json(folder / name) for name in _SETTINGS)
    # A model that also reads images keeps its language model's settings apart.
    text_config = config.get("text_config") or {}
    for source in (config, text_config, generation):
        ends += as_ids(source.get("eos_token_id"))
    size = size or text_config.get("vocab_size") or config.get("vocab_size")

    as_json, as_tekken, as_sentencepiece = (folder / name for name in _TOKENIZERS)
    if as_json.is_file():
        added = _read_json(as_json).get("added_tokens") or ()
        name = settings.get("eos_token")
        name = name.get("content") if isinstance(name, dict) else name
        ends += [token["id"] for token in added if token.get("content") == name]
        return _tokenizers.from_json(as_json.read_text("utf-8-sig"), ends, size)
    if as_tekken.is_file():
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        tokenizer: Any = Tekkenizer.from_file(as_tekken)
    elif as_sentencepiece.is_file():
        from sentencepiece import SentencePieceProcessor

        try:
            tokenizer = SentencePieceProcessor(os.fspath(as_sentencepiece))
        except RuntimeError as error:
            raise VocabularyError(f"{as_sentencepiece} is not a SentencePiece model") from error
    else:
        raise VocabularyError(f"{name_or_path} has none of {', '.join(_TOKENIZERS)}")
    return _tokenizers.from_tokenizer(tokenizer, eos_token_ids=ends, size=size)


@dataclass
class ChatTemplates:
    """A model's `tokenizer_config.json`, and the templates that it keeps outside that."""

    config: dict[str, Any]
    default: str | None
    for_tools: str | None


def chat_templates(name_or_path: str | os.PathLike[str], revision: str | None) -> ChatTemplates:
    path = _locate(name_or_path, revision, [*_SETTINGS, *_TEMPLATES, _PROCESSOR_TEMPLATE])
    if path.is_file():
        setting = _gguf_settings(path)
        return ChatTemplates({}, setting("chat_template"), setting("chat_template.tool_use"))
    config = _read_json(path / _PROCESSOR_TEMPLATE) | _read_json(path / "tokenizer_config.json")
    # The rest is not needed, and may hold numbers that only Python reads, such as 10**30.
    config = {key: value for key, value in config.items() if key.endswith(("_template", "_token"))}
    default, for_tools = (_read_text(path / name) for name in _TEMPLATES)
    return ChatTemplates(config, default, for_tools)


def as_ids(setting: int | Iterable[int] | None) -> list[int]:
    """A model's `eos_token_id` is one id, several or none."""
    return [setting] if isinstance(setting, int) else list(setting or ())


def _locate(name_or_path: str | os.PathLike[str], revision: str | None, wanted: list[str]) -> Path:
    """A folder that has those of the `wanted` files that exist, or a GGUF file."""
    name = os.fspath(name_or_path)
    if Path(name).exists():
        return Path(name)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
    except (OSError, ValueError) as error:
        message = f"{name} is neither a local path nor a model that the hub serves: {error}"
        raise VocabularyError(message) from error


def _read_text(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig") if path.is_file() else None
    except ValueError as error:
        raise VocabularyError(f"{path} is not text in UTF-8: {error}") from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise VocabularyError(f"{path} is not JSON in UTF-8: {error}") from None
    if not isinstance(content, dict):
        raise VocabularyError(f"{path} is not a JSON object")
    return content


def _gguf_settings(path: Path) -> Callable[[str], Any]:
    """Looks up the file's settings for its tokenizer."""
    from gguf import GGUFReader

    try:
        fields = GGUFReader(path).fields
    except (ValueError, IndexError) as error:
        raise VocabularyError(f"{path} is neither a folder nor a GGUF file: {error}") from None

    def setting(name: str) -> Any:
        field = fields.get(f"tokenizer.{name}")
        return None if field is None else field.contents()

    return setting


def _from_gguf(path: Path, ends: list[int], size: int | None) -> Vocabulary:
    from gguf import TokenType
    from gguf.vocab import bytes_to_unicode

    setting = _gguf_settings(path)
    family, names = setting("ggml.model"), setting("ggml.tokens")
    if family not in ("gpt2", "llama", "t5", "gemma4") or names is None:
        raise VocabularyError(f"{path} has a {family!r} tokenizer, whose bytes cannot be read")
    types = setting("ggml.token_type") or [TokenType.NORMAL] * len(names)
    alphabet = {character: byte for byte, character in bytes_to_unicode().items()}

    def spell(name: str, kind: int) -> bytes:
        if kind == TokenType.NORMAL and family == "gpt2":
            # A name with a character outside the alphabet is plain text, as Command R's emoji are.
            is_spelt = all(character in alphabet for character in name)
            return bytes(map(alphabet.__getitem__, name)) if is_spelt else name.encode()
        if kind in (TokenType.NORMAL, TokenType.BYTE):
            return _tokenizers.piece_bytes(name, kind == TokenType.BYTE)
        return name.encode()

    for role in ("eos", "eot", "eom"):
        ends += as_ids(setting(f"ggml.{role}_token_id"))
    ends += end_of_turn_tokens(names)
    never_text = (TokenType.UNKNOWN, TokenType.CONTROL, TokenType.UNUSED)
    return Vocabulary.from_bytes(
        map(spell, names, types),
        eos_token_ids=ends,
        special_token_ids=[token for token, kind in enumerate(types) if kind in never_text],
        size=size,
    )
