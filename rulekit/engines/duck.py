"""DuckDB: a user's relation, and the embedded engine that reads files."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb
import pandas as pd

from rulekit.engines.engine import FIRST_DAY, LAST_DAY, MODULUS, Engine, Native, Stored, heeding_ctrl_c, relation_pieces
from rulekit.reading.origin import Origin
from rulekit.threads import thread_count

_MEGABYTES, _MEGABYTES_A_THREAD = 700, 200  # past the larger of these, DuckDB works on disk
_STORED = {
    **dict.fromkeys(["tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"], Stored.WHOLE),
    **dict.fromkeys(["ubigint", "hugeint", "uhugeint"], Stored.WHOLE),
    **dict.fromkeys(["double", "decimal"], Stored.FRACTION),
    **dict.fromkeys(["date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"], Stored.MOMENT),
    **dict.fromkeys(["list", "array", "struct", "map", "union"], Stored.CONTAINER),
    **dict.fromkeys(["timestamp with time zone", "timestamptz_ns"], Stored.MOMENT),
    "float": Stored.FLOAT32,
    "boolean": Stored.BOOLEAN,
    "interval": Stored.DURATION,
}
_FETCHED_AS_STORED = ("varchar", "enum", "time")  # of the other types, which are text to rules
_MOST_PLAIN_DIGITS = 18  # DuckDB 1 makes a longer decimal the nearest double only by way of text


class DuckDb(Engine):
    """A relation that reads files comes with their columns' `names`, and has one more column: each row's position."""

    name = "DuckDB"
    shortest_hashed_list = 8
    joins_to_lists = True

    def __init__(
        self,
        relation: Native,
        label: str = "the DuckDB relation",
        origin: Origin | None = None,
        session: "Session | None" = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._session, self._reads_files = session, names is not None
        names = names or relation.columns
        self._types = dict(zip(names, relation.types, strict=False))
        super().__init__(relation, names, label, origin)

    @property
    def native_columns(self) -> list[str]:
        return [*super().native_columns, "row_position"] if self._reads_files else super().native_columns

    def renamed(self, native: Native, names: Sequence[str]) -> Native:
        named = [*names, "row_position"][: len(native.columns)]
        return native.select(*(_sql(f"#{place}").alias(name) for place, name in enumerate(named, 1)))

    def selected(self, native: Native, kept: Sequence[str], added: Mapping[str, Native]) -> Native:
        return native.select(*map(duckdb.ColumnExpression, kept), *(made.alias(name) for name, made in added.items()))

    def number(self, name: str) -> Native:
        cell, stored, kind = self._plain(name), self.stored[name], self._types[name]
        if stored is Stored.MOMENT and kind.id.endswith("_ns"):  # rounded down, even before 1970
            return _sql(f"epoch_ns({cell}) // 1000 - CAST(epoch_ns({cell}) % 1000 < 0 AS INTEGER)")
        if stored in (Stored.MOMENT, Stored.DURATION):
            return _sql(f"epoch_us({cell})")
        if stored in (Stored.WHOLE, Stored.BOOLEAN):
            return _sql(cell if stored is Stored.WHOLE else f"CAST({cell} AS INTEGER)")
        if kind.id == "decimal" and dict(kind.children)["precision"] > _MOST_PLAIN_DIGITS:
            cell = f"CAST({cell} AS VARCHAR)"
        return _sql(f"CAST({cell} AS DOUBLE)")

    def text(self, name: str) -> Native:
        text = _sql(f"CAST({self._plain(name)} AS VARCHAR)")
        return text if self._reads_files else text.collate("binary")  # a file has no collation

    def hashed(self, native: Native, alias: str) -> Native:
        return _sql(f"CAST(hash({alias}) % {MODULUS} AS BIGINT)")

    def position(self) -> Native:
        return _sql("row_position" if self._reads_files else "row_number() OVER ()")

    def among(self, alias: str, texts: Sequence[str]) -> Native:
        """A subquery becomes a hash table."""
        return _sql(f"{alias} IN (SELECT unnest([{', '.join(map(quoted, texts))}]))")

    def among_in_order(self, native: Native, alias: str, texts: Sequence[str]) -> Native:
        """An enum is a hash table too."""
        return _sql(f"TRY_CAST({alias} AS ENUM({', '.join(map(quoted, texts))})) IS NOT NULL")

    def cell(self, name: str) -> Native | None:
        if self.stored[name] is Stored.DURATION:
            return self.number(name)
        if self.stored[name] is Stored.MOMENT:
            return _sql(self._plain(name))
        is_odd = self.stored[name] is Stored.TEXT and self._types[name].id not in _FETCHED_AS_STORED
        return self.text(name) if is_odd else None

    def _plain(self, name: str) -> str:
        """The SQL of a column with NULL for NaN, a day for an endless date, and text for bytes."""
        alias, kind = self.aliases[name], self._types[name]
        if kind.id in ("float", "double"):
            # Parquet's statistics leave NaN out. Unless it was told so, DuckDB drops any test that it can foresee.
            unforeseen = alias if self._reads_files else f"nextafter({alias}, random())"
            return f"CASE WHEN NOT isnan({unforeseen}) THEN {alias} END"
        if self.stored[name] is Stored.MOMENT and not kind.id.endswith("_ns"):  # which cannot hold those days
            first, last = (f"CAST('{day} 00:00:00+00' AS {kind})" for day in (FIRST_DAY, LAST_DAY))
            return f"CASE {alias} WHEN '-infinity' THEN {first} WHEN 'infinity' THEN {last} ELSE {alias} END"
        return f"coalesce(TRY(decode({alias})), CAST({alias} AS VARCHAR))" if kind.id == "blob" else alias

    def _stored(self) -> list[Stored]:
        return [_STORED.get(kind.id, Stored.TEXT) for kind in self._types.values()]

    def _pieces(self, native: Native) -> Iterator[pd.DataFrame]:
        cancel = self._session.connection.interrupt if self._session else None  # a relation hides its connection
        return heeding_ctrl_c(relation_pieces(native), cancel)


class Session:
    """An embedded DuckDB that keeps to little memory and downloads nothing. Its folder goes when it does."""

    def __init__(self, database: str | None = None) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="rulekit-", ignore_cleanup_errors=True)
        settings: dict[str, Any] = {
            "threads": thread_count(),
            "memory_limit": f"{max(_MEGABYTES, _MEGABYTES_A_THREAD * thread_count())}MB",
            "temp_directory": self.folder.name,
            "autoinstall_known_extensions": False,
        }
        self.connection = duckdb.connect(config=settings)
        self.connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        if database is not None:
            self._attach(database)

    def _attach(self, database: str) -> None:
        """Under the name that DuckDB always gives the file, since its views may use that. It could even be memory."""
        self.connection.execute("ATTACH ':memory:' AS rulekit_session; USE rulekit_session; DETACH memory")
        self.connection.execute(f"ATTACH {quoted(database)} (TYPE duckdb, READ_ONLY)")
        ((name,),) = self.connection.execute(
            "SELECT database_name FROM duckdb_databases() WHERE readonly AND path IS NOT NULL"
        ).fetchall()
        self.connection.execute(f"USE {_identifier(name)}.main")


def quoted(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _sql(expression: str) -> Native:
    return duckdb.SQLExpression(expression)
