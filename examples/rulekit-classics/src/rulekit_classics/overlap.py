from collections.abc import Callable, Iterator
from typing import Any

import click
import numpy as np

import rulekit
from rulekit.formats import percent
from rulekit.helpers import Grid, Meaning, Section, data_options, plural, report_options

_MOST_RULES = 2_000  # a count is kept for each pair
_OVERLAP = Meaning("Overlap", "Of the rows that either rule covers, the share that both do.")


@click.command()
@click.argument("rules")
@click.argument("data")
@click.option("--top", type=click.IntRange(1), default=10, metavar="N", help="How many pairs to show. By default 10.")
@data_options(new_rows=True)
@report_options
def overlap(rules: str, data: str, top: int, options: dict[str, Any], write: Callable[..., None]) -> None:
    """Find the pairs of saved rules that cover nearly the same rows."""
    saved = rulekit.load_rules(rules)
    if len(saved) > _MOST_RULES:
        raise rulekit.InputError(f"{rules} has {len(saved):,} rules. Keep at most {_MOST_RULES:,}, with 'filter'.")
    both, rows = _rows_in_common(saved, data, options)
    first, second = np.nonzero(np.triu(both, 1))
    shares = both[first, second] / (both[first, first] + both[second, second] - both[first, second])
    pairs = [
        {"rules": [int(first[i]) + 1, int(second[i]) + 1], "rows": int(both[first[i], second[i]]), "overlap": shares[i]}
        for i in np.argsort(-shares, kind="stable")[:top]
    ]
    write(_document(saved, pairs, len(shares), rows))


def _rows_in_common(rules: rulekit.RuleSet, data: str, options: dict[str, Any]) -> tuple[rulekit.Array, int]:
    """For each pair of rules, the rows that both cover; and the number of all rows, which are read in pieces."""
    both, rows = np.zeros((len(rules), len(rules)), np.int64), 0
    for table in rules.new_rows(data, **options):
        coverage = table.coverage(rules)
        for stretch in coverage.stretches():
            covers = coverage.row_lists(stretch).astype(np.int64)
            both += (covers @ covers.T).toarray()
        rows += len(table)
    return both, rows


def _document(rules: rulekit.RuleSet, pairs: list[dict[str, Any]], sharing: int, rows: int) -> rulekit.Document:
    lead = [f"Of {plural(len(rules), 'rule')} on {plural(rows, 'row')}, {plural(sharing, 'pair')} share any row."]
    sections = []
    if pairs:
        ifs, named = rules.to_frame()["if"], sorted({number for pair in pairs for number in pair["rules"]})
        cells = [[*pair["rules"], pair["rows"], percent(pair["overlap"])] for pair in pairs]
        sections = [
            Section("The closest pairs", [Grid(["Rule", "With", "Rows", _OVERLAP.label], cells)], terms=[_OVERLAP]),
            Section("Those rules", [Grid(["Rule", "IF"], [[number, ifs[number - 1]] for number in named])]),
        ]
    return rulekit.Document("Rules that overlap", lead, sections, [], {"rows": rows, "pairs": pairs})


@rulekit.hookimpl
def rulekit_commands() -> Iterator[click.Command]:
    yield overlap
