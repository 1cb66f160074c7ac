"""Random outputs of the example grammars, read by the programs that they are for."""

import runpy
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import lark
import pytest
from maskwright import Grammar
from walking import walk

EXAMPLES = Path(__file__).parents[2] / "examples" / "grammars"
sql_grammar = runpy.run_path(str(EXAMPLES / "sql.py"))["sql_grammar"]

SHOP = '''
    CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, name_2 TEXT, "größe ""cm""" REAL);
    CREATE TABLE "order" (id INTEGER PRIMARY KEY, buyer REFERENCES Customer, "group" TEXT, total);
    INSERT INTO customer VALUES (1, 'Ada', NULL, 170.5);
    INSERT INTO "order" VALUES (1, 1, 'tea', 4.5), (2, 1, 'milk', 2);
'''


@pytest.fixture
def shop() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SHOP)
        yield database


def test_generated_queries_run_in_sqlite_and_parse_in_lark(shop: sqlite3.Connection) -> None:
    source = sql_grammar(shop)
    grammar, parser = Grammar.lark(source), lark.Lark(source, parser="earley", lexer="dynamic")
    queries = [walk(grammar, seed, 250, stop=0.05) for seed in range(300)]
    for query in queries:
        shop.execute(query).fetchall()
    for query in queries[:60]:
        parser.parse(query)
    for clause in ["JOIN", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT"]:
        assert any(clause in query for query in queries), clause


def test_queries_keep_to_the_database(shop: sqlite3.Connection) -> None:
    grammar = Grammar.lark(sql_grammar(shop))
    query = (
        'SELECT customer.name, SUM("order".total) FROM "order" JOIN customer '
        'ON "order".buyer = customer.id WHERE customer.id IN (SELECT buyer FROM "order") '
        "GROUP BY customer.name;"
    )
    assert grammar.check(query) is None
    assert shop.execute(query).fetchall() == [("Ada", 6.5)]
    for wrong in ["SELECT total FROM customer", "SELECT * FROM client", "DROP TABLE customer"]:
        assert grammar.check(wrong) is not None


def test_the_sql_script_reads_a_file(tmp_path: Path, shop: sqlite3.Connection) -> None:
    path = tmp_path / "my shop?.db"
    command = [sys.executable, "-X", "utf8", EXAMPLES / "sql.py", path]
    assert b"unable to open" in subprocess.run(command, capture_output=True).stderr
    with closing(sqlite3.connect(path)) as copy:
        shop.backup(copy)
    assert subprocess.check_output(command, encoding="utf-8") == sql_grammar(shop)


def test_outlines_are_well_formed_xml() -> None:
    grammar = Grammar.gbnf((EXAMPLES / "outline.gbnf").read_text())
    outlines = [ElementTree.fromstring(walk(grammar, seed, 200)) for seed in range(100)]
    tags = {element.tag for outline in outlines for element in outline.iter()}
    assert tags == {"outline", "section", "point", "em"}


def test_turtle_programs_parse_in_lark() -> None:
    source = (EXAMPLES / "turtle.lark").read_text()
    grammar, parser = Grammar.lark(source), lark.Lark(source, parser="earley", lexer="dynamic")
    trees = [parser.parse(walk(grammar, seed, 80)) for seed in range(100)]
    assert {"move", "pen", "repeat"} <= {
        node.data for tree in trees for node in tree.iter_subtrees()
    }
