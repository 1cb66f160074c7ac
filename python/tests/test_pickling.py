import pickle
from pathlib import Path

import maskwright as mw
import pytest
from maskwright import Grammar, Matcher, Vocabulary
from support import MODEL, allowed


def restored(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Grammar.regex(r"\[1\]", limits=mw.Limits(nesting=9)),
        lambda: Grammar.choice(text for text in ["[1]", "[2]"]),
        lambda: Grammar.json_schema(list[int], whitespace="compact"),
        lambda: Grammar.gbnf('root ::= "[" root "]" | "1"'),
        lambda: Grammar.lark('start: "[" start "]" | "1"'),
    ],
)
def test_a_grammar_keeps_its_language(make):
    grammar = restored(make())
    assert grammar.check("[1]") is None and grammar.check("[ 1]").offset == 1


def test_a_grammar_is_stored_as_it_was_compiled():
    resource, schema = {"const": 1}, {"$ref": "urn:one"}
    grammar = Grammar.json_schema(schema, resources={"urn:one": resource})
    resource["const"], schema["$ref"] = 2, "urn:other"
    assert restored(grammar).check("1") is None


def test_a_vocabulary_keeps_its_roles_and_its_tokeniser():
    original = Vocabulary.from_pretrained(MODEL, size=50_000)
    copy, grammar = restored(original), Grammar.regex("Unconstitutionality .*")
    assert (copy.size, copy.eos_token_ids) == (50_000, original.eos_token_ids)
    first, second = Matcher(original, grammar), Matcher(copy, grammar)
    assert first.forced_tokens() == second.forced_tokens() != []
    anything = Grammar.regex(".*")
    assert allowed(copy, Matcher(copy, anything)) == allowed(original, Matcher(original, anything))


def test_an_error_keeps_its_place():
    with pytest.raises(mw.GrammarSyntaxError) as raised:
        Grammar.regex("a(")
    assert restored(raised.value).span == (1, 2)


# Grammar.regex("a+"), as format 1 stores it.
FORMAT_1 = b"cmaskwright._pickling\nrestore\n(I1\nVGrammar\nVregex\n(Va+\nt(dVlimits\nNstR."


def test_a_later_format_is_refused():
    assert pickle.loads(FORMAT_1).check("aa") is None
    with pytest.raises(mw.MaskwrightError, match="format 99"):
        pickle.loads(FORMAT_1.replace(b"I1", b"I99"))


@pytest.fixture(scope="module")
def stored():
    """A dict with an object from each constructor, as the first release pickled it."""
    return pickle.loads((Path(__file__).parent / "pickles" / "format_1.pickle").read_bytes())


def call(arguments):
    return f'<tool_call>\n{{"name": "f", "arguments": {arguments}}}\n</tool_call>'


IN_ORDER, REORDERED = '{"a":1,"b":2}', '{"b":2,"a":1}'


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("json_schema", IN_ORDER, REORDERED),
        ("python_type", "[1]", '["a"]'),
        ("regex", "aa", "b"),
        ("choice", "b", "ab"),
        ("gbnf", "aa", "b"),
        ("lark", "<!", "<=!"),
        ("composed", "[13 and] so", "[1]x"),
        ("think", "<think>Hm.</think>1", "1"),
        ("tools", call(IN_ORDER), call(REORDERED)),
        ("own_format", '{"name": "f", "parameters": {"b": 2}}', "Hello"),
        ("structural_tag", f"<f>{IN_ORDER}</f>", f"<f>{REORDERED}</f>"),
    ],
)
def test_a_grammar_of_format_1_keeps_its_language(stored, name, good, bad):
    for grammar in (stored[name], restored(stored[name])):
        assert grammar.check(good) is None and grammar.check(bad) is not None


def test_a_vocabulary_of_format_1_opens(stored):
    vocabulary = stored["vocabulary"]
    assert (vocabulary.size, vocabulary.eos_token_ids) == (40, [2])
    assert allowed(vocabulary, Matcher(vocabulary, stored["token"])) == [1]
