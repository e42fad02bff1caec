"""Refusing a table, or a data option, that some stage's traits do not allow."""

from collections.abc import Sequence

from rulekit.defaults import SCORECARD_SELECTOR
from rulekit.errors import InputError
from rulekit.host.kinds import Selector, Source
from rulekit.table.table import Table


def check_positive(stages: Sequence[Source | Selector], table: Table) -> None:
    """The data option must have an effect: on `monotone`, or on a stage that names no other class."""
    if table.options.positive is None or table.directions:
        return
    takers = [stage for stage in stages if stage.takes_positive]
    if not takers:
        raise InputError(
            f"'positive' has no effect on {stages[-1].name}. It names the class for 'monotone', or for a selector "
            f"such as {SCORECARD_SELECTOR!r}."
        )
    if all(table.positive_index(stage.common_options().positive) != table.positive_index() for stage in takers):
        raise InputError(f"The data's 'positive' is not that of {takers[-1].name}. Give only one.")


def check_traits(stage: Source | Selector, table: Table) -> None:
    if table.weights is not None and not stage.honours_weights:
        raise InputError(f"{stage.name} cannot honour row weights or counts. Remove those, or that stage.")
    if table.directions and not stage.honours_monotone:
        raise InputError(f"{stage.name} cannot honour 'monotone'. Remove that option, or that stage.")
    if table.target is not None and not stage.takes_numbers:
        try:
            table.require_classes()
        except InputError as error:
            raise InputError(f"{stage.name} needs classes. {error}") from None
    if table.target is not None and table.numbers is None and not stage.takes_many_classes and len(table.classes) > 2:
        may_be_number = stage.takes_numbers and table.column(table.target).kind == "number"
        raise InputError(
            f"{stage.name} takes two classes{' or a number' * stage.takes_numbers}, and {table.target!r} has "
            f"{len(table.classes)} classes."
            + (" If they are amounts, set 'numeric' to true, or give it one cut under 'cuts'." if may_be_number else "")
        )
