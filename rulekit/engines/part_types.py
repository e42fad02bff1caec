"""One type for each column of Parquet parts, and the SQL by which a part's cells mean what they would alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rulekit.errors import InputError

ArrowType: TypeAlias = Any

MACROS = """
    CREATE MACRO rounded(x, digits) AS CAST(printf('%.' || digits || 'g', x) AS DOUBLE);
    CREATE MACRO step_of_float16(x) AS pow(2, greatest(floor(log2(abs(x))), -14) - 10);
    CREATE MACRO as_float16(x) AS round_even(x / step_of_float16(x), 0) * step_of_float16(x);
    CREATE MACRO widened16(x) AS CASE
        WHEN x = 0 OR NOT isfinite(x) THEN x
        WHEN as_float16(rounded(x, 3)) = x THEN rounded(x, 3)
        WHEN as_float16(rounded(x, 4)) = x THEN rounded(x, 4)
        ELSE rounded(x, 5) END;
    CREATE MACRO widened32(x) AS CASE
        WHEN TRY_CAST(rounded(x, 6) AS FLOAT) = x THEN rounded(x, 6)
        WHEN TRY_CAST(rounded(x, 7) AS FLOAT) = x THEN rounded(x, 7)
        WHEN TRY_CAST(rounded(x, 8) AS FLOAT) = x THEN rounded(x, 8)
        ELSE x END;
"""
"""The last two are `reading.numbers.widened`. A float of 16 bits has 10 after its point, and exponents from -14."""
_MOST_DIGITS = 38  # of DuckDB's decimals
_TO_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}


def common_type(name: str, types: Mapping[Path, ArrowType]) -> ArrowType:
    """Whole numbers in one part and fractions in another are all numbers, and a column of blanks has no type."""
    holders = {_unwrapped(dtype): part for part, dtype in reversed(list(types.items())) if not pa.types.is_null(dtype)}
    families = {_family(dtype): part for dtype, part in holders.items()}
    if len(families) > 1:
        (one, holder), (other, part), *_ = sorted(families.items(), key=lambda pair: pair[1])
        raise InputError(f"The parts have different columns: {name!r} holds {one} in {holder}, and {other} in {part}.")
    if "numbers" in families:
        return _common_number(list(holders))
    if "dates" in families and len(holders) > 1:
        return pa.timestamp("us", "UTC" if any(getattr(each, "tz", None) for each in holders) else None)
    if "times" in families:
        return pa.time64("us")
    return next(iter(holders), pa.string())


def as_read(cell: str, own: ArrowType, common: ArrowType) -> str:
    """The SQL of a part's cell, which DuckDB has cast from its `own` type to the `common` one."""
    own = _unwrapped(own)
    if pa.types.is_duration(common):  # which Parquet stores as a plain number
        return f"to_microseconds({cell} {_TO_MICROSECONDS[getattr(own, 'unit', common.unit)]})"
    if pa.types.is_time(common):  # to which DuckDB may have added a zone
        return f"CAST({cell} AS TIME)"
    if pa.types.is_floating(own) and own.bit_width < common.bit_width:
        return f"widened{own.bit_width}({cell})"
    return cell


def refuse_misread_decimals(name: str, types: Mapping[Path, ArrowType]) -> None:
    for part, dtype in types.items():
        if pa.types.is_decimal(dtype) and dtype.precision > _MOST_DIGITS and duckdb.__version__.startswith("1."):
            raise InputError(
                f"In {part}, {name!r} has decimals of over {_MOST_DIGITS} digits, which DuckDB misreads before "
                "version 2. Upgrade DuckDB, or leave the column out with 'ignore'."
            )


def categories_of(name: str, types: Mapping[Path, ArrowType], has_order: bool) -> pd.CategoricalDtype | None:
    """What pandas declared. Unless the options give an order, one part must list every value of the others."""
    declared = {part: dtype for part, dtype in types.items() if pa.types.is_dictionary(dtype)}
    orders = {part: _order_in(part, name) for part, dtype in declared.items() if dtype.ordered and not has_order}
    if not any(orders.values()):
        return pd.CategoricalDtype() if declared else None
    fullest = max(orders, key=lambda part: len(orders[part]))
    for part, order in orders.items():
        if list(filter(set(order).__contains__, orders[fullest])) != order:
            raise InputError(
                f"{fullest} and {part} do not agree on the order of the values of {name!r}. Give it under 'order'."
            )
    return pd.CategoricalDtype(orders[fullest], ordered=True)


def _order_in(part: Path, name: str) -> list[str]:
    with pq.ParquetFile(part) as file:
        groups = (file.read_row_group(group, [name])[name] for group in range(file.num_row_groups))
        orders = (chunk.dictionary.to_pylist() for cells in groups for chunk in cells.chunks)
        return next(filter(None, orders), [])


def _common_number(types: list[ArrowType]) -> ArrowType:
    if len(types) == 1 and types[0] != pa.float16():
        return types[0]
    if any(map(pa.types.is_floating, types)):
        return pa.float64()
    if all(pa.types.is_integer(each) and each != pa.uint64() for each in types):
        return pa.int64()
    return pa.decimal128(_MOST_DIGITS, max(getattr(each, "scale", 0) for each in types))


def _unwrapped(dtype: ArrowType) -> ArrowType:
    return dtype.value_type if pa.types.is_dictionary(dtype) else dtype


def _family(dtype: ArrowType) -> str:
    types = pa.types
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype):
        return "numbers"
    if types.is_date(dtype) or types.is_timestamp(dtype):
        return "dates"
    if types.is_time(dtype) or types.is_duration(dtype):
        return "times" if types.is_time(dtype) else "durations"
    if "string" in str(dtype):
        return "containers of text" if types.is_nested(dtype) else "text"
    return str(dtype)
