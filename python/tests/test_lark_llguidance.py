"""Lark grammars in llguidance's dialect, against llguidance."""

import functools
import itertools
import os
import random
import textwrap

import llguidance
import pytest
from maskwright import Grammar, Matcher, UnsatisfiableError
from walking import VOCABULARY, walk

SEEDS = range(100 * int(os.environ.get("MASKWRIGHT_TEST_SCALE", "1")))


@functools.cache
def short_texts(letters: str) -> list[str]:
    return ["".join(text) for size in range(6) for text in itertools.product(letters, repeat=size)]


class Bytes:
    eos_token_id, bos_token_id = 256, None
    tokens = (*(bytes([byte]) for byte in range(256)), b"<end>")
    special_token_ids = (256,)

    def __call__(self, text: str | bytes) -> list[int]:
        return list(text.encode() if isinstance(text, str) else text)


TOKENIZER = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()))


def oracle(source: str) -> llguidance.LLMatcher:
    matcher = llguidance.LLMatcher(TOKENIZER, source, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher


def takes(start: llguidance.LLMatcher, text: str) -> bool:
    matcher, tokens = start.deep_copy(), list(text.encode())
    return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()


def random_regex(chance: random.Random, depth: int) -> str:
    if depth == 0:
        return chance.choice(["a", "b", "[ab]", "[ab ]", " ", "ab", "ba"])
    left, right = random_regex(chance, depth - 1), random_regex(chance, chance.randrange(depth))
    repeat = chance.choice(["*", "+", "?", "{1,2}"])
    return chance.choice([left + right, f"({left}|{right})", f"{left}({right}){repeat}"])


def random_terminal(chance: random.Random) -> str:
    def regex(depth: int = 1) -> str:
        return f"/{random_regex(chance, depth)}/"

    forms = [
        regex(),
        regex(2),
        f"{regex()} | {regex(0)}",
        # Each matches some text. After a terminal that cannot, llguidance is stuck.
        f"(/[ab ]+/ & ~(/[ab ]*/ {regex(0)})) | /bab/",
        f"({regex(2)}+ & ~{regex()}) | /bab/",
    ]
    with_empty = [regex() + "*", '%regex {"substring_chunks": ["a", "b ", "a", "ab"]}']
    return chance.choice(forms + with_empty)


def random_grammar(chance: random.Random, recursion: str) -> str:
    """Its terminals overlap in every way, so where each one ends is always in question."""

    def branch(*rules: str) -> str:
        names = ["A", "A", "B", '"a"', '"b"', '"ab"', "until", *rules]
        repeats = ["", "", "", "", "?", "+", "*", "{1,2}"]
        count = chance.randint(1, 3)
        return " ".join(chance.choice(names) + chance.choice(repeats) for _ in range(count))

    rest = {
        "none": branch(),
        "left": f"the-rest {branch()}",
        "right": f"{branch()} the-rest{chance.choice(['', '?'])}",
        "mutual": f"{branch()} other\nother: {branch()} the-rest",
        "bracketed": f'"(" {branch(*["the-rest"] * 9)} ")" | "(" {branch()} ")" | {branch()}',
        "any": branch(*["the-rest"] * 3),
    }[recursion]
    option = chance.choice(["lazy", 'suffix="b"', "suffix=/ba| /", "capture"])
    settings = ["", "", '"allow_initial_skip": true', '"ignore_once": true']
    header = chance.choice(settings[:-1] if recursion == "bracketed" else settings)
    ignore = chance.choice(["", "", '%ignore " "', "%ignore / +/", "%ignore / b?/"])
    first, second = random_terminal(chance), random_terminal(chance)
    # llguidance misses a lazy match of one byte, so `until` takes at least two.
    return (
        f"%llguidance {{{header}}}\n"
        f"start: {branch('the-rest', 'the-rest')} | {branch()}\n"
        f"the-rest: B | {rest}\n"
        f"until[{option}]: /[ab]{random_regex(chance, 1)}/\n"
        f"A: {first}\nB: {second}\n{ignore}\n"
    )


def languages(source: str, letters: str = "ab ") -> tuple[list[str], list[str]]:
    """The short texts that Maskwright takes, and those that llguidance does."""
    matcher = oracle(source)
    expected = [text for text in short_texts(letters) if takes(matcher, text)]
    try:
        grammar = Grammar.lark(source)
    except UnsatisfiableError:
        return [], expected
    return [text for text in short_texts(letters) if grammar.check(text) is None], expected


@pytest.mark.parametrize("recursion", ["none", "left", "right", "mutual", "bracketed"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_grammars_have_the_language_of_llguidance(seed: int, recursion: str) -> None:
    source = random_grammar(random.Random(f"{seed} {recursion}"), recursion)
    taken, expected = languages(source, "ab ()" if recursion == "bracketed" else "ab ")
    assert taken == expected, source
    for walk_seed in range(3 if taken else 0):
        assert takes(oracle(source), walk(Grammar.lark(source), walk_seed, 16)), source


@pytest.mark.parametrize("seed", SEEDS)
def test_no_random_grammar_refuses_what_llguidance_takes(seed: int) -> None:
    """With any recursion, no engine can both follow llguidance's lexer and never be stuck."""
    source = random_grammar(random.Random(seed), "any")
    taken, expected = languages(source)
    assert set(expected) <= set(taken), source


def test_an_empty_first_terminal_leaves_fewer_rivals() -> None:
    source = """
    start: rest "a" until+ | until* A+
    rest: B | A* A rest+
    until[lazy]: /[ab]  /
    A: /a*/
    B: /[ab]ab/
    %ignore " "
    """
    taken, expected = languages(textwrap.dedent(source) + "%llguidance {}")
    assert " a " in expected and set(expected) <= set(taken)


def test_ignored_text_may_end_an_output_that_a_called_rule_could_go_on_with() -> None:
    rules = 'start: A{1,2} rest "a"\nrest: / b?/ | rest{1,2} A\nA: /b?a/\n%ignore " "\n'
    taken, expected = languages(rules + '%llguidance {"ignore_once": true}')
    assert "a  a " in expected and set(expected) <= set(taken)


def random_parametric_rule(chance: random.Random) -> str:
    def field() -> str:
        return chance.choice(["_", "[0:2]", "[1:3]"])

    def value() -> str:
        bit, bits = chance.randrange(3), chance.randrange(8)
        changes = [f"set_bit({bit})", f"clear_bit({bit})", f"bit_or({bits})", f"bit_and({bits})"]
        return chance.choice([*changes, "incr([0:2])", "incr([1:3])", f"decr({field()})", "_"])

    def test() -> str:
        order = chance.choice(["eq", "ne", "lt", "le", "gt", "ge"])
        comparison = f"{chance.choice(['', 'bit_count_'])}{order}({field()}, {chance.randrange(4)})"
        others = [f"bit_{chance.choice(['set', 'clear'])}({chance.randrange(3)})"]
        others += [f"is_{chance.choice(['ones', 'zeros'])}({field()})"]
        return chance.choice([comparison, comparison, *others])

    def requirement() -> str:
        both = f"{chance.choice(['and', 'or'])}({test()}, {test()})"
        return chance.choice([test(), f"not({test()})", both, "true"])

    branches = [f'"{letter}" rest::{value()} %if {requirement()}' for letter in "ab "]
    return f"start: rest::{chance.randrange(8):#x}\nrest::_: " + "\n  | ".join(
        [*branches, f'"" %if {test()}\n']
    )


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_parametric_rules_have_the_language_of_llguidance(seed: int) -> None:
    source = random_parametric_rule(random.Random(seed))
    taken, expected = languages(source)
    assert taken == expected, source


CAPTURING = r"""
start: "=" entry+ rest
entry[capture="pair"]: key number ("," | list)
key[capture, suffix=/[:;]/, stop_capture="sign"]: /[a-c]+/
number[capture]: /[0-9]{1,2}/
list[capture]: "[" list? "]"
rest: last "!."
last[capture, stop="!"]: /x+/
"""


def by_name(captures: list[tuple[str, str]]) -> dict[str, list[str]]:
    """Each name's texts. llguidance leaves out one that repeats the last, so this does too."""
    names = {name for name, _ in captures}
    texts = {name: [text for own, text in captures if own == name] for name in names}
    return {name: [text for text, _ in itertools.groupby(texts[name])] for name in names}


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 5])
def test_captures_are_those_of_llguidance(seed: int) -> None:
    grammar, expected = Grammar.lark(CAPTURING), oracle(CAPTURING)
    tokens = list(walk(grammar, seed, 30).encode())
    matcher = Matcher(VOCABULARY, grammar)
    assert all(matcher.accept_token(token) and expected.consume_token(token) for token in tokens)
    captures = [(name, text.decode()) for name, text in expected.get_captures()]
    assert by_name(matcher.captures()) == by_name(captures)
