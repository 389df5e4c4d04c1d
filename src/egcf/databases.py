"""Rows from a SQL query, and rows to a table. No message or saved file holds a database's address."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egcf.errors import DatabaseError, SettingError
from egcf.extras import extra
from egcf.writing import Block, schema_of

if TYPE_CHECKING:
    import pyarrow as pa
    from sqlalchemy import URL, Connection, Engine, Table

_ADDRESS = "Write it as postgresql://user:password@host/name or sqlite:///file.db, with %40 for an @ in the password."
_ROWS_A_STATEMENT = 10_000


@dataclass(frozen=True)
class Query:
    """A `SELECT` that stands wherever a file does. `database` is a SQLAlchemy address or engine.

    The SQL goes to the database as it is written. With `parameters`, `:name` in it stands for a value.
    """

    sql: str
    database: str | URL | Engine = field(repr=False)
    parameters: Mapping[str, Any] | None = None
    name: str = "the query"

    def batches(self, size: int) -> Iterator[tuple[list[str], list[Any]]]:
        """The column names and the cells of some rows, at least once."""
        with _connected(self.database, creating=False) as connection:
            from sqlalchemy import text

            connection.execution_options(stream_results=True, no_parameters=self.parameters is None)
            if self.parameters is None:
                result = connection.exec_driver_sql(self.sql)
            else:
                result = connection.execute(text(self.sql), self.parameters)
            names = list(result.keys())
            yield names, []
            for rows in result.partitions(size):
                yield names, [_plain(cell) for row in rows for cell in row]


def _plain(cell: Any) -> Any:
    """The id 1024 in a `NUMERIC(10, 2)` column is 1024."""
    return int(cell) if type(cell) is Decimal and cell.is_finite() and cell == int(cell) else cell


def write_table(rows: Any, database: str | URL | Engine, name: str) -> None:
    """Makes `rows`, a data frame or blocks of columns, the whole content of the table `name` or `schema.name`.

    It is one transaction, so readers see the old rows until the new ones are all there, and a failure changes
    nothing. A table that exists keeps its indexes, views and grants, and must have the rows' columns.
    """
    import pyarrow as pa

    blocks: Iterable[Block] = [rows] if isinstance(rows, Mapping) or hasattr(rows, "columns") else rows
    tables = (pa.table(block) if hasattr(block, "columns") else pa.table(dict(block)) for block in blocks)
    # Of two writers at once, one must fail: otherwise each would delete the old rows and add its own.
    with _connected(database, creating=True, isolation_level="SERIALIZABLE") as connection:
        first = next(tables)
        table = _emptied(connection, name, schema_of(first))
        for block in chain([first], tables):
            for batch in filter(len, block.to_batches(_ROWS_A_STATEMENT)):
                cells = [
                    {key: cell if cell == cell else None for key, cell in row.items()} for row in batch.to_pylist()
                ]
                connection.execute(table.insert(), cells)
        connection.commit()


def _emptied(connection: Connection, name: str, schema: pa.Schema) -> Table:
    import pyarrow as pa
    import sqlalchemy as sa

    space, _, bare = name.rpartition(".")
    if not sa.inspect(connection).has_table(bare, space or None):
        kinds = {pa.types.is_boolean: sa.Boolean, pa.types.is_integer: sa.BigInteger, pa.types.is_floating: sa.Double}
        kinds |= {pa.types.is_nested: sa.JSON, pa.types.is_timestamp: sa.DateTime}
        columns = [
            sa.Column(each.name, next((kind for fits, kind in kinds.items() if fits(each.type)), sa.Text))
            for each in schema
        ]
        table = sa.Table(bare, sa.MetaData(), *columns, schema=space or None)
        table.create(connection)
        return table
    table = sa.Table(bare, sa.MetaData(), schema=space or None, autoload_with=connection)
    if lacking := [each for each in schema.names if each not in table.columns]:
        raise DatabaseError(
            f"The table {name!r} exists and has no column {', '.join(map(repr, lacking))}, so it was left as it is. "
            "Name another table, add the columns, or drop it."
        )
    connection.execute(table.delete())
    return table


def check_not_address(path: str | os.PathLike[str]) -> None:
    """An address in a file's place would be shown, password and all, as a file that is missing."""
    if re.match(r"[a-z][\w+]+:/", str(path), re.IGNORECASE):
        raise SettingError(
            "An address stands where a file is expected. Download the file; or, for a database, read with a query "
            "and --database URL, and write with --table NAME --to-database URL."
        )


@contextmanager
def _connected(database: str | URL | Engine, creating: bool, **options: Any) -> Iterator[Connection]:
    """A transaction, which is rolled back unless it is committed."""
    with extra("sql", "A database"):
        import sqlalchemy as sa

    engine = database if isinstance(database, sa.Engine) else _engine(database, creating)
    try:
        with engine.connect().execution_options(**options) as connection:
            if engine.dialect.name == "sqlite" and not connection.connection.dbapi_connection.in_transaction:  # type: ignore[union-attr]
                connection.exec_driver_sql("BEGIN")  # Its driver would leave CREATE and DROP outside the transaction.
            yield connection
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        for password in filter(None, [engine.url.password, *engine.url.normalized_query.get("password", ())]):
            cause = cause.replace(password, "***")
        way_out = "No table was changed." if creating else "Check the address and the query."
        raise DatabaseError(f"The database said: {cause.rstrip('.')}. {way_out}") from None
    finally:
        if engine is not database:
            engine.dispose()


def _engine(address: str | URL, creating: bool) -> Engine:
    import sqlalchemy as sa

    try:
        url = sa.make_url(address)
        if "@" in f"{url.host}{url.database}" and url.password:  # The driver would quote the password's end.
            raise ValueError
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and not (creating or url.query or Path(url.database or "").is_file()):
            raise DatabaseError(f"There is no database file {url.database!r}. Check the path.")
        return sa.create_engine(url, hide_parameters=True)
    except (ValueError, sa.exc.ArgumentError):
        raise DatabaseError(f"The database's address is not understood. {_ADDRESS}") from None
    except ImportError as error:
        raise DatabaseError(f"This database needs its driver, {error.name}. Install that with pip.") from None
