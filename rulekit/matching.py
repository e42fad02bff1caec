"""Which rules cover each new row or basket."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulekit.data.coverage import unpack_bits
from rulekit.data.options import DataOptions
from rulekit.data.screening import case_twins
from rulekit.data.table import Table
from rulekit.reading.files import DataFile, basket_pieces
from rulekit.rules.ruleset import RuleSet

_CELLS_A_PIECE = 1 << 22


class NewRows:
    """A file of new rows, read in pieces by the column types that `rules` were made with."""

    def __init__(self, path: str | os.PathLike[str], rules: RuleSet, **options: Any) -> None:
        self.rules = rules
        self.file = DataFile(Path(path), DataOptions.checked(**{**rules.schema.lasting_options, **options}))
        self._named: dict[str, set[object]] = {}
        for condition in rules.conditions_used():
            self._named.setdefault(condition.column, set()).update(condition.values)
        self._twins: dict[str, str] = {}
        self.count = 0
        """The rows read so far."""

    def __iter__(self) -> Iterator[Table]:
        for piece in self.file.pieces(self._named):
            table = Table.for_rules(piece, self.rules, self.file.spelling)
            self.count += len(table)
            yield table
            self._look_for_twins(table)

    @property
    def notes(self) -> list[str]:
        return [*self.file.notes, *self._twins.values()]

    def _look_for_twins(self, table: Table) -> None:
        for name, values in self._named.items():
            by_case = {str(value).casefold(): value for value in values}
            for text in set(table.column(name).texts) - values:
                if twins := case_twins([by_case.get(str(text).casefold(), text), text]):
                    self._twins[name] = (
                        f"In {name!r}, the rules say {twins[0]!r} and the rows say {twins[1]!r}. "
                        "Letter case matters, so these do not match."
                    )


def match(
    rules: RuleSet, rows: pd.DataFrame | Iterable[Iterable[str]] | str | os.PathLike[str], **options: Any
) -> Iterator[pd.DataFrame]:
    """Stream the rules that cover each row of a DataFrame or a file, or each basket of item names.

    Each piece has a line for a row and a rule that covers it: `row` and `rule`, both counted from 1, then
    `if`, `then` and the rule's saved measures. For a list, `decides` marks each row's first rule.
    """
    tables: Iterable[Table]
    if isinstance(rows, str | os.PathLike):
        tables = NewRows(rows, rules, **options)
    elif isinstance(rows, pd.DataFrame):
        tables = [Table.for_rules(rows, rules)]
    else:
        items = [condition.column for condition in rules.conditions_used()]
        tables = (Table.for_rules(piece, rules) for piece in basket_pieces(map(set, rows), items))
    return (lines for _, _, lines in matches(rules, tables))


def matches(rules: RuleSet, tables: Iterable[Table]) -> Iterator[tuple[Table, Any, pd.DataFrame]]:
    """The lines of `match`, each piece with its table and the positions there of the lines' rows."""
    described = rules.to_frame()
    step = 64 * max(_CELLS_A_PIECE // (64 * max(len(rules), 16)), 1)
    earlier = 0
    for table in tables:
        coverage = table.coverage(rules)
        for start in range(0, max(len(table), 1), step):
            conditions = coverage.conditions(slice(start, start + step))
            bits = np.bitwise_and.reduce(conditions[rules.if_ids], axis=1)
            row, rule = np.nonzero(unpack_bits(bits, min(step, len(table) - start)).T)
            lines = described.iloc[rule].reset_index(drop=True)
            lines.insert(0, "rule", rule + 1)
            lines.insert(0, "row", earlier + start + row + 1)
            if rules.ordered:
                lines["decides"] = np.diff(row, prepend=-1) > 0
            yield table, start + row, lines
        earlier += len(table)
