"""Every token of real vocabularies, against each tokenizer's own decoding."""

import json
import shutil
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import gguf
import pytest
import sentencepiece
import tokenizers
from huggingface_hub import hf_hub_download
from llama_models.llama3.tokenizer import Tokenizer as Llama3Tokenizer
from maskwright import Grammar, Matcher, Vocabulary, VocabularyError
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from support import MODEL

SENTENCEPIECE = Path(
    str(files("mistral_common") / "data/mistral_instruct_tokenizer_240323.model.v3")
)
TEKKEN = SENTENCEPIECE.with_name("tekken_240911.json")
# Rare characters are split into tokens that are not UTF-8 on their own.
TEXT = "Prix:  12 €\n\t𐍈 ☃ 你好 naïve"


def text_tokens(vocabulary):
    return {
        token: vocabulary.token_bytes(token)
        for token in range(vocabulary.size)
        if vocabulary.token_bytes(token) and not vocabulary.is_special(token)
    }


def check(vocabulary, encode, decode, *, special, text=TEXT):
    """Each token follows a word, since some decoders strip a space from the start of a text."""
    word, tokens = encode("a"), text_tokens(vocabulary)
    start = len(decode(word))
    for token, spelling in tokens.items():
        assert decode([*word, token])[start:] == spelling.decode(errors="replace"), token
    assert {token for token in range(vocabulary.size) if vocabulary.is_special(token)} == special
    assert b"".join(tokens[token] for token in encode(text)).decode().removeprefix(" ") == text


@pytest.mark.parametrize(
    ("name", "size", "end", "text"),
    [
        ("openai-community/gpt2", 50257, 50256, TEXT),
        (MODEL, 49152, 2, TEXT),
        ("google-t5/t5-small", 32128, 1, "Prix: 12 €"),
    ],
)
def test_hub_models(name, size, end, text):
    vocabulary = Vocabulary.from_pretrained(name)
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    compiled = tokenizer.compile()
    added = compiled.added_tokens
    check(
        vocabulary,
        lambda text: compiled.encode(text, add_special_tokens=False).ids,
        compiled.decode,
        special={token for token in added if added[token].special},
        text=text,
    )
    assert (vocabulary.size, vocabulary.eos_token_ids) == (size, [end])
    assert text_tokens(Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[end])) == text_tokens(
        vocabulary
    )


def test_tiktoken():
    encoding = Llama3Tokenizer.get_instance().model
    vocabulary = Vocabulary.from_tokenizer(encoding, eos_token_ids=[128009])
    check(vocabulary, encoding.encode, encoding.decode, special=set(range(128000, 128256)))


@pytest.mark.parametrize("path", [TEKKEN, SENTENCEPIECE])
def test_mistral_common(path):
    wrapper = MistralTokenizer.from_file(path)
    vocabulary, tokenizer = Vocabulary.from_tokenizer(wrapper), wrapper.instruct_tokenizer.tokenizer
    special = {tokenizer.unk_id, *tokenizer.special_ids}
    check(
        vocabulary,
        lambda text: tokenizer.encode(text, False, False),
        tokenizer.decode,
        special=special,
    )
    assert vocabulary.eos_token_ids == [2]


def test_forced_tokens_are_the_tokenizers_own():
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    text = "Unconstitutionality of thermonuclear whatchamacallits"
    expected = tokenizer.compile().encode(text).ids
    tokenizer.truncation = tokenizers.Truncation(max_length=2)
    vocabulary = Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[2])
    assert Matcher(vocabulary, Grammar.choice([text])).forced_tokens() == expected


def write_gguf(path, family, tokens, types):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(family)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_eos_token_id(2)
    writer.add_eot_token_id(1)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def test_sentencepiece_as_an_object_a_folder_and_a_gguf_file(tmp_path):
    expected = text_tokens(
        Vocabulary.from_tokenizer(sentencepiece.SentencePieceProcessor(str(SENTENCEPIECE)))
    )
    shutil.copy(SENTENCEPIECE, tmp_path / "tokenizer.model")
    assert text_tokens(Vocabulary.from_pretrained(tmp_path)) == expected
    tokens, _, types = zip(*gguf.SentencePieceVocab(tmp_path).all_tokens(), strict=True)
    vocabulary = Vocabulary.from_pretrained(write_gguf(tmp_path / "a.gguf", "llama", tokens, types))
    assert (text_tokens(vocabulary), vocabulary.eos_token_ids) == (expected, [1, 2])


def test_a_byte_level_gguf_file(tmp_path):
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokens = list(map(tokenizer.compile().id_to_token, range(3000)))
    types = [gguf.TokenType.CONTROL] * 17 + [gguf.TokenType.NORMAL] * 2983
    vocabulary = Vocabulary.from_pretrained(write_gguf(tmp_path / "a.gguf", "gpt2", tokens, types))
    expected = text_tokens(Vocabulary.from_pretrained(MODEL))
    assert text_tokens(vocabulary) == {token: expected[token] for token in range(17, 3000)}


@pytest.fixture
def folder(tmp_path):
    names = ["<a>", "<b>", "<c>", "<d>", "<image>"]
    added = [{"id": id, "content": name, "special": True} for id, name in enumerate(names, 1)]
    files = {
        "tokenizer": {
            "model": {"vocab": {"x": 0}},
            "decoder": {"type": "ByteLevel"},
            "added_tokens": added,
        },
        "config": {"text_config": {"vocab_size": 5, "eos_token_id": 1}},
        "generation_config": {"eos_token_id": [2]},
        "tokenizer_config": {"eos_token": {"content": "<c>"}},
    }
    for name, content in files.items():
        text = json.dumps(content, indent=1)
        (tmp_path / f"{name}.json").write_text(text, "utf-8-sig", newline="\r\n")
    return tmp_path


def test_end_tokens_are_the_union_over_the_files(folder):
    vocabulary = Vocabulary.from_pretrained(folder, eos_token_ids=[4])
    assert (vocabulary.size, vocabulary.eos_token_ids) == (5, [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("config.json", "{", "config.json is not JSON"),
        ("tokenizer.json", "[]", "not a JSON object"),
        ("tokenizer.json", '{"model": {"type": "WordPiece"}}', "WordPiece"),
        ("generation_config.json", '{"eos_token_id": 9}', "end token 9"),
    ],
)
def test_a_bad_file_is_named(folder, name, content, words):
    (folder / name).write_text(content)
    with pytest.raises(VocabularyError, match=words):
        Vocabulary.from_pretrained(folder)


def test_what_is_not_a_model_is_refused(folder):
    (folder / "empty").mkdir()
    for path, words in [("empty", "has none of"), ("config.json", "GGUF"), ("absent", "neither")]:
        with pytest.raises(VocabularyError, match=words):
            Vocabulary.from_pretrained(folder / path)
    with pytest.raises(TypeError, match="from_bytes"):
        Vocabulary.from_tokenizer(MODEL)


def added(content, special):
    return SimpleNamespace(content=content, special=special)


def test_a_tiktoken_encoding_inside_a_wrapper_with_markers_of_its_own():
    encoding = Llama3Tokenizer.get_instance().model
    markers = {128256: added("<|turn|>", True), 128257: added("<b>", False), 128258: added("x", 1)}
    wrapper = SimpleNamespace(model=encoding, eos_token_id=128256, added_tokens_decoder=markers)
    vocabulary = Vocabulary.from_tokenizer(wrapper, size=128258)
    assert text_tokens(vocabulary) == text_tokens(
        Vocabulary.from_tokenizer(encoding, eos_token_ids=[128009])
    ) | {128257: b"<b>"}
    assert (vocabulary.eos_token_ids, vocabulary.token_bytes(128256)) == ([128256], b"<|turn|>")


@pytest.mark.parametrize(("attribute", "shift"), [("sp_model", 0), ("sp", 3)])
def test_a_slow_sentencepiece_tokenizer_keeps_its_own_ids(attribute, shift):
    model = sentencepiece.SentencePieceProcessor(str(SENTENCEPIECE))
    count = model.GetPieceSize()
    ids = {model.IdToPiece(token): token + shift for token in range(count)}
    ids |= {f"<lang{token}>": token for token in range(shift)} | {"<|end|>": count + shift}
    slow = SimpleNamespace(
        get_vocab=lambda: ids,
        added_tokens_decoder={count + shift: added("<|end|>", True)},
        eos_token_id=count + shift,
        **{attribute: model},
    )
    vocabulary, own = Vocabulary.from_tokenizer(slow), text_tokens(Vocabulary.from_tokenizer(model))
    assert text_tokens(vocabulary) == {token + shift: text for token, text in own.items()}
    assert vocabulary.eos_token_ids == [2 + shift, count + shift]


def test_a_gguf_file_ends_turns_by_name_and_may_hold_plain_text(tmp_path):
    tokens = ["Ġa", "<a>", "<b>", "<|end|>", "<|user|>", "\u200d🙂é"]
    types = [gguf.TokenType.NORMAL, *[gguf.TokenType.CONTROL] * 4, gguf.TokenType.NORMAL]
    vocabulary = Vocabulary.from_pretrained(write_gguf(tmp_path / "a.gguf", "gpt2", tokens, types))
    assert vocabulary.eos_token_ids == [1, 2, 3]
    assert text_tokens(vocabulary) == {0: b" a", 5: "\u200d🙂é".encode()}
