import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import pandas as pd

import rulekit

_ROWS_A_FRAME = 10_000
_RULER = re.compile(r" *-+( +-+)* *")
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)|\d+ rows? selected\.")


class FixedWidth(rulekit.Reader):
    """A table as a database's client prints it: the names, a run of dashes under each, and then the rows."""

    name: ClassVar[str] = "fixed-width"
    suffixes: ClassVar[tuple[str, ...]] = (".fwf", ".rpt")
    takes_options: ClassVar[tuple[str, ...]] = ("encoding",)
    unpacks: ClassVar[bool] = True

    def read(self) -> Iterator[pd.DataFrame]:
        with self.open_text() as file:
            lines = ((number, line.rstrip()) for number, line in enumerate(file, 1) if line.strip())
            heading, (_, ruler) = next(lines, (1, "")), next(lines, (2, ""))
            if not _RULER.fullmatch(ruler):
                raise rulekit.InputError(f"{self.path} has no line of dashes under the names of its columns.")
            starts = [0, *(run.start() for run in list(re.finditer("-+", ruler))[1:])]
            names = self._cells(*heading, starts)
            yield pd.DataFrame(columns=names)  # in case no row follows
            rows = (self._cells(number, line, starts) for number, line in lines if self._is_a_row(number, line))
            while some := list(itertools.islice(rows, _ROWS_A_FRAME)):
                yield pd.DataFrame(some, columns=names)

    def _is_a_row(self, number: int, line: str) -> bool:
        if is_count := _ROW_COUNT.fullmatch(line):
            self.note(f"Line {number} of {self.path} is a count of rows, and is skipped.")
        return not is_count

    def _cells(self, number: int, line: str, starts: list[int]) -> list[str]:
        if any(line[start - 1 : start].strip() for start in starts[1:]):
            raise rulekit.InputError(f"{self.path}, line {number}: a cell is wider than the dashes of its column.")
        return [line[start:stop].strip() for start, stop in itertools.pairwise([*starts, None])]

    @classmethod
    def examples(cls, folder: Path) -> Iterator[tuple[Path, pd.DataFrame]]:
        lines = ["sky        km   day", "---------- ---- ----------", "light rain  4.5 2024-03-01", "sun        NULL"]
        path = folder / "walks.rpt"
        path.write_text("\n".join([*lines, "", "(2 rows affected)"]), encoding="utf-8")
        yield path, pd.DataFrame({"sky": ["light rain", "sun"], "km": [4.5, None], "day": ["2024-03-01", None]})


@rulekit.hookimpl
def rulekit_readers() -> Iterator[type[rulekit.Reader]]:
    yield FixedWidth
