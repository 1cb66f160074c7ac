"""Lark grammars against Python's `lark`."""

import itertools
import os
import random
import re
from pathlib import Path

import lark
import pytest
from maskwright import Grammar, UnsatisfiableError
from walking import walk

TEXTS = ["".join(text) for length in range(5) for text in itertools.product("ab ", repeat=length)]
SEEDS = range(100 * int(os.environ.get("MASKWRIGHT_TEST_SCALE", "1")))
MODULES = {
    "common": """DIGIT HEXDIGIT INT SIGNED_INT DECIMAL FLOAT SIGNED_FLOAT NUMBER SIGNED_NUMBER
        ESCAPED_STRING LCASE_LETTER UCASE_LETTER LETTER WORD CNAME WS_INLINE WS CR LF NEWLINE
        SH_COMMENT CPP_COMMENT C_COMMENT SQL_COMMENT""",
    "python": """NAME COMMENT _NEWLINE SLASH AWAIT ASYNC STRING LONG_STRING DEC_NUMBER HEX_NUMBER
        OCT_NUMBER BIN_NUMBER DECIMAL FLOAT_NUMBER IMAG_NUMBER""",
    "unicode": "WS WS_INLINE",
}


def parses(parser: lark.Lark, text: str) -> bool:
    try:
        parser.parse(text)
    except lark.LarkError:
        return False
    except RuntimeError as error:
        # lark has matched the text in two ways, and cannot build one tree of them.
        assert "multiple start symbol items" in str(error)
    return True


def random_regex(chance: random.Random, depth: int = 2) -> str:
    if depth == 0:
        return chance.choice(["a", "b", "[ab]", ".", " ", "ab"])
    left, right = random_regex(chance, depth - 1), random_regex(chance, chance.randrange(depth))
    repeat = chance.choice(["*", "+", "?", "*?", "+?", "??", "{1,2}"])
    behind = chance.choice(["(?<!a)", "(?<=ab)", "(?<![ab] )", "(?<=a.|bb)", "(?<!aba)"])
    looks = [f"(?={right})", f"(?!{right})", f"(?=.{behind})", behind, behind, r"\b", "$"]
    look = chance.choice(looks)
    forms = [left + right, f"(?:{left}|{right})", f"{left}(?:{right}){repeat}", f"(?:{left})+"]
    return chance.choice([*forms, *forms, left + look, behind + left])


def random_grammar(chance: random.Random) -> str:
    def item() -> str:
        name = chance.choice(["A", "A", "B", "B", "C", '"a"', '"b"', "rest"])
        return name + chance.choice(["", "", "", "?", "+", "*"])

    def branch() -> str:
        return " ".join(item() for _ in range(chance.randint(1, 3)))

    ignore = chance.choice(["", "", '%ignore " "', "%ignore / +/", "%ignore / b?/"])
    ignore += chance.choice(["", "", "", "\n%ignore /bb[^ ]*/"])
    return (
        f'start: {branch()}\nrest: {branch()} | B\nC: A | "ba" | B "a"\n'
        f"A: /{random_regex(chance)}/\nB: /{random_regex(chance, 1)}/\n{ignore}\n"
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_grammars_have_the_language_that_lark_parses(seed: int) -> None:
    source = random_grammar(random.Random(seed))
    try:
        parser = lark.Lark(source, parser="earley", lexer="dynamic")
    except lark.GrammarError:
        pytest.skip("lark refuses a rule with two equal expansions")
    expected = [text for text in TEXTS if parses(parser, text)]
    try:
        grammar = Grammar.lark(source, dialect="lark")
    except UnsatisfiableError:
        assert expected == [], source
        return
    assert [text for text in TEXTS if grammar.check(text) is None] == expected, source
    for walk_seed in range(3):
        assert parses(parser, walk(grammar, walk_seed, 16)), source


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module in MODULES for name in MODULES[module].split()]
)
def test_imported_terminals_match_as_in_lark(module: str, name: str) -> None:
    source = f"start: {name}\n%import {module}.{name}"
    grammar = Grammar.lark(source)
    pattern = re.compile(lark.Lark(source).get_terminal(name).pattern.to_regexp())
    chance = random.Random(name)
    for seed in range(150):
        text = list(walk(grammar, seed, 10))
        for _ in range(seed % 3):
            at = chance.randint(0, len(text))
            text[at : at + chance.randint(0, 1)] = chance.choice(
                ['"', "\\", "\n", "*/", *"01.e-_ éjrb'\xa0", '""']
            )
        changed = "".join(text)
        match = pattern.match(changed)
        assert (grammar.check(changed) is None) == bool(match and match.end() == len(changed))


def test_a_supplied_grammar_is_imported_as_lark_imports_a_file(tmp_path: Path) -> None:
    # The importer has an `item` of its own, extends `word`, and does not get the `%ignore`.
    module = 'pair: item word\nitem: "a"\nword: "b" | A\nA: "aa"\n%ignore " "\n'
    source = (
        'start: two | item\nitem: "bb"\n%import lists.pair -> two\n%import lists.word\n'
        '%extend word: " "\n'
    )
    (tmp_path / "lists.lark").write_text(module)
    parser = lark.Lark(source, import_paths=[str(tmp_path)])
    grammar = Grammar.lark(source, resources={"lists.lark": module})
    accepted = [text for text in TEXTS if grammar.check(text) is None]
    assert accepted == [text for text in TEXTS if parses(parser, text)] == ["ab", "a ", "bb", "aaa"]
