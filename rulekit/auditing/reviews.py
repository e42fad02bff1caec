"""Reviewing some rules: with proofs, and with what each does on any rows that are given."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rulekit.auditing import proofs
from rulekit.auditing.batch import Batch, Rules, as_rules, files_among
from rulekit.auditing.counts import line_count
from rulekit.auditing.review_counts import ReviewCounts
from rulekit.auditing.review_document import KINDS, Reviewed, finding_record, review_document
from rulekit.auditing.wording import Setting
from rulekit.document import Document
from rulekit.errors import plural
from rulekit.host.reporting import Result
from rulekit.model.judging import judged_on
from rulekit.model.models import Model
from rulekit.model.new_rows import Rows
from rulekit.model.sets import RuleSet
from rulekit.proving import DEFAULT_SECONDS, Decisions
from rulekit.proving.findings import IDLE_KINDS, MOST_OVERLAPS, Finding, findings_of
from rulekit.values import Value


@dataclass(frozen=True, eq=False, repr=False)
class Review(Result):
    """What is wrong with some rules, and what each does. docs/reviewing.md describes each field."""

    findings: list[dict[str, Any]]
    rules: pd.DataFrame
    inputs: tuple[Path, ...]
    notes: list[str]
    _reviewed: Reviewed

    @functools.cached_property
    def document(self) -> Document:
        return review_document(self.findings, self.rules, self._reviewed, self.notes)


def review(
    rules: Rules,
    data: Rows | None = None,
    target: str | None = None,
    *,
    flag: Iterable[Value] | None = None,
    time_limit: float = DEFAULT_SECONDS,
    **options: Any,
) -> Review:
    """Prove which rules do nothing, which conditions are needless, and where a table overlaps or has a gap.

    The proofs may take `time_limit` seconds. With rows, each rule also gets its figures on them. The other arguments
    are then as in `audit`.
    """
    loaded = proofs.with_orders(as_rules(rules, data, options), options)
    notes: list[str] = []
    batch = counts = None
    if data is None:
        proofs.refuse_options_of_rows({"target": target, "flag": flag, **options})
    else:  # first, so that a mistake in the rows does not wait for the proofs
        (loaded,), notes = judged_on([loaded], data, target, flag, options)
        batch = Batch([loaded], data, None, None, {"target": target, "group": "", **options})
        counts = ReviewCounts(batch)
        notes = [*batch.notes, *notes, *_blank_labels(batch, counts)]

    decisions = Decisions(loaded, time_limit)
    found, table = findings_of(decisions), _lines(loaded)
    notes += proofs.time_note(any(each.kind == "undecided" for each in found), time_limit)
    notes += _overlaps_note(found)
    if counts is not None:
        table = table.join(counts.table())
        found += counts.unseen_values()
        found += _unused(table, len(loaded), found)
    found.sort(key=lambda each: (len(loaded) if each.rule is None else each.rule, list(KINDS).index(each.kind)))
    reviewed = Reviewed(
        loaded, proofs.line_labels(loaded), decisions.outcomes, decisions.prover.declared,
        None if batch is None else Setting.of(batch), None if counts is None else counts.rows,
    )  # fmt: skip
    return Review(
        findings=[finding_record(each, reviewed) for each in found],
        rules=table.set_axis(pd.Index(reviewed.names[: len(table)], name="rule", dtype=object)),
        inputs=files_among(rules, loaded, *(batch.places if batch else ())),
        notes=notes,
        _reviewed=reviewed,
    )


def _lines(rules: RuleSet) -> pd.DataFrame:
    count = line_count(rules)
    about = [*map(rules.about, range(len(rules))), dict(rules.about_default) if isinstance(rules, Model) else {}]
    columns: dict[str, Sequence[Any]] = {
        "if": [*rules.if_texts, None],
        "then": rules.line_outcomes,
        "attributes": [{name: cell for name, cell in each.items() if name not in ("id", "action")} for each in about],
    }
    return pd.DataFrame({name: pd.Series(cells[:count], dtype=object) for name, cells in columns.items()})


def _unused(table: pd.DataFrame, rules: int, found: Sequence[Finding]) -> list[Finding]:
    """Where neither a proof nor a misspelt value says why."""
    idle = {each.rule for each in found if each.kind in (*IDLE_KINDS, "unseen")}
    rows = table["decides_rows" if "decides_rows" in table else "fits_rows"]
    return [Finding("unused", position) for position in range(rules) if not rows[position] and position not in idle]


def _blank_labels(batch: Batch, counts: ReviewCounts) -> Iterator[str]:
    if "target" in batch.columns and counts.labelled_rows < counts.rows * (1 - 1e-12):
        blank = plural(counts.rows - counts.labelled_rows, "row")
        yield f"{batch.columns['target']!r} is blank in {blank}. Rates are of the others."


def _overlaps_note(found: Sequence[Finding]) -> Iterator[str]:
    overlaps = pd.Series([each.rule for each in found if each.kind == "overlap"], dtype=int)
    if (overlaps.value_counts() >= MOST_OVERLAPS).any():
        yield f"Of the earlier rules that one overlaps, only the first {MOST_OVERLAPS} are named."
