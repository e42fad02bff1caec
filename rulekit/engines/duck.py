"""DuckDB: a user's relation, and the embedded engine that reads files."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb
import pandas as pd

from rulekit.engines.engine import MODULUS, Engine, Native, Stored, relation_pieces
from rulekit.engines.waiting import heeding_ctrl_c
from rulekit.reading.origin import Origin
from rulekit.threads import thread_count

_MEGABYTES, _MEGABYTES_A_THREAD = 700, 200  # past the larger of these, DuckDB works on disk
_STORED = {
    **dict.fromkeys(["tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"], Stored.WHOLE),
    **dict.fromkeys(["ubigint", "hugeint", "uhugeint"], Stored.WHOLE),
    **dict.fromkeys(["double", "decimal"], Stored.FRACTION),
    **dict.fromkeys(["date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"], Stored.MOMENT),
    **dict.fromkeys(["list", "array", "struct", "map", "union"], Stored.CONTAINER),
    "timestamp with time zone": Stored.MOMENT,
    "float": Stored.FLOAT32,
    "boolean": Stored.BOOLEAN,
    "interval": Stored.DURATION,
}
_FETCHED_AS_STORED = ("varchar", "enum", "time")  # of the other types, which are text to rules


class DuckDb(Engine):
    """A relation that reads files comes with their columns' `names`, and has one more column: each row's position."""

    name = "DuckDB"
    shortest_hashed_list = 8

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
        self._types = {name: kind.id for name, kind in zip(names, relation.types, strict=False)}
        super().__init__(relation, names, label, origin)

    def renamed(self, native: Native, names: Sequence[str]) -> Native:
        named = [*names, "row_position"][: len(native.columns)]
        return native.select(*(_sql(f"#{place}").alias(name) for place, name in enumerate(named, 1)))

    def selected(self, native: Native, kept: Sequence[str], added: Mapping[str, Native]) -> Native:
        return native.select(*map(duckdb.ColumnExpression, kept), *(made.alias(name) for name, made in added.items()))

    def number(self, name: str) -> Native:
        alias, stored = self.aliases[name], self.stored[name]
        if stored in (Stored.MOMENT, Stored.DURATION):
            return _sql(f"epoch_us({alias})")
        if stored in (Stored.WHOLE, Stored.BOOLEAN):
            return _sql(alias if stored is Stored.WHOLE else f"CAST({alias} AS INTEGER)")
        return _sql(f"NULLIF(CAST({alias} AS DOUBLE), CAST('NaN' AS DOUBLE))")

    def text(self, name: str) -> Native:
        text = _sql(f"CAST({self.aliases[name]} AS VARCHAR)")
        return text if self._reads_files else text.collate("binary")  # a file has no collation

    def hashed(self, native: Native, alias: str) -> Native:
        return _sql(f"CAST(hash({alias}) % {MODULUS} AS BIGINT)")

    def position(self) -> Native:
        return _sql("row_position" if self._reads_files else "row_number() OVER ()")

    def among(self, alias: str, texts: Sequence[str]) -> Native:
        """A subquery becomes a hash table."""
        return _sql(f"{alias} IN (SELECT unnest([{', '.join(map(quoted, texts))}]))")

    def cell(self, name: str) -> Native | None:
        if self.stored[name] is Stored.DURATION:
            return self.number(name)
        is_odd = self.stored[name] is Stored.TEXT and self._types[name] not in _FETCHED_AS_STORED
        return self.text(name) if is_odd else None

    def _stored(self) -> list[Stored]:
        return [_STORED.get(kind, Stored.TEXT) for kind in self._types.values()]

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
            self.connection.execute(f"ATTACH {quoted(database)} AS theirs (TYPE duckdb, READ_ONLY); USE theirs")


def quoted(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


def _sql(expression: str) -> Native:
    return duckdb.SQLExpression(expression)
