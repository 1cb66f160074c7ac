"""SynCode's grammars of whole programming languages, on real programs and on random walks.

`collect` keeps programs from the languages' standard libraries that `lark` parses. `run` replays
them on a grammar with cold caches, and has `lark` parse random walks under the mask.
"""

import argparse
import ast
import json
import random
import re
import sysconfig
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import lark
import numpy as np
from lark.indenter import PythonIndenter

import llama3
from engines import ENGINES, MASK, Engine, Steps, allows

LANGUAGES = ("python", "go", "java", "sql")
PROGRAMS = 50
# Earley parsing in Python takes about a second for each thousand characters.
SHORTEST, LONGEST = 300, 1200
WALK_TOKENS = 60


class Indenter(PythonIndenter):
    NL_type = "_NL"


def make_parser(language: str, grammar: str) -> lark.Lark:
    if language == "python":
        return lark.Lark(grammar, parser="earley", lexer="basic", postlex=Indenter())
    return lark.Lark(grammar, parser="earley")


def parses(parser: lark.Lark, text: str) -> bool:
    try:
        parser.parse(text)
    except (lark.LarkError, IndexError):  # the Indenter's, for a newline token with no line break
        return False
    return True


def python_programs(_: argparse.Namespace) -> Iterator[list[str]]:
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        text = path.read_text()
        lines = text.splitlines(keepends=True)
        kinds = ast.FunctionDef | ast.ClassDef
        nodes = [node for node in ast.parse(text).body if isinstance(node, kinds)]
        yield ["".join(lines[node.lineno - 1 : node.end_lineno]) for node in nodes]


def go_programs(args: argparse.Namespace) -> Iterator[list[str]]:
    for path in sorted(args.go.glob("*/*.go")):
        functions = re.findall(r"^func .*\{\n(?:(?:\t.*)?\n)*\}\n", path.read_text(), re.M)
        yield [f"package {path.parent.name}\n\n{function}" for function in functions]


def java_programs(args: argparse.Namespace) -> Iterator[list[str]]:
    method = r"^    (?:public|private|static) .*\) \{\n(?:(?:     .*)?\n)*    \}\n"
    with zipfile.ZipFile(args.java) as archive:
        for name in sorted(archive.namelist()):
            if re.fullmatch(r"java\.base/java/\w+/\w+\.java", name):
                methods = re.findall(method, archive.read(name).decode(), re.M)
                yield [f"class {Path(name).stem} {{\n{method}}}\n" for method in methods]


def sql_programs(args: argparse.Namespace) -> Iterator[list[str]]:
    cases = map(json.loads, args.sql.read_text().splitlines())
    queries = next(case["accept"] for case in cases if case["name"] == "sql")
    yield from ([query] for query in queries)


SOURCES: dict[str, Callable[[argparse.Namespace], Iterator[list[str]]]] = {
    "python": python_programs,
    "go": go_programs,
    "java": java_programs,
    "sql": sql_programs,
}


def collect(language: str, grammar: str, args: argparse.Namespace) -> list[str]:
    """At most one program from each file, in a seeded order."""
    files = list(SOURCES[language](args))
    random.Random(0).shuffle(files)
    parser, kept = make_parser(language, grammar), []
    for programs in files:
        sized = [text for text in programs if language == "sql" or SHORTEST <= len(text) <= LONGEST]
        kept += [text for text in sized[:1] if parses(parser, text)]
        if len(kept) == PROGRAMS:
            break
    return kept


def replay(steps: Steps, text: str, times: list[int]) -> bool:
    fill, accept = steps
    for token in [*llama3.encode(text), llama3.EOS]:
        start = time.thread_time_ns()
        fill()
        accepted = accept(token)
        times.append(time.thread_time_ns() - start)
        if not (accepted and allows(token)):
            return False
    return True


def walk(steps: Steps, guide: list[int], chance: random.Random) -> str | None:
    """Follows the guide, then chooses at random. Gives `None` if the output does not finish."""
    fill, accept = steps
    text = b""
    for position in range(len(guide) + WALK_TOKENS):
        fill()
        allowed = np.flatnonzero(np.unpackbits(MASK.view(np.uint8), bitorder="little"))
        if not allowed.size:
            return None
        # The lowest ids are punctuation and the commonest words, which try the most syntax.
        pool = allowed[: chance.choice([40, 100, 1000, allowed.size])]
        token = guide[position] if position < len(guide) else int(chance.choice(pool))
        if not accept(token):
            return None
        if token == llama3.EOS:
            return text.decode()
        text += llama3.token_bytes()[token]
    return None


def run(engine: Engine, language: str, grammar: str, programs: list[str], walks: int) -> bool:
    start = time.thread_time_ns()
    fresh = engine.start("lark", grammar)
    compile_ms = (time.thread_time_ns() - start) / 1e6
    times: list[int] = []
    accepted = sum(replay(fresh(), text, times) for text in programs)
    micro = np.array(times) / 1e3
    print(
        f"{language}: {accepted} of {len(programs)} accepted; compile {compile_ms:.1f} ms; "
        f"{micro.size} steps: mean {micro.mean():.1f} us, p99 {np.percentile(micro, 99):.0f} us, "
        f"max {micro.max():.0f} us",
        flush=True,
    )
    parsed = 0
    if walks:
        parser, chance = make_parser(language, grammar), random.Random(language)
        for _ in range(walks):
            guide = llama3.encode(chance.choice(programs))[:-1][: chance.randrange(60)]
            text = walk(fresh(len(guide) + WALK_TOKENS), guide, chance)
            if text is not None and parses(parser, text):
                parsed += 1
            else:
                print(f"{language}: a walk gave {text!r}")
        print(f"{language}: {parsed} of {walks} walks parse", flush=True)
    return accepted == len(programs) and parsed == walks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["collect", "run"])
    parser.add_argument("--grammars", type=Path, required=True, help="syncode/parsers/grammars")
    parser.add_argument("--programs", type=Path, required=True, help="the file that collect writes")
    parser.add_argument("--only", nargs="+", choices=LANGUAGES, default=LANGUAGES)
    parser.add_argument("--go", type=Path, help="the src folder of a Go distribution")
    parser.add_argument("--java", type=Path, help="the src.zip of a JDK")
    parser.add_argument("--sql", type=Path, help="JSON lines, with queries in the case `sql`")
    parser.add_argument("--walks", type=int, default=50, help="for each language")
    args = parser.parse_args()
    grammars = {name: (args.grammars / f"{name}.lark").read_text() for name in args.only}
    programs = json.loads(args.programs.read_text()) if args.programs.exists() else {}
    if args.action == "collect":
        for name, grammar in grammars.items():
            programs[name] = collect(name, grammar, args)
            args.programs.write_text(json.dumps(programs))
        return
    engine = ENGINES["maskwright"]()
    passed = [run(engine, name, grammars[name], programs[name], args.walks) for name in grammars]
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
