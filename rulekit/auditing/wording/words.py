"""How figures are printed, and what each score is called."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rulekit.auditing.batch.reader import Batch
from rulekit.auditing.counting.levels import gives_probabilities
from rulekit.errors import plural
from rulekit.host.overview.fit import amount, percent, three_places
from rulekit.host.sections import Grid, Meaning, Paragraph, Part
from rulekit.model.rulesets import Model, RuleSet
from rulekit.rules.condition import Condition
from rulekit.values import Value

MOST_LINES = 40
"""Of a table that can have very many. The JSON has them all."""
Format = Callable[[float], str]


class Setting(NamedTuple):
    """What the wording must know of a batch."""

    target: str | None
    by: str | None
    period: str | None
    are_baskets: bool

    @staticmethod
    def of(batch: Batch) -> "Setting":
        by, period = (batch.groups.column, batch.groups.period) if batch.groups else (None, None)
        return Setting(batch.columns.get("target", batch.outcome.target), by, period, batch.are_baskets)

    @property
    def group_title(self) -> str:
        return f"By {self.period} of {self.by}" if self.period else f"By {self.by}"

    @property
    def column(self) -> str:
        return "item" if self.are_baskets else "column"

    def rows(self, count: float) -> str:
        return plural(count, "basket" if self.are_baskets else "row")

    def outcome(self, label: Value | None) -> str:
        return str(label) if self.target is None else str(Condition(self.target, "==", label))


def share(value: float) -> str:
    """As `percent`, but that only all rows are 100%."""
    return ">99.9%" if 0.9995 <= value < 1 - 1e-12 else percent(value)


class ScoreWords(NamedTuple):
    label: str
    format: Format
    meaning: str
    """`{}` stands for the positive outcome."""
    better: int = 1
    """The sign of an improvement, or 0 if neither way is one."""

    @property
    def title(self) -> str:
        return self.label[0].upper() + self.label[1:]


SCORES = {
    "accuracy": ScoreWords("accuracy", share, "the share of rows predicted right"),
    "balanced_accuracy": ScoreWords("balanced accuracy", share, "the same, if every class were as common"),
    "auc": ScoreWords("AUC", three_places, "how well it ranks rows: 0.5 is chance, and 1 is perfect"),
    "average_precision": ScoreWords("average precision", three_places, "how pure the top of its ranking is, at best 1"),
    "log_loss": ScoreWords("log loss", three_places, "how far off its probabilities are, at best 0", -1),
    "precision": ScoreWords("precision", share, "of the rows predicted {}, the share that are"),
    "recall": ScoreWords("recall", share, "of the rows with {}, the share that it finds"),
    "f1": ScoreWords("F1", three_places, "precision and recall in one, at best 1"),
    "flagged": ScoreWords("flagged", share, "the share of labelled rows predicted {}", 0),
    "false_positive_rate": ScoreWords("false positive rate", share, "of the other rows, the share predicted {}", -1),
    "false_negative_rate": ScoreWords("false negative rate", share, "of the rows with {}, the share missed", -1),
    "r2": ScoreWords("R²", three_places, "the share of the variance that it explains"),
    "mean_absolute_error": ScoreWords("mean error", amount, "how far off a prediction is on average", -1),
    "root_mean_squared_error": ScoreWords("root mean squared error", amount, "the same, stressing large errors", -1),
    "covered": ScoreWords("covered", share, "the share of rows that some rule covers", 0),
    "borne_out": ScoreWords("hit rate", share, "the share of rows that some rule covers and is right about", 0),
}


TERMS = {
    "interval": Meaning("95% interval", "The range in which the true figure very probably lies, given this many rows."),
    "drift": Meaning("Drift", "A change since training that is both large and too big to be put down to chance."),
    "dead": Meaning("Dead", "No row fits the rule."),
    "hidden": Meaning("Hidden", "Rows fit the rule, but other rules would deal with every one of them anyway."),
    "labelled": Meaning("Labelled rows", "Rows whose actual outcome is known."),
}


def terms_of_scores(names: Iterable[str], positive: str) -> list[Meaning]:
    meanings = {SCORES[name].title: SCORES[name].meaning.format(positive) for name in names}
    return [Meaning(title, f"{meaning[0].upper()}{meaning[1:]}.") for title, meaning in meanings.items()]


def shown_scores(scores: pd.DataFrame, rule_sets: Sequence[RuleSet]) -> pd.DataFrame:
    """Without those that these rows cannot give, nor the log loss of rules that state no probabilities."""
    idle = [] if all(map(gives_probabilities, rule_sets)) else ["log_loss"]
    return scores[scores.iloc[:, :2].notna().any(axis=1)].drop(index=idle, errors="ignore")


def leading_score(rules: RuleSet) -> str:
    """The one that each kind of rules is built for."""
    if not isinstance(rules, Model):
        return "borne_out"
    if not rules.classes:
        return "r2"
    return "f1" if rules.decides == "any" else "accuracy" if rules.positive is None else "auc"


def kind_of(rules: RuleSet) -> str:
    return rules.title.lower() if isinstance(rules, Model) else "rules"


def shown(value: Any, form: Format) -> str | None:
    return None if pd.isna(value) else form(value)


def signed(form: Format) -> Format:
    """For a difference. That of two shares is in points, so it has no % sign."""

    def difference(value: float) -> str:
        size = f"{abs(100 * value):.2f}" if form is share else f"{abs(value):.4f}" if form is three_places else ""
        size = size or form(abs(value))
        return ("" if not size.strip("0.") else "+" if value > 0 else "-") + size

    return difference


def with_interval(record: Mapping[Any, Any], name: str, form: Format, ends: Sequence[str] = ()) -> str | None:
    """A figure, and in brackets the ends of its interval, which by default are `<name>_low` and `<name>_high`."""
    value, low, high = (record.get(key, math.nan) for key in (name, *(ends or (f"{name}_low", f"{name}_high"))))
    return shown(value, form) if pd.isna(value) or pd.isna(low) else f"{form(value)} ({form(low)} to {form(high)})"


def grid(columns: Mapping[str, Sequence[Any]]) -> Grid:
    """Without the columns that are empty throughout."""
    kept = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    return Grid(list(kept), list(zip(*kept.values(), strict=True)))


def records_of(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.reset_index().to_dict("records")


def group_name(name: object) -> str:
    return name if isinstance(name, str) else "(blank)"


def line_name(rule: object) -> str:
    return "the default" if rule == "default" else f"rule {rule}"


def cut_short(count: int, total: int, which: str) -> list[Part]:
    return [Paragraph(f"These are {count:,} of {total:,}, {which}. The JSON has them all.")] if count < total else []
