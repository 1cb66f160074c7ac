"""Writes a Lark grammar for the read-only queries that a SQLite database can answer.

    python sql.py shop.db > shop.lark

A query names only real tables, only the columns of the tables that it selects from, and joins
only along foreign keys.
"""

import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

# `column` stands for the columns of one source, which is a table or a join of two.
TEMPLATES = r"""
start: query ";"?
select{column, source}: "SELECT " "DISTINCT "? results{column} " FROM " source clauses{column}
values{column, source}: "SELECT " column " FROM " source where{column}?

results{column}: "*" | result{column} (", " result{column})*
result{column}: sum{column} | aggregate{column}
aggregate{column}: "COUNT(*)" | FUNCTION "(" "DISTINCT "? column ")"
clauses{column}: where{column}? (grouped{column} | order{column}?) (" LIMIT " COUNT)?
where{column}: " WHERE " condition{column}
grouped{column}: " GROUP BY " column (", " column)* having{column}? order{key{column}}?
having{column}: " HAVING " aggregate{column} COMPARISON NUMBER
key{column}: column | aggregate{column}
order{item}: " ORDER BY " item DIRECTION? (", " item DIRECTION?)*

condition{column}: test{column} ((" AND " | " OR ") test{column})*
test{column}: "NOT "? "(" condition{column} ")"
    | sum{column} COMPARISON sum{column}
    | column " IS " "NOT "? "NULL"
    | column " NOT"? " LIKE " STRING
    | column " NOT"? " BETWEEN " constant " AND " constant
    | column " NOT"? " IN (" (subquery | constant (", " constant)*) ")"
sum{column}: (column | constant) (OPERATOR (column | constant))*
constant: NUMBER | STRING

FUNCTION: "COUNT" | "SUM" | "AVG" | "MIN" | "MAX"
COMPARISON: " = " | " != " | " < " | " <= " | " > " | " >= "
OPERATOR: " + " | " - " | " * " | " / "
DIRECTION: " ASC" | " DESC"
COUNT: /[1-9][0-9]{0,5}/
NUMBER: /-?[0-9]{1,12}(\.[0-9]{1,6})?/
STRING: /'([^'\x00-\x1F]|'')*'/
"""


def sql_grammar(database: sqlite3.Connection) -> str:
    """The grammar's text, for `Grammar.lark`."""
    listing = (
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND name NOT GLOB 'sqlite_*'"
    )
    tables = sorted(name for (name,) in database.execute(listing))
    if not tables:
        raise ValueError("the database has no tables")

    def columns(table: str) -> list[str]:
        rows = database.execute("SELECT name FROM pragma_table_info(?)", [table])
        return [identifier(name) for (name,) in rows]

    def qualified(table: str) -> list[str]:
        return [f"{identifier(table)}.{column}" for column in columns(table)]

    sources = {identifier(table): columns(table) + qualified(table) for table in tables}
    for table in tables:
        for parent, pairs in foreign_keys(database, table, tables):
            left, right = identifier(table), identifier(parent)
            on = " AND ".join(f"{left}.{identifier(a)} = {right}.{identifier(b)}" for a, b in pairs)
            for first, second in [(left, right), (right, left)]:
                sources[f"{first} JOIN {second} ON {on}"] = qualified(table) + qualified(parent)

    arguments = [f"{{COLUMN_{n}, {literal(source)}}}" for n, source in enumerate(sources)]
    rules = [
        "query: " + "\n    | ".join(f"select{pair}" for pair in arguments),
        "subquery: " + "\n    | ".join(f"values{pair}" for pair in arguments),
    ]
    for n, names in enumerate(sources.values()):
        rules.append(f"COLUMN_{n}: " + " | ".join(map(literal, names)))
    return TEMPLATES.lstrip() + "\n" + "\n".join(rules) + "\n"


def foreign_keys(
    database: sqlite3.Connection, table: str, tables: list[str]
) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each other table that `table` refers to, with the pairs of columns that must be equal."""
    query = """
        SELECT link.id, link."table", link."from", coalesce(link."to", target.name)
        FROM pragma_foreign_key_list(?) AS link
        LEFT JOIN pragma_table_info(link."table") AS target ON target.pk = link.seq + 1
        ORDER BY link.id, link.seq
    """
    others = {name.lower(): name for name in tables if name != table}
    keys: dict[int, tuple[str, list[tuple[str, str]]]] = {}
    for key, parent, source, target in database.execute(query, [table]):
        if parent.lower() in others and target is not None:
            keys.setdefault(key, (others[parent.lower()], []))[1].append((source, target))
    return list(keys.values())


def identifier(name: str) -> str:
    """The name, in quotes unless SQLite reads it as a name without them."""
    if re.fullmatch(r"[A-Za-z_]\w*", name):
        with closing(sqlite3.connect(":memory:")) as empty:
            try:
                empty.execute(f"SELECT {name}, {name}.{name}")
            except sqlite3.OperationalError as error:
                if str(error) == f"no such column: {name}":
                    return name
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        uri = Path(sys.argv[1]).resolve().as_uri() + "?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            print(sql_grammar(connection), end="")
    except (sqlite3.Error, ValueError) as error:
        sys.exit(f"error: {sys.argv[1]}: {error}")
