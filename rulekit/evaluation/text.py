"""An evaluation's tables as text, with the figures that suit the model first."""

import math
import textwrap
from collections.abc import Iterable, Mapping

import pandas as pd

from rulekit.evaluation.figures import BANDS
from rulekit.values import Value, value_text

_WIDTH = 120
_LONGEST_LABEL = 40  # characters of a class's name
_DIGITS = 4  # of the largest amount in a table
_PLAIN_POWERS = range(-5, 13)  # of ten. Amounts outside them get an exponent

_HEADINGS = {"auc": "AUC", "auc_fold_sd": "fold sd", "f1": "F1", "r2": "R²", "found": "found so far"}
_FORMATS = {
    "rules": "{:,.1f}",
    "conditions": "{:,.1f}",
    "rule_penalty": "{:g}",
    "max_rules": "{:g}",
    "gain_per_rule": "{:+.2%}",
    "log_loss": "{:.4f}",
    "lift": "{:.2f}",
}
"""Any other column is a share, unless its table gives it a format."""
_R2_FORMATS = {"r2": "{:z.3f}", "fold_sd": "{:.3f}", "gain_per_rule": "{:+z.4f}"}
_FINE_RATES = {"predicted": "{:.2%}", "actual": "{:z.2%}"}

_SIZE = ["rules", "conditions"]
_RANKING = ["auc", "auc_fold_sd", "average_precision", "log_loss"]
_RIGHT = ["accuracy", "fold_sd", "balanced_accuracy"]
_FLAGS = ["precision", "recall", "f1", "flagged"]
_ERRORS = ["mean_absolute_error", "root_mean_squared_error"]
_COLUMNS = {
    "accuracy": (["cost", *_RIGHT, *_SIZE], [*_RANKING, *_FLAGS]),
    "auc": ([*_RANKING, *_SIZE], ["cost", *_FLAGS, *_RIGHT]),
    "precision": (["cost", *_FLAGS, *_SIZE], [*_RANKING, *_RIGHT]),
    "r2": (["r2", "fold_sd", *_ERRORS, *_SIZE],),
}
"""For each main figure, the columns of each table of scores."""


def note(words: str) -> str:
    return _wrapped(f"Note: {words}")


def score_tables(
    scores: pd.DataFrame, main_figure: str, positive: Value | None, class_weight: Mapping[Value, float] | None
) -> list[str]:
    """The tables, and a key to them."""
    scores = scores.drop(columns=[name for name in scores.filter(like="fold_sd") if scores[name].isna().all()])
    formats = _R2_FORMATS | _amounts(scores, _ERRORS) if main_figure == "r2" else _amounts(scores, ["cost"])
    tables = [_table("", scores.filter(columns), formats) for columns in _COLUMNS[main_figure]]
    key = []
    if positive is not None:
        key.append(f"The positive class is {_label(positive)}.")
    elif "auc" in scores:
        key.append("AUC and average precision are means over the classes, each against the rest.")
    if class_weight is not None:
        prices = ", ".join(f"{weight:.4g} on {_label(label)}" for label, weight in class_weight.items())
        key.append(f"The cost is per row, where an error costs {prices}.")
    if scores["rules"].count() > 1:
        key.append("A baseline's rules are its leaves.")
    return [*tables, _wrapped(" ".join(key))] if key else tables


def sweep_table(sweep: pd.DataFrame, main_figure: str) -> str:
    title = f"What each further rule buys, in {_heading(main_figure)}:"
    formats = _amounts(sweep, ["cost", *_ERRORS]) | (_R2_FORMATS if main_figure == "r2" else {})
    values = [_FORMATS[str(sweep.index.name)].format(value) for value in sweep.index]
    return _table(title, sweep.set_axis(pd.Index(values, name=sweep.index.name)), formats)


def class_tables(per_class: pd.DataFrame, confusion: pd.DataFrame, model: str) -> list[str]:
    counts = _counts(per_class["rows"])
    cells = confusion.map(counts.format).rename(index=_label, columns=_label)
    by_class = per_class[[*per_class.columns.drop("rows"), "rows"]]
    return [
        _table(f"The {model} by class:", by_class, {"rows": counts}),
        _laid_out("Actual classes (rows) against predictions (columns):", cells),
    ]


def ranking_tables(
    calibration: pd.DataFrame, lift: pd.DataFrame | None, positive: Value | None, model: str
) -> list[str]:
    counts = {"rows": _counts(calibration["rows"])}
    if lift is None:
        title = f"Predicted against actual, from the tenth of rows that the {model} put highest:"
        return [_table(title, calibration, counts | _amounts(calibration, ["predicted", "actual"]))]
    if positive is not None:
        return [
            _table(f"Lift, from the tenth of rows likeliest to be {_label(positive)}:", lift, counts | _FINE_RATES),
            _table(f"Calibration of the probability of {_label(positive)}:", calibration, counts | _FINE_RATES),
        ]
    by_class = {label: part["lift"].droplevel(0) for label, part in lift.groupby(level=0, sort=False)}
    grid = pd.DataFrame(by_class).T.map(lambda value: _cell(value, _FORMATS["lift"]))
    title = "Calibration of the probabilities of all classes, so that a row counts once for each:"
    return [
        _laid_out("Lift of each class, from its likeliest tenth of rows:", grid.rename(index=_label)),
        _table(title, _of_all_classes(calibration), counts | _FINE_RATES),
    ]


def _of_all_classes(calibration: pd.DataFrame) -> pd.DataFrame:
    rows = calibration["rows"].groupby(level=1).sum()
    sums = calibration[["predicted", "actual"]].mul(calibration["rows"], axis=0).groupby(level=1).sum()
    pooled = pd.concat([rows, sums.div(rows, axis=0)], axis=1)
    return pooled.loc[[band for band in BANDS if band in pooled.index]]


def _counts(rows: "pd.Series[float]") -> str:
    """Weights may add up to anything, such as 1."""
    are_whole = (rows % 1 == 0).all()
    return "{:,.0f}" if are_whole or rows.sum() >= 10**_DIGITS else _amount_format(rows.sum())


def _amounts(table: pd.DataFrame, names: Iterable[str]) -> dict[str, str]:
    """One format for those of these columns that the table has, which are in a unit of the user's."""
    present = table.filter(list(names))
    return dict.fromkeys(present.columns, _amount_format(present.abs().to_numpy().max(initial=0)))


def _amount_format(largest: float) -> str:
    power = math.floor(math.log10(largest)) if largest else 0
    return f"{{:z,.{max(_DIGITS - 1 - power, 0)}f}}" if power in _PLAIN_POWERS else f"{{:.{_DIGITS}g}}"


def _table(title: str, table: pd.DataFrame, formats: Mapping[str, str]) -> str:
    formats = {**_FORMATS, **formats}
    cells = {name: [_cell(value, formats.get(name, "{:.1%}")) for value in table[name]] for name in table.columns}
    shown = pd.DataFrame(cells, [_label(label) for label in table.index]).rename(columns=_heading)
    return _laid_out(title, shown, _heading(table.index.name or ""))


def _laid_out(title: str, cells: pd.DataFrame, corner: str = "") -> str:
    """Columns that would pass the width go on in a further block."""
    labels = [corner, *cells.index]
    margin = [label.ljust(max(map(len, labels))) for label in labels]
    blocks = [margin]
    for heading, column in cells.items():
        entries = [str(heading), *column]
        width = 2 + max(map(len, entries))
        if len(blocks[-1][0]) + width > _WIDTH:
            blocks.append(margin)
        blocks[-1] = [line + entry.rjust(width) for line, entry in zip(blocks[-1], entries, strict=True)]
    body = "\n\n".join("\n".join(block) for block in blocks)
    return f"{_wrapped(title)}\n{body}" if title else body


def _cell(value: float, form: str) -> str:
    return "-" if pd.isna(value) else form.format(value)


def _heading(name: object) -> str:
    return _HEADINGS.get(str(name), str(name).replace("_", " "))


def _label(label: object) -> str:
    words = value_text(label)
    return words if len(words) <= _LONGEST_LABEL else f"{words[: _LONGEST_LABEL - 3]}..."


def _wrapped(words: str) -> str:
    return textwrap.fill(words, _WIDTH, break_on_hyphens=False)
