"""Record what a real PostgreSQL answers into the scripts in this folder.

Usage: record.py CONNINFO [SCRIPT...], for a database with collation C. Nothing is left in it.
A record that starts with `onlyif orthant` is kept as it is.
"""

import sys
from pathlib import Path

import psycopg

NUMERIC = 1700


def cell(value: bytes | None, oid: int) -> str:
    """A value as tests/it/scripts.rs prints it."""
    if value is None:
        return "NULL"
    text = value.decode()
    if oid == NUMERIC and "." in text:
        return text.rstrip("0").rstrip(".")
    return text or "(empty)"


def type_name(connection: psycopg.Connection, oid: int) -> str:
    return str(
        connection.execute("SELECT typname FROM pg_type WHERE oid = %s", [oid]).fetchall()[0][0]
    )


def answer(connection: psycopg.Connection, sql: str) -> str:
    """The whole record for one statement: its outcome, its text and its rows."""
    try:
        with connection.transaction():
            cursor = connection.execute(sql.encode())
    except psycopg.Error as error:
        return f"statement error ({error.sqlstate})\n{sql}"
    columns, result = cursor.description, cursor.pgresult
    if columns is None or result is None:
        return f"statement ok\n{sql}"
    rows = [[f"{column.name}:{type_name(connection, column.type_code)}" for column in columns]]
    rows += [
        [cell(result.get_value(row, at), column.type_code) for at, column in enumerate(columns)]
        for row in range(result.ntuples)
    ]
    return "\n".join(["query T", sql, "----", *("|".join(row) for row in rows)])


def record(connection: psycopg.Connection, script: Path) -> str:
    """The script with fresh answers."""
    records = []
    for text in script.read_text().strip().split("\n\n"):
        head, _, body = text.partition("\n")
        if head.startswith("include "):
            record(connection, script.with_name(head.removeprefix("include ")))
        if head.startswith(("query", "statement")):
            text = answer(connection, body.partition("\n----")[0])
        records.append(text)
    return "\n\n".join(records) + "\n"


def main(conninfo: str, *names: str) -> None:
    for script in map(Path, names) if names else Path(__file__).parent.glob("*.slt"):
        with psycopg.connect(conninfo) as connection, connection.transaction(force_rollback=True):
            connection.execute("SET timezone = 'UTC'")
            script.write_text(record(connection, script))


if __name__ == "__main__":
    main(*sys.argv[1:])
