"""What the documents of audits and comparisons share: terms, notes, and figures as plain values."""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Batch
from rulekit.auditing.chance import Limits
from rulekit.auditing.changes import SIDES
from rulekit.document import Meaning, Paragraph, Part
from rulekit.errors import InputError, did_you_mean, listed, plural
from rulekit.formats import Format, difference, percent, with_interval
from rulekit.measuring.metrics import METRICS, Metric
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.values import LARGEST_EXACT, Array, Value

MOST_LINES = 40
"""Of a table that can have very many. The JSON has them all."""


class Setting(NamedTuple):
    """What the wording must know of a batch."""

    target: str | None
    by: str | None
    period: str | None
    are_baskets: bool
    related_by: str | None
    """The column of the option `group`."""

    @staticmethod
    def of(batch: Batch) -> "Setting":
        by, period = (batch.groups.column, batch.groups.period) if batch.groups else (None, None)
        target = batch.columns.get("target", batch.outcome.target)
        return Setting(target, by, period, batch.are_baskets, batch.columns.get("group"))

    @property
    def group_title(self) -> str:
        is_implied = self.period is None or self.period == str(self.by).lower()
        return f"By {self.by}" if is_implied else f"By {self.period} of {self.by}"

    @property
    def column(self) -> str:
        return "item" if self.are_baskets else "column"

    @property
    def group(self) -> str:
        """What one of the groups is called."""
        return self.period or "group"

    def rows(self, count: float) -> str:
        return plural(count, "basket" if self.are_baskets else "row")

    def outcome(self, label: Value | None) -> str:
        return str(label) if self.target is None else str(Condition(self.target, "==", label))


TERMS = {
    "interval": Meaning("95% interval", "The range in which the true figure very probably lies, given this many rows."),
    "drift": Meaning("Drift", "A change since training that is both large and too big to be put down to chance."),
    "dead": Meaning("Dead", "No row fits the rule."),
    "hidden": Meaning("Hidden", "Rows fit the rule, but other rules would deal with every one of them anyway."),
    "labelled": Meaning("Labelled rows", "Rows whose actual outcome is known."),
}


def title_of(metric: Metric) -> str:
    return metric.label[0].upper() + metric.label[1:]


def meanings_of(names: Iterable[str], setting: Setting, positive: Value | None) -> list[Meaning]:
    outcome = "a given class" if positive is None else setting.outcome(positive)
    return [
        Meaning(title_of(METRICS[name]), METRICS[name].meaning.format(target=setting.target, outcome=outcome))
        for name in names
    ]


def shown_scores(scores: pd.DataFrame, rule_sets: Sequence[RuleSet]) -> pd.DataFrame:
    """Without those that these rows cannot give, nor the log loss of rules that state no probabilities."""
    idle = [] if all(isinstance(each, Model) and each.gives_probabilities for each in rule_sets) else ["log_loss"]
    return scores[scores.iloc[:, :2].notna().any(axis=1)].drop(index=idle, errors="ignore")


def own_metrics(rules: RuleSet) -> tuple[str, ...]:
    """Those that the rules are made for, the leading one first."""
    return rules.metrics if isinstance(rules, Model) else ("borne_out",)


def kind_of(rules: RuleSet) -> str:
    return rules.title.lower() if isinstance(rules, Model) else "rules"


def signed(form: Format) -> Format:
    """For a difference between two figures that `form` prints."""
    return functools.partial(difference, form=form)


def shown(value: Any, form: Format) -> str | None:
    return None if pd.isna(value) else form(value)


def with_ends(record: Mapping[Any, Any], name: str, form: Format, ends: Sequence[str] = ()) -> str | None:
    """A figure, and in brackets the ends of its interval, which by default are `<name>_low` and `<name>_high`."""
    value, low, high = (record.get(key, math.nan) for key in (name, *(ends or (f"{name}_low", f"{name}_high"))))
    return with_interval(value, low, high, form) or None


def records_of(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.reset_index().to_dict("records")


def group_name(name: object) -> str:
    return name if isinstance(name, str) else "(blank)"


def line_name(rule: object) -> str:
    return "the default" if rule == "default" else f"rule {rule}"


def cut_short(count: int, total: int, which: str) -> list[Part]:
    return [Paragraph(f"These are {count:,} of {total:,}, {which}. The JSON has them all.")] if count < total else []


def label_notes(
    rule_sets: Sequence[RuleSet], batch: Batch, rows: float, labelled: float, class_rows: Array
) -> Iterator[str]:
    """On blank labels, and on those that the rules never met. With no other, the column is not what they predict."""
    outcome, name = batch.outcome, batch.columns.get("target")
    if name is not None and labelled < rows * (1 - 1e-12):
        rest = " Rates and scores are of the others." if labelled else ""
        yield f"{name!r} is blank in {plural(rows - labelled, 'row')} of {plural(rows, 'row')}.{rest}"
    strange = class_rows[outcome.known :]
    names_all = outcome.known > 1 and any(isinstance(rules, Model) or rules.measures for rules in rule_sets)
    if names_all and strange.any():
        labels = [outcome.classes[outcome.known + place] for place in (-strange).argsort() if strange[place]]
        if not class_rows[: outcome.known].any():
            hint = did_you_mean(labels[0], outcome.classes[: outcome.known])
            raise InputError(f"The rules know no class of {name!r} in these rows, such as {labels[0]!r}.{hint}")
        some = percent(strange.sum() / class_rows.sum())
        yield f"{some} of the labelled rows have a class that the rules do not know: {listed(map(repr, labels))}."


def unfamiliar_notes(rule_sets: Sequence[RuleSet], unfamiliar: pd.DataFrame, rows: float) -> Iterator[str]:
    """A few such cells are usual, so only columns with as many as an audit would call large are named."""
    tested = dict(zip(SIDES, (rules.tested for rules in rule_sets), strict=True))
    for side, name, cells in unfamiliar.reset_index().itertuples(index=False):
        reading = tested[side][name]
        if cells >= (Limits().cells + reading.rare_share) * rows:
            unlike = "rare or absent in what" if reading.rare_share else "unlike any that"
            yield f"In {name!r}, {percent(cells / rows)} of cells are {unlike} the {side} rules were trained on."


def step_notes(rule_sets: Sequence[RuleSet]) -> Iterator[str]:
    if (step := max((rules.key_step or 1) if isinstance(rules, Model) else 1 for rules in rule_sets)) > 1:
        yield (
            f"A model here can have so many different scores that they are tallied in steps of {step:,}. "
            "So AUC, average precision and log loss are close, and not exact. All counts are exact."
        )


def plain(value: Any, name: str = "") -> Any:
    """NaN becomes None, a table becomes a list of records, and a whole number of rows becomes an integer."""
    if isinstance(value, pd.DataFrame):
        table = value.reset_index(drop=value.index.name is None)
        columns = [_cells(cells.tolist(), str(column)) for column, cells in table.items()]
        names = list(table.columns)
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(value, dict):
        return {key: plain(inner, key) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner, name) for inner in value]
    return _cells([value], name)[0]


def _cells(values: list[Any], name: str) -> list[Any]:
    are_rows = "rows" in name.split("_")

    def cell(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, float):
            return value
        if not math.isfinite(value):
            return None
        return int(value) if are_rows and value.is_integer() and abs(value) < LARGEST_EXACT else value

    return list(map(cell, values))
