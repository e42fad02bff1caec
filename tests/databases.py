"""Five real SQL engines behind one interface. Each connection's time zone is New York's, or as near as it allows."""

import atexit
import datetime
import functools
import os
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest

ZONE = "America/New_York"
# By kind of column: SQLite, DuckDB, PostgreSQL, MySQL and Spark. "loose" text ignores letter case and accents.
_TYPES = {
    "text": ("TEXT", "VARCHAR", "TEXT", "VARCHAR(200) CHARACTER SET utf8mb4", "STRING"),
    "loose": (
        "TEXT COLLATE NOCASE",
        "VARCHAR COLLATE NOCASE.NOACCENT",
        "TEXT COLLATE pg_temp.loose",
        "VARCHAR(200) CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci",
        "STRING COLLATE UNICODE_CI_AI",
    ),
    "padded": ("TEXT COLLATE RTRIM", "CHAR(20)", "CHAR(20)", "CHAR(20) CHARACTER SET latin1", "STRING"),
    "enum": ("TEXT", "ENUM('S', 'M', 'L')", "pg_temp.size", "ENUM('S', 'M', 'L')", "STRING"),
    "integer": ("INTEGER", "BIGINT", "BIGINT", "BIGINT", "BIGINT"),
    "decimal": ("NUMERIC", "DECIMAL(12, 4)", "NUMERIC(12, 4)", "DECIMAL(12, 4)", "DECIMAL(12, 4)"),
    "float32": ("REAL", "REAL", "REAL", "FLOAT", "FLOAT"),
    "double": ("REAL", "DOUBLE", "DOUBLE PRECISION", "DOUBLE", "DOUBLE"),
    "boolean": ("BOOLEAN",) * 5,
    "date": ("DATE",) * 5,
    "time": ("TEXT", "TIME", "TIME", "TIME(6)", "STRING"),
    "timestamp": ("TEXT", "TIMESTAMP", "TIMESTAMP", "DATETIME(6)", "TIMESTAMP_NTZ"),
    "zoned": ("TEXT", "TIMESTAMPTZ", "TIMESTAMPTZ", "TIMESTAMP(6) NULL", "TIMESTAMP"),
}


class Rows(list):
    """What a query gave, with the `names` of its columns."""

    def __init__(self, names, rows):
        super().__init__(map(tuple, rows))
        self.names = list(names)

    def by_name(self):
        return dict(zip(self.names, map(list, zip(*self, strict=True)), strict=True))


class Database:
    """Cells go in as parameters, so that no quoting of ours can agree with a mistake of the product's."""

    quote, mark, drop = '"', "?", "DROP TABLE"

    def store(self, frame, kinds):
        """Replace the table of people. `kinds` has a key of `_TYPES` for each column."""
        names = [self.quote + name.replace(self.quote, self.quote * 2) + self.quote for name in frame]
        types = [_TYPES[kind][list(ENGINES).index(self.dialect)] for kind in kinds]
        cells = frame.astype(object).to_numpy(na_value=None).tolist()
        rows = [[number, *map(self.parameter, row, kinds)] for number, row in enumerate(cells)]
        self.load(["n", *names], ["INTEGER", *types], rows)

    def load(self, names, types, rows):
        self.execute(f"{self.drop} IF EXISTS people")
        self.execute(f"CREATE TEMPORARY TABLE people ({', '.join(map(' '.join, zip(names, types, strict=True)))})")
        marks = ", ".join([f"({', '.join([self.mark] * len(names))})"] * len(rows))
        self.execute(f"INSERT INTO people VALUES {marks}", [cell for row in rows for cell in row])

    def parameter(self, cell, kind):
        if isinstance(cell, datetime.datetime):
            return str(cell.date() if kind == "date" else cell)
        return cell

    def execute(self, *query):
        return self.connection.execute(*query)

    def select(self, sql):
        cursor = self.execute(f"SELECT {sql}\nFROM people ORDER BY n")
        return Rows([column[0] for column in cursor.description], cursor.fetchall())

    def select_each(self, lists, widths):
        """Many select lists in one query, since Spark takes long over each. `widths` has their numbers of columns."""
        rows, start = self.select("\n,".join(lists)), 0
        for width in widths:
            yield Rows(rows.names[start : start + width], (row[start : start + width] for row in rows))
            start += width
        assert start == len(rows.names)

    def close(self):
        self.connection.close()


class Sqlite(Database):
    dialect, error = "sqlite", sqlite3.OperationalError

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")


class DuckDb(Database):
    dialect = "duckdb"

    def __init__(self):
        import duckdb

        self.connection, self.error = duckdb.connect(config={"autoinstall_known_extensions": False}), duckdb.Error
        self.execute(f"SET TimeZone = '{ZONE}'")


class Postgres(Database):
    dialect, mark = "postgres", "%s"

    def __init__(self):
        found = address("RULEKIT_POSTGRES", "PostgreSQL")
        psycopg = pytest.importorskip("psycopg")
        self.connection, self.error = psycopg.connect(found, autocommit=True), psycopg.Error
        self.execute(f"SET TIME ZONE '{ZONE}'")
        self.execute("SET search_path = pg_temp")  # so that no lasting table is dropped
        self.execute("CREATE TYPE pg_temp.size AS ENUM ('S', 'M', 'L')")
        self.execute("CREATE COLLATION pg_temp.loose (provider=icu, locale='und-u-ks-level1', deterministic=false)")


class MySql(Database):
    dialect, quote, mark, drop = "mysql", "`", "%s", "DROP TEMPORARY TABLE"

    def __init__(self):
        found = dict(pair.split("=", 1) for pair in address("RULEKIT_MYSQL", "MySQL or MariaDB").split())
        pymysql = pytest.importorskip("pymysql")
        self.connection = pymysql.connect(**found | {"port": int(found.get("port", 3306))})
        self.error = pymysql.Error

    def load(self, names, types, rows):
        self.execute("SET time_zone = '+00:00'")
        super().load(names, types, rows)
        self.execute("SET time_zone = '-05:00'")  # a new server knows no zone by name

    def parameter(self, cell, kind):
        if kind == "zoned" and cell is not None:
            cell = cell.tz_convert(None)
        return super().parameter(cell, kind)

    def execute(self, sql, cells=None):
        cursor = self.connection.cursor()
        cursor.execute(sql, cells)
        return cursor


class Spark(Database):
    dialect, quote = "spark", "`"

    def __init__(self):
        self.session = spark_session()
        self.error = pytest.importorskip("pyspark.errors").PySparkException

    def load(self, names, types, rows):
        """From text, as a local relation, which Spark evaluates with no job and no Python worker."""
        pyarrow = pytest.importorskip("pyarrow")

        columns = [[None if cell is None else str(cell) for cell in column] for column in zip(*rows, strict=True)]
        table = pyarrow.table({f"c{at}": pyarrow.array(column, "string") for at, column in enumerate(columns)})
        casts = [f"CAST(c{at} AS {types[at]}) AS {name}" for at, name in enumerate(names)]
        self.session.createDataFrame(table).selectExpr(*casts).createOrReplaceTempView("people")

    def select(self, sql):
        frame = self.session.sql(f"SELECT n, {sql}\nFROM people")
        return Rows(frame.columns[1:], (row[1:] for row in sorted(frame.collect(), key=lambda row: row[0])))

    def close(self):
        """Other tests share the session."""


@functools.cache
def spark_session():
    """A cluster on loopback, with two executor processes."""
    pyspark = pytest.importorskip("pyspark.sql", reason="needs Spark: pip install pyspark")
    if not shutil.which("java"):
        pytest.skip("needs Java 17 or later, for Spark")
    folder = tempfile.mkdtemp()
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": "2.13"}
    os.environ |= {"SPARK_HOME": str(Path(pyspark.__file__).parent.parent), "SPARK_WORKER_DIR": folder}
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": folder,  # never written to
        "spark.sql.session.timeZone": ZONE,
        "spark.sql.shuffle.partitions": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
    }
    session = pyspark.SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    atexit.register(session.stop)
    return session


ENGINES = {engine.dialect: engine for engine in (Sqlite, DuckDb, Postgres, MySql, Spark)}


def steps(database, has_dates=False):
    """The reporter with the engine's dialect, and then with none, where that is meant to run."""
    runs_with_none = ("duckdb", "postgres") if has_dates else ("sqlite", "duckdb", "postgres")
    return [f"sql dialect={database.dialect}", *(["sql"] if database.dialect in runs_with_none else [])]


def address(variable, server):
    if not os.environ.get(variable):
        pytest.skip(f"needs {server}: set {variable} to 'host=... port=... user=...', as in docs/deployment.md")
    return os.environ[variable]
