"""Each database's answers to an SQL expression, for the rows of a frame in their order."""

import os
import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import psycopg
import pytest
from psycopg.sql import SQL, Identifier

ERRORS = (
    sqlite3.OperationalError,
    duckdb.BinderException,
    duckdb.InvalidInputException,
    psycopg.errors.UndefinedColumn,
)
CONNECTION_ZONE = "SET TimeZone = 'Asia/Kathmandu'"  # which must not matter
POSTGRESQL_TYPES = {
    pl.Float32: "real",
    pl.Float64: "float8",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "timestamp",
}


def in_sqlite(sql, frame):
    if isinstance(frame, pl.DataFrame):
        frame = frame.with_columns(pl.col(pl.Date, pl.Datetime).dt.to_string()).to_pandas()
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        return [answer for (answer,) in database.execute(f"SELECT {sql} FROM t")]


def in_duckdb(sql, frame):
    with duckdb.connect() as database:
        database.execute(CONNECTION_ZONE).from_arrow(frame.to_arrow()).create("t")
        return [answer for (answer,) in database.execute(f"SELECT {sql} FROM t").fetchall()]


def in_postgresql(sql, frame):
    if not (server := os.environ.get("ARTGROVE_TEST_POSTGRESQL")):
        pytest.skip("ARTGROVE_TEST_POSTGRESQL names no server")
    columns = SQL(", ").join(
        Identifier(name) + SQL(" " + postgresql_type(dtype)) for name, dtype in frame.schema.items()
    )
    with psycopg.connect(server) as database:
        database.execute(CONNECTION_ZONE)
        database.execute(SQL("CREATE TEMPORARY TABLE t ({})").format(columns))
        with database.cursor().copy("COPY t FROM STDIN") as copy:
            for row in frame.rows():
                copy.write_row(row)
        return [answer for (answer,) in database.execute(f"SELECT {sql} FROM t ORDER BY ctid")]


def postgresql_type(dtype):
    zoned = getattr(dtype, "time_zone", None)
    return "timestamptz" if zoned else POSTGRESQL_TYPES.get(dtype.base_type(), "text")


DATABASES = {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}
