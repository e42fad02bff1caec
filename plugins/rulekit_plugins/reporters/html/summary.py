"""What the page says first of a result, and the table of its rules: a model's lines, or a set's first rules."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.formats import amount, percent
from rulekit.helpers import MEASURES, Counts, LineBars, Overview, format_conditions, plural
from rulekit_plugins.reporters.html.pool import READABLE, Pool, printed_ifs, printed_thens
from rulekit_plugins.reporters.html.sheets import (
    WRONG,
    Key,
    Sheet,
    SheetColumn,
    Wording,
    as_column,
    bars,
    figures,
    right_and_wrong,
    rule_numbers,
)

_TOP = 10  # of a set that is too long to read whole
_MOST_EMPTY = 3  # so few rules with no rows are a finding. More are clutter
_KEYWORDS = {"base": "BASE", "default": "ELSE"}
_SHADES = ("c0", "c4", "c2", "c3", "c7")  # of page.css. None is orange, which stands for what is unwanted
_UNDEFINED_WITH_NO_ROWS = ("confidence", "lift", "mean", "difference")


class Summary(NamedTuple):
    """`names`, `wordings`, `rows` and each column have an entry for each line that the page shows."""

    findings: Sequence[str]
    """What was found. The first sentence is set large."""
    how_to_read: str = ""
    names: Sequence[int | str] = ()
    """A rule's number, `default` or `base`."""
    wordings: Sequence[Wording] = ()
    rows: Sequence[float] = ()
    """The training rows that the line's figures are about."""
    columns: Sequence[SheetColumn] = ()
    headings: Mapping[int, str] = {}


class Lines(NamedTuple):
    shown: Sheet
    folded: Sheet | None
    """The rules that have no row, if they are many."""


def summary_of(run: rulekit.Run, pool: Pool) -> Summary:
    return _of_set(run, pool) if run.overview is None else _of_model(run.overview)


def lines_of(run: rulekit.Run, summary: Summary) -> Lines | None:
    """None if there are none, or if a stage has restated a set's rules and there is nothing to add."""
    is_restated = any(section.restates_columns and not section.technical for _, section in run.sections)
    if not summary.names or (is_restated and not run.rules.decides and run.held_out is None):
        return None
    wordings = SheetColumn("Rule", summary.wordings, look="rule")
    held_out = list(map(as_column, run.held_out_columns(summary.names)))
    training = [column for column in summary.columns if not (held_out and column.look == "range")]  # theirs is fairer
    positions = [name - 1 if isinstance(name, int) else None for name in summary.names]
    attributes = [as_column(column) for column in run.attribute_columns(positions) if any(column.cells)]
    ids = [column for column in attributes if column.label == "id"]
    described = [rule_numbers(summary.names), *ids, wordings, *(each for each in attributes if each not in ids)]
    sheet = Sheet([*described, *training, *held_out], summary.headings)
    rows = list(summary.rows)
    if run.held_out is not None:
        rows = (run.held_out["held_out_rows"].loc[list(summary.names)] + rows).tolist()
    empty = {line for line, name in enumerate(summary.names) if isinstance(name, int) and not rows[line]}
    if len(empty) <= _MOST_EMPTY or len(empty) == len(rows):
        return Lines(sheet, None)
    others = [line for line in range(len(rows)) if line not in empty]
    return Lines(sheet.take(others), Sheet(described).take(sorted(empty)))


def measure(name: str, counts: Counts) -> SheetColumn:
    """A figure of rules that are each judged on their own."""
    values = counts.measure(name)
    if name in _UNDEFINED_WITH_NO_ROWS:
        values = np.where(counts.covered > 0, values, np.nan)
    return figures(MEASURES[name].label, values.tolist(), MEASURES[name].format, MEASURES[name].meaning)


def _of_model(overview: Overview) -> Summary:
    description, counts, ifs = overview.description, overview.counts, printed_ifs(overview.model)
    wordings = [
        Wording([], outcome, _KEYWORDS[line.name]) if line.rule is None else Wording(ifs[line.rule], outcome)
        for line, outcome in zip(counts.lines, description.outcomes, strict=True)
    ]
    columns = [_model_bars(description.bars), *map(as_column, description.columns)]
    names = list(overview.profile.index)
    findings = overview.findings
    if overview.model.gives_actions and description.overall:  # a policy is known by its volume and what it catches
        findings = [description.overall, *(each for each in findings if each != description.overall)]
    return Summary(findings, overview.how_to_read, names, wordings, counts.rows.tolist(), columns, description.headings)


def _model_bars(drawn: LineBars) -> SheetColumn:
    """A colour for each class would not do for many, so bars by class become right and wrong."""
    if drawn.predicted is not None:
        right, rows = drawn.values[np.arange(len(drawn.values)), list(drawn.predicted)], drawn.values.sum(axis=1)
        return right_and_wrong(right / np.where(rows > 0, rows, np.nan))
    shades = itertools.cycle(_SHADES)
    keys = [
        Key(name, WRONG.colour if place == drawn.against else next(shades)) for place, name in enumerate(drawn.series)
    ]
    return bars(drawn.values, keys)


def _of_set(run: rulekit.Run, pool: Pool) -> Summary:
    table, total = run.table, len(run.rules)
    rows = plural(table.total, _unit(table))
    if not total:
        return Summary([f"No rule was found in the {rows}."])
    places = pool.places if total <= READABLE else pool.places[:_TOP]
    rules = run.rules.take(places)
    counts = table.coverage(rules).counts()
    about = "what occurs together" if table.target is None else f"what goes with {table.target}"
    findings = [f"{plural(total, 'rule')} {'describes' if total == 1 else 'describe'} {about} in {rows}."]
    if counts.covered[0]:
        findings.append(_example(run, int(places[0]), counts))
    findings = next((list(section.findings) for _, section in run.sections if section.findings), findings)
    if table.baskets is not None:
        findings.append("On this page, each basket is called a row.")
    how = "Each rule is judged on its own, and a row may fit several of them or none."
    if len(places) < total:
        strongest = "strongest: those that are right for the most rows beyond what chance would give"
        if table.numbers is not None:
            strongest = f"strongest: those whose rows move the total of {table.target} the most"
        how = f"These are the {f'first {len(places)}' if pool.in_own_order else f'{len(places)} {strongest}'}. {how}"
    wordings = list(map(Wording, printed_ifs(rules), printed_thens(rules)))
    return Summary(findings, how, (places + 1).tolist(), wordings, counts.covered.tolist(), _set_columns(table, counts))


def _unit(table: rulekit.Table) -> str:
    return "row" if table.baskets is None else "basket"


def _example(run: rulekit.Run, position: int, counts: Counts) -> str:
    """The first of `counts` is the rule at `position`."""
    unit = _unit(run.table)
    which = f"{'where' if unit == 'row' else 'with'} {format_conditions(run.rules[position].conditions)}"
    group = f"the {plural(counts.covered[0], unit)} {which} (rule {run.rules.rule_names[position]})"
    if run.table.numbers is not None:
        mean = counts.measure("mean")[0]
        overall = amount(mean - counts.measure("difference")[0])
        return f"For example, {run.table.target} averages {amount(mean)} in {group}, against {overall} in all {unit}s."
    share, overall = percent(counts.measure("confidence")[0]), percent(counts.then[0] / counts.total)
    then = format_conditions(run.rules[position].then)
    return f"For example, {share} of {group} have {then}, against {overall} of all {unit}s."


def _set_columns(table: rulekit.Table, counts: Counts) -> list[SheetColumn]:
    if counts.number_sums is not None:
        differences = counts.measure("difference")
        sides = [Key("below the overall mean", WRONG.colour), Key("above it", "c0")]
        drawn, names = bars(np.column_stack([-differences, differences]), sides), ["mean", "difference", "covered"]
    elif table.target is None:
        drawn, names = bars(counts.measure("lift")[:, None], [Key("lift", "c0")]), ["lift", "confidence", "covered"]
    else:
        right = np.where(counts.covered > 0, counts.measure("confidence"), np.nan)
        drawn, names = right_and_wrong(right), ["confidence", "lift", "covered"]
    return [drawn, *(measure(name, counts) for name in names)]
