"""How each dialect of SQL spells a cell so that it means what rulekit reads. Exports write these; imports know them."""

import dataclasses
import re
from dataclasses import dataclass

from rulekit.reading.number_text import TRUTH_WORDS


@dataclass(frozen=True)
class SqlForms:
    """Each form is SQL in which CELL stands for a column, and VALUE for a constant."""

    text: str = "TRIM(CELL)"
    """Text without its padding."""
    uncollated: str | None = None
    """A cell for `text` that tells all characters apart, where `text` would keep the column's collation."""
    number: str = "CELL"
    """For a database in which any column may hold its numbers as text. Text that is no plain number is NULL."""
    spelled_number: str | None = None
    """The same for numbers such as $1,200. VALUE is an expression that reads such a text."""
    unless_nan: str = "VALUE"
    """VALUE, or NULL if the cell is NaN, for a database that would take NaN for the largest number."""
    stop: str | None = None
    """An error, for a text that cannot be read. It is NULL for a NULL."""
    boolean: str = "CELL"
    date: str = "CELL"
    zoned_date: str | None = None
    """In UTC, for a database in which `date` would follow the connection's time zone."""
    date_value: str = "TIMESTAMP VALUE"
    date_as_value: str = "CELL"
    """`date` in the very type of `date_value`, for a NULLIF that allows no other."""
    time: str = "CELL"
    time_value: str = "TIME VALUE"
    any_moment: str | None = None
    """A date or a time that is only tested for NULL, where some database could not run `date` and `time`."""
    is_float32: str | None = None
    """Whether a cell that holds the 32-bit float nearest to VALUE comes from a column of such floats."""
    narrowed_value: str | None = None
    """A short decimal in the column's own type."""
    has_booleans: bool = True

    # For formulas. With None, one that needs the form is refused.
    date_micros: str | None = None
    """The microseconds since 1970 of a cell in the form `date`."""
    time_micros: str | None = None
    """The microseconds since midnight of a cell in the form `time`."""
    printed_number: str | None = None
    """A number as the text that it prints as, so that a 32-bit 0.3 widens to 0.3."""
    by_codes: str | None = None
    """A text that sorts by its character codes."""
    floor: str = "FLOOR(CELL)"

    @staticmethod
    def of(dialect: str | None) -> "SqlForms":
        """For a dialect of sqlglot. None is what SQLite, DuckDB and PostgreSQL have in common."""
        return _FORMS.get(dialect, SqlForms())

    @staticmethod
    def fill(form: str, cell: str = "", value: str = "") -> str:
        return re.sub("CELL|VALUE", lambda word: cell if word[0] == "CELL" else value, form)


def _padding(characters: str) -> str:
    return f"'^[{characters}]+|[{characters}]+$'"


def _sqlite_moment(function: str, length: int) -> str:
    """SQLite rounds to milliseconds, so the fraction after the first `length` characters is put back as text."""
    whole = f"SUBSTR(CELL, 1, {length}) || LTRIM(SUBSTR(CELL, {length + 1}), '.0123456789')"
    fraction = f"SUBSTR(PRINTF('%.6f', '0' || SUBSTR(CELL, {length + 1}, 7)), 2)"
    return f"({function}({whole}) || RTRIM({fraction}, '.0'))"


def _sqlite_micros(day: str, length: int) -> str:
    """`day` goes before a time that has none. The fraction follows the first `length` characters."""
    seconds = f"STRFTIME('%s', {day}SUBSTR(CELL, 1, {length}))"
    return f"{seconds} * 1000000 + ROUND(('0' || SUBSTR(CELL, {length + 1})) * 1000000)"


def _spark_micros(moment: str) -> str:
    """TIMESTAMPDIFF would go through the connection's time zone, which skips an hour each spring."""
    return f"CAST({moment} - CAST('1970-01-01' AS TIMESTAMP_NTZ) AS DECIMAL(20, 6)) * 1000000"


def _truth_in(text: str) -> str:
    trues, falses = (", ".join(f"'{word}'" for word in TRUTH_WORDS if TRUTH_WORDS[word] == truth) for truth in (1, 0))
    return f"CASE WHEN LOWER({text}) IN ({trues}) THEN TRUE WHEN LOWER({text}) IN ({falses}) THEN FALSE END"


# In SQLite a comparison with a CAST converts a text that is a plain number, and one with +CELL converts nothing.
# Taking away '0' converts it too, and in the other databases leaves the column's type as it is.
_NUMBER = "CASE WHEN CAST(CELL AS DOUBLE PRECISION) = CELL THEN CELL - '0' END"
_SPELLED_NUMBER = "CASE WHEN +CELL = CELL - '0' THEN CELL WHEN CELL IS NOT NULL THEN VALUE END"
_AS_TEXT = "TRIM(CAST(CELL AS VARCHAR))"
_OVERFLOW = f"ABS(-9223372036854775807 - LENGTH(SUBSTR({_AS_TEXT}, 1, 1)))"  # SQLite has no function for an error

# What str.strip removes, as code points and for two families of regular expressions.
_SPACE_CODES = ",".join(str(code) for code in range(ord("\N{IDEOGRAPHIC SPACE}") + 1) if chr(code).isspace())
_SPACES = _padding(r"\t-\r\x1c-\x1f\x85\p{Z}")
_POSTGRES_SPACES = _padding(r"\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000")
_ESCAPED_SPACES = _SPACES.replace("\\", "\\\\")

_POSTGRES = SqlForms(
    text=f"REGEXP_REPLACE(CAST(CELL AS TEXT) COLLATE \"default\", {_POSTGRES_SPACES}, '', 'g')",
    unless_nan="CASE WHEN CAST(CELL AS DOUBLE PRECISION) <> 'NaN' THEN VALUE END",
    # Seconds since 1970 ignore the connection's zone. SQLite, which would misread a CAST, refuses EXTRACT and TIME.
    date="EXTRACT(EPOCH FROM CELL)",
    date_value="EXTRACT(EPOCH FROM TIMESTAMP VALUE)",
    is_float32="CAST(CAST(CELL AS VARCHAR) AS DOUBLE PRECISION) = VALUE",
    narrowed_value="COALESCE(VALUE, CELL)",
    date_micros="ROUND(CELL * 1000000)",
    time_micros="ROUND(EXTRACT(EPOCH FROM CELL) * 1000000)",
    printed_number="CAST(CELL AS VARCHAR)",
    by_codes='CELL COLLATE "C"',
)
_DUCKDB = dataclasses.replace(
    _POSTGRES,
    text=f"REGEXP_REPLACE(CAST(CELL AS VARCHAR) COLLATE \"binary\", {_SPACES}, '', 'g')",
    # By its text, since DuckDB settles even ISNAN by Parquet's statistics, which leave NaN out.
    unless_nan="CASE WHEN LOWER(CAST(CELL AS VARCHAR)) NOT IN ('nan', '-nan') THEN VALUE END",
    # DuckDB 2.0 misjudges the range of a bare TIMESTAMP_NS, _MS or _S here, and takes a comparison for always true.
    date="EXTRACT(EPOCH FROM CELL + INTERVAL '0' SECOND)",
    by_codes="CELL",
)
_COMMON = dataclasses.replace(
    _DUCKDB,
    text="TRIM(CAST(CELL AS VARCHAR), ' \t\N{NO-BREAK SPACE}\r\n')",  # as they are: the three share no escape
    # SQLite has no such collation, but needs none here, and does not look up one that a subquery hides.
    uncollated='(SELECT CAST(CELL AS VARCHAR) COLLATE "C")',
    number=_NUMBER,
    spelled_number=_SPELLED_NUMBER,
    stop=_OVERFLOW,
    boolean=_truth_in(_AS_TEXT),
    any_moment=f"CASE WHEN TRIM({_AS_TEXT}, '0123456789') <> {_AS_TEXT} THEN CELL END",  # unlike a blank or NA
    printed_number=None,  # SQLite prints only 15 digits
    by_codes=None,
)
_MYSQL = SqlForms(
    # With no backslash, since a server may or may not take that for an escape.
    text=f"REGEXP_REPLACE(CONVERT(CELL USING utf8mb4) COLLATE utf8mb4_bin, {_padding('[:space:]')}, '')",
    zoned_date="CASE WHEN UNIX_TIMESTAMP(CELL) > 0 "
    "THEN TIMESTAMPADD(MICROSECOND, UNIX_TIMESTAMP(CELL) * 1000000, TIMESTAMP '1970-01-01 00:00:00') ELSE CELL END",
    # In MySQL 9, IN matches times only if both sides have the same type.
    time="CAST(CELL AS TIME(6))",
    time_value="CAST(VALUE AS TIME(6))",
    is_float32="CAST(CAST(CELL AS CHAR) AS DOUBLE) <> CELL",
    date_micros="TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', CELL)",
    time_micros="FLOOR(TIME_TO_SEC(CELL)) * 1000000 + MICROSECOND(CELL)",  # only MariaDB's seconds have a fraction
    printed_number="CAST(CELL AS CHAR)",
    by_codes="CAST(CONVERT(CELL USING utf8mb4) AS BINARY)",
)
_SPARK = SqlForms(
    text=f"REGEXP_REPLACE(CAST(CELL AS STRING), {_ESCAPED_SPACES}, '')",
    unless_nan="CASE WHEN NOT ISNAN(CELL) THEN VALUE END",
    date="CAST(CELL AS TIMESTAMP_NTZ)",
    zoned_date="CASE WHEN TYPEOF(CELL) = 'timestamp_ntz' THEN CAST(CELL AS TIMESTAMP_NTZ) ELSE CAST('1970-01-01' AS "
    "TIMESTAMP_NTZ) + UNIX_MICROS(CAST(CELL AS TIMESTAMP)) * INTERVAL '0.000001' SECOND END",
    date_value="CAST(VALUE AS TIMESTAMP_NTZ)",
    time="SUBSTRING(CAST(CAST(CONCAT('1970-01-01 ', CAST(CELL AS STRING)) AS TIMESTAMP_NTZ) AS STRING), 12)",
    time_value="VALUE",
    is_float32="TYPEOF(CELL) = 'float'",
    date_micros=_spark_micros("CELL"),
    time_micros=_spark_micros("CAST(CONCAT('1970-01-01 ', CELL) AS TIMESTAMP_NTZ)"),
    printed_number="CAST(CELL AS STRING)",
    by_codes="CELL",
)
_TSQL = SqlForms(
    text="TRIM(CONCAT(NCHAR(9), NCHAR(10), NCHAR(13), NCHAR(32), NCHAR(160)) FROM CAST(CELL AS NVARCHAR(4000))) "
    "COLLATE Latin1_General_BIN2",
    date_value="CAST(VALUE AS DATETIME2)",
    time_value="CAST(VALUE AS TIME)",
    has_booleans=False,
)
_TIME_AS_TEXT = SqlForms(time_value="VALUE")
_FORMS: dict[str | None, SqlForms] = {
    None: _COMMON,
    "sqlite": SqlForms(
        text=f"TRIM(CELL, CHAR({_SPACE_CODES}))",
        number=_NUMBER,
        spelled_number=_SPELLED_NUMBER,
        stop=_OVERFLOW,
        boolean=_truth_in(_AS_TEXT),
        date=_sqlite_moment("DATETIME", len("2024-12-31 17:30:00")),
        date_value="VALUE",
        time=_sqlite_moment("TIME", len("17:30:00")),
        time_value="VALUE",
        date_micros=_sqlite_micros("", len("2024-12-31 17:30:00")),
        time_micros=_sqlite_micros("'1970-01-01 ' || ", len("17:30:00")),
        by_codes="CELL",
        floor="CAST(CELL AS INTEGER) - (CELL < CAST(CELL AS INTEGER))",  # some builds have no FLOOR
    ),
    "duckdb": _DUCKDB,
    "postgres": _POSTGRES,
    "mysql": _MYSQL,
    "spark": _SPARK,
    "databricks": _SPARK,
    "tsql": _TSQL,
    "fabric": _TSQL,
    "oracle": dataclasses.replace(
        _TIME_AS_TEXT,
        text=f"REGEXP_REPLACE(CELL, {_padding('[:space:]')}, '')",
        date_as_value="CAST(CELL AS TIMESTAMP)",
        has_booleans=False,
    ),
    "hive": _TIME_AS_TEXT,
    "spark2": _TIME_AS_TEXT,
    "bigquery": SqlForms(text="TRIM(CAST(CELL AS STRING))", date="CAST(CELL AS DATETIME)", date_value="DATETIME VALUE"),
    "snowflake": SqlForms(text=r"TRIM(CAST(CELL AS VARCHAR), ' \t\n\r\u00a0')"),
}
