"""A run that is fitted to some of the rows, and measured on the others."""

import copy
import dataclasses
from collections.abc import Callable

from rulekit.errors import InputError, plural
from rulekit.host.run import Interrupted, Run
from rulekit.host.unseen.answers import answers_for, within
from rulekit.host.unseen.estimating import Method, estimate_of
from rulekit.host.unseen.gauges import gauges_for
from rulekit.host.unseen.lines import held_out_lines
from rulekit.host.unseen.splitting import Part, Splitter
from rulekit.host.unseen.validation import NO_ESTIMATE, given_rules_notes, positive_of
from rulekit.reading.saved import Reading
from rulekit.table.table import Table


def check_share(share: object) -> None:
    if not isinstance(share, float) or not 0 < share < 1:
        raise InputError(f"holdout must be a share between 0 and 1, such as 0.25, not {share!r}.")


def run_with_holdout(table: Table, share: float, seed: int, fit: Callable[[Table], Run]) -> Run:
    splitter = Splitter(table, seed)
    part = splitter.held_out(share)
    if not len(part.rows):
        raise InputError(f"A holdout of {share:g} takes none of these {plural(len(table), 'row')}. Raise it.")
    try:
        run = _as_of_whole(fit(part.rest().table()), table, share)
    except Interrupted as stop:
        stop.run = stop.run and _as_of_whole(stop.run, table, share)
        raise
    return _measured(run, part, splitter)


def _as_of_whole(run: Run, table: Table, share: float) -> Run:
    """The notes and the saved data options are those of the user's table, and not of the part taken from it."""
    rules = copy.copy(run.rules)
    rules.reading = Reading(rules.reading.columns, table.options)
    return dataclasses.replace(run, rules=rules, holdout=share, _whole=table)


def _measured(run: Run, part: Part, splitter: Splitter) -> Run:
    held, whole = part.table(), part.whole
    lines, legend = held_out_lines(run.rules, run.table, held)
    unseen = within(part, answers_for(run.rules, whole, positive_of(run.rules)), splitter.copies)
    measured = [(gauge, gauge.measure(unseen)) for gauge in gauges_for(run.rules, run.table, whole)]
    method = Method(
        plural(held.total, "held-out row"),
        f"This comes from {plural(held.total, 'row')}, held out at random. The rules are fitted to the other "
        f"{plural(run.table.total, 'row')}.",
    )
    estimate = estimate_of(run.rules, whole, unseen, measured, method)
    notes = list(given_rules_notes(run))
    if estimate is None and len(run.rules):
        notes = [f"{NO_ESTIMATE} as a whole: the {plural(held.total, 'held-out row')} cannot give one."]
    notes += [
        f"The {' and '.join(each.gives_artifacts)} of {each.name} leave out the held-out rows."
        for each in run.components
        if each.gives_artifacts
    ]
    return dataclasses.replace(run, estimate=estimate, held_out=lines, held_out_legend=legend, unseen_notes=notes)
