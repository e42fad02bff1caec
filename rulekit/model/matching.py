"""Which rules cover each new row or basket."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.model.new_rows import Rows
from rulekit.model.rulesets import RuleSet
from rulekit.table.coverage import unpack_bits
from rulekit.table.table import Table
from rulekit.values import Array

_CELLS_A_PIECE = 1 << 22  # rules times rows


class Matches(NamedTuple):
    """Some lines of `match`, and the position in `table` of each line's row."""

    table: Table
    positions: Array
    lines: pd.DataFrame


def match(rules: RuleSet, rows: Rows, **options: Any) -> Iterator[pd.DataFrame]:
    """Stream the rules that cover each row of a frame or a file, or each basket of item names.

    Each piece has a line for a row and a rule that covers it: `row` and `rule`, both counted from 1, then
    `if`, `then` and the rule's saved measures. For a list, `decides` marks each row's first rule.
    """
    return (piece.lines for piece in matches(rules, rules.new_rows(rows, **options)))


def matches(rules: RuleSet, tables: Iterable[Table]) -> Iterator[Matches]:
    described = rules.to_frame()
    step = 64 * max(_CELLS_A_PIECE // (64 * max(len(rules), 16)), 1)
    earlier = 0
    for table in tables:
        coverage = table.coverage(rules)
        for start in range(0, max(len(table), 1), step):
            bits = coverage.bits_on(slice(start, start + step))
            row, rule = np.nonzero(unpack_bits(bits, min(step, len(table) - start)).T)
            lines = described.iloc[rule].reset_index(drop=True)
            lines.insert(0, "rule", rule + 1)
            lines.insert(0, "row", earlier + start + row + 1)
            if rules.ordered:
                lines["decides"] = np.diff(row, prepend=-1) > 0
            yield Matches(table, start + row, lines)
        earlier += len(table)
