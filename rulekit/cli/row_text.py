"""Lines of CSV, made by Arrow's kernels. They are what the `csv` module would write, with `str` of each cell."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulekit.model.picked import Picked
from rulekit.reading.arrow_text import bytes_of, unchunked

Texts: TypeAlias = Any
"""An Arrow array of text, which may be in chunks."""
Series: TypeAlias = "pd.Series[Any]"

_TEXT = pa.large_string()  # the other kind ends at 2 GB
_CELLS_A_STRETCH, _FEWEST_LINES_A_STRETCH = 400_000, 4000  # a few megabytes, unless that is too few for a kernel
# Between these sizes, Arrow and NumPy write a float alike, but for the ".0" of a whole one.
_SMALLEST_PLAIN = 1.1e-4
_PLAIN_BELOW = {np.dtype(np.float32): 1e6, np.dtype(np.float64): 1e10}
_OF_ONE_TYPE = ("boolean", "date", "integer")  # of objects, so that equal cells are written alike


def delimited_lines(parts: Sequence[Picked], separator: str) -> list[bytes]:
    """In UTF-8, each with its line end. They are made a stretch at a time, so that the copies on the way are small."""
    filled = [part.trimmed() for part in parts if len(part.frame.columns)]
    makers = [_fields_of(part, separator) for part in filled]
    step = max(_CELLS_A_STRETCH // sum(len(part.frame.columns) for part in filled), _FEWEST_LINES_A_STRETCH)
    stretches = []
    for start in range(0, filled[0].line_count, step):
        *fields, last = (field for make in makers for field in make(slice(start, start + step)))
        stretches.append(_content(_joined([*fields, _joined([last, "\n"])], separator)))
    return stretches


def _fields_of(part: Picked, separator: str) -> Callable[[slice], list[Texts]]:
    """For a stretch of lines. Rows that lines pick are joined beforehand, and then pass for one field."""
    columns, rows = [_quoted(_texts(cells), separator) for _, cells in part.frame.items()], part.rows

    def fields(stretch: slice) -> list[Texts]:
        return [texts[stretch].cast(_TEXT) for texts in columns]

    if rows is None:
        return fields
    of_each_row = unchunked(_joined(fields(slice(None)), separator))
    return lambda stretch: [of_each_row.take(rows[stretch])]


def _joined(fields: Sequence[Texts | str], between: str = "") -> Texts:
    given = [pa.scalar(each, _TEXT) if isinstance(each, str) else each for each in (*fields, between)]
    return pc.binary_join_element_wise(*given)


def _content(texts: Texts) -> bytes:
    """The bytes of all."""
    chunks = texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]
    return b"".join(bytes_of(chunk)[1].data for chunk in chunks if len(chunk))


def _quoted(texts: Texts, separator: str) -> Texts:
    """Most columns need no quotes, which one look at all their bytes shows."""
    content = _content(texts)
    marks = [mark for mark in (separator, '"', "\n", "\r") if mark.encode() in content]
    if not marks:
        return texts
    texts = texts.cast(_TEXT)
    needs_quotes = pc.match_substring_regex(texts, f"[{''.join(marks)}]")
    escaped = pc.replace_substring(texts, '"', '""') if '"' in marks else texts
    return pc.if_else(needs_quotes, _joined(['"', escaped, '"']), texts)


def _texts(cells: Series) -> Texts:
    """Whatever is missing is empty."""
    kind = pd.api.types.infer_dtype(cells)
    if kind == "string":
        texts = pa.array(cells, from_pandas=True)
    elif cells.dtype.kind in "iu":
        texts = pa.array(cells).cast(_TEXT)
    elif cells.dtype == object and kind not in _OF_ONE_TYPE:
        texts = pa.array(list(map(str, cells.to_numpy())), _TEXT, mask=cells.isna().to_numpy())
    else:  # printing is slow, and there are often few different cells
        texts = _of_each_different(cells)
    return texts.cast(_TEXT).fill_null("") if texts.null_count else texts


def _of_each_different(cells: Series) -> Texts:
    codes, distinct = pd.factorize(cells)
    if cells.dtype.kind == "f":
        texts = _of_floats(distinct.to_numpy())
    elif isinstance(distinct, pd.DatetimeIndex):
        texts = _of_moments(distinct)
    else:
        texts = pa.array(list(map(str, distinct.to_numpy(object))), _TEXT)
    return texts.take(pa.array(codes, mask=codes < 0))


def _of_floats(numbers: Any) -> Texts:
    if numbers.dtype not in _PLAIN_BELOW:
        return pa.array(list(map(str, numbers)), _TEXT)
    texts, sizes = pa.array(numbers).cast(_TEXT), np.abs(numbers)
    texts = pc.if_else(numbers == np.floor(numbers), _joined([texts, ".0"]), texts)
    return _with_own_text(texts, numbers, (sizes < _SMALLEST_PLAIN) | (sizes >= _PLAIN_BELOW[numbers.dtype]))


def _of_moments(moments: pd.DatetimeIndex) -> Texts:
    """pandas writes a fraction of a second only where there is one, and then the distance from UTC."""
    local = moments.tz_localize(None)
    texts = pa.array(local.to_numpy().astype("datetime64[us]")).cast(_TEXT)
    texts = pc.replace_substring(texts, ".000000", "")
    if moments.tz is not None:
        _, firsts, zones = np.unique(local - moments.tz_convert(None), return_index=True, return_inverse=True)
        endings = [re.sub(r".* [\d:.]+", "", str(moment)) for moment in moments[firsts]]
        texts = _joined([texts, pa.array(endings, _TEXT).take(zones)])
    return _with_own_text(texts, moments, np.asarray(local.nanosecond != 0))


def _with_own_text(texts: Texts, cells: Any, are_unusual: Any) -> Texts:
    if not are_unusual.any():
        return texts
    return pc.replace_with_mask(texts, pa.array(are_unusual), pa.array(list(map(str, cells[are_unusual])), _TEXT))
