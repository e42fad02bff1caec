"""What a review and a comparison with no data share: rules made ready for proofs, and examples in words."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rulekit.auditing.counts import rule_labels
from rulekit.document import Meaning, Paragraph
from rulekit.errors import InputError, listed
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.proving.prover import Example
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition

_WITHOUT_ROWS = ("order", "derive")  # the data options that say what rules mean
MADE_UP = Paragraph(
    "Each example is made up, and 'other' stands for any text that no rule names. The JSON has the whole row, with the "
    "cells that do not matter."
)
UNDECIDED = Meaning("Undecided", "It was settled neither way within the time limit, so it must not be taken as clean.")


def refuse_options_of_rows(options: Mapping[str, Any]) -> None:
    if given := [name for name, value in options.items() if value is not None and name not in _WITHOUT_ROWS]:
        raise InputError(f"{given[0]!r} is about rows, and no data is named. Name some, or leave it out.")


def with_orders(rules: RuleSet, options: Mapping[str, Any]) -> RuleSet:
    """A threshold on text means nothing until its values have an order."""
    orders = DataOptions.checked(order=options.get("order") or {}).order
    columns = {
        own: ColumnReading(kind="text", order=tuple(map(str, order)))
        for name, order in orders.items()
        if (own := spelled_as_in(rules.tested, name)) in rules.tested
    }
    return (
        rules.with_reading(dataclasses.replace(rules.reading, columns={**rules.reading.columns, **columns}))
        if columns
        else rules
    )


def line_labels(rules: RuleSet) -> list[int | str]:
    """What `predict` calls each rule, and then the default."""
    return [*rule_labels(rules), rules.default_name if isinstance(rules, Model) else "default"]


def example_in_words(example: Example) -> str:
    cells = {name: example.row[name] for name in example.telling}
    tests = (
        Condition(name, "is missing") if cell is None else Condition(name, "==", cell) for name, cell in cells.items()
    )
    return ", ".join(map(str, tests)) or "any row"


def scope_of_proofs(declared: Sequence[object]) -> str:
    if declared:
        return f"The proofs are about every row with the declared values: {listed(declared)}."
    return "The proofs are about every row that could exist, even with missing cells or text that no rule names."


def time_note(is_undecided: bool, seconds: float) -> Iterator[str]:
    if is_undecided:
        yield (
            f"What is undecided was settled neither way within the limit of {seconds:g} seconds, or hangs on how a "
            "formula is rounded. A higher 'time_limit' may settle it."
        )
