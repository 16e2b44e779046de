"""A connection through libpq itself, since a driver's own work would outweigh a query's."""

import time

from psycopg import pq
from psycopg.pq.abc import PGresult

from .measure import Answer, Rows
from .setup import BenchmarkError
from .workload import Query

TYPE_OIDS = {int: 23, str: 25}
SUCCESS = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK, pq.ExecStatus.EMPTY_QUERY)


class Client:
    """A timing ends when the whole result has arrived."""

    def __init__(self, address: str) -> None:
        self.connection = pq.PGconn.connect(address.encode())
        if self.connection.status != pq.ConnStatus.OK:
            raise ConnectionError(self.connection.get_error_message())
        self.statements: dict[str, bytes] = {}

    def run(self, sql: str) -> Rows:
        return rows(self.connection.exec_(sql.encode()), sql)

    def seconds(self, sql: str) -> float:
        start = time.perf_counter()
        self.run(sql)
        return time.perf_counter() - start

    def simple(self, query: Query) -> Answer:
        text = query.text.encode()
        start = time.perf_counter()
        result = self.connection.exec_(text)
        return Answer(query, time.perf_counter() - start, rows(result, query.text))

    def prepared(self, query: Query) -> Answer:
        name = self.statements.get(query.statement) or self.prepare(query)
        values = [str(value).encode() for value in query.parameters]
        start = time.perf_counter()
        result = self.connection.exec_prepared(name, values)
        return Answer(query, time.perf_counter() - start, rows(result, query.text))

    def prepare(self, query: Query) -> bytes:
        name = b"s%d" % len(self.statements)
        types = [TYPE_OIDS[type(value)] for value in query.parameters]
        rows(self.connection.prepare(name, query.statement.encode(), types), query.statement)
        self.statements[query.statement] = name
        return name


def rows(result: PGresult, sql: str) -> Rows:
    if result.status not in SUCCESS:
        raise BenchmarkError(f"{result.get_error_message()}\nin\n{sql[:10_000]}")

    def cell(row: int, column: int) -> str | None:
        value = result.get_value(row, column)
        return None if value is None else value.decode()

    columns = range(result.nfields)
    return [tuple(cell(row, column) for column in columns) for row in range(result.ntuples)]
