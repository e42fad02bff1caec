"""The columns that describe each segment, and the section that sets them side by side."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

import rulekit
from rulekit import Array
from rulekit.formats import Format, amount, difference, interval, percent, ratio
from rulekit.helpers import (
    Grid,
    Meaning,
    Paragraph,
    Section,
    Summand,
    format_conditions,
    least_count,
    mean_interval,
    rate_interval,
)
from rulekit_plugins.selectors.segments.choosing import ChosenSegment
from rulekit_plugins.selectors.segments.contrast import Population

_SMALLEST_P = 1e-6  # printed: digits beyond it would only suggest a precision that no test has
_MOST_DECIMALS = 8  # or needless digits before the point. Past that, numbers are printed with an exponent
_COLUMNS = {
    "share": Meaning("Share", "The segment's share of all rows."),
    "level": Meaning("Rate", "The share of the segment's rows that meet THEN."),
    "overall": Meaning("Overall", "The same figure for all rows."),
    "low": Meaning("Low", "The lower end of a 95% interval for the segment's figure."),
    "high": Meaning("High", "The upper end of that interval."),
    "overlap": Meaning("Overlap", "The largest with a segment above: the rows in both, over the rows in either."),
    "new": Meaning("New", "The share of the segment's rows that no segment above it describes."),
    "p_corrected": Meaning("Corrected p", "The p-value, corrected for all rules that could have been tried."),
}
_LEGEND = (
    "Overlap is the most with a segment above: rows in both, over rows in either. New is the share not yet described.",
    "p allows for every rule that could have been tried. The figures do not, so expect milder ones in future data.",
)
_MEAN = Meaning("Mean", "The target's mean over the segment's rows.")
_INTERVAL = Meaning("95% interval", "The range in which the segment's true figure probably lies.")
_LIFT = Meaning("Lift", "The rate over the overall one: at 2, THEN is twice as common in the segment.")
_DIFFERENCE = Meaning("Difference", "The segment's mean less the overall one.")
_P = Meaning("p", "How often luck alone would give a segment that stands out so much. Under 0.05 is rarely.")


def with_figures(
    rules: rulekit.RuleSet, choices: Sequence[ChosenSegment], rows: Population, context: rulekit.Context
) -> rulekit.RuleSet:
    for name, meaning in _COLUMNS.items():
        context.describe_column(name, *(_MEAN if name == "level" and rows.numbers is not None else meaning))
    found = rows.contrast(rules)
    low, high = _intervals(rules, rows, found.level)
    return rules.with_columns(
        share=found.share,
        level=found.level,
        overall=found.overall,
        low=low,
        high=high,
        overlap=[choice.overlap for choice in choices],
        new=[choice.new for choice in choices],
        p_corrected=[choice.p_value for choice in choices],
    )


def _intervals(rules: rulekit.RuleSet, rows: Population, levels: Array) -> tuple[Array, Array]:
    """Each segment counts as the rows of equal weight that would tell as much."""
    table, variances, effective = rows.table, [], []
    weights = np.ones(len(table)) if table.weights is None else table.weights / table.weight_scale
    repeats = rows.repeats
    for position, level in enumerate(levels):
        inside = rows.covered_by(rules, position)
        effective.append(weights[inside].sum() ** 2 / (weights[inside] ** 2 / repeats[inside]).sum())
        if rows.numbers is not None:
            variances.append(np.average((rows.numbers[inside] - level) ** 2, weights=weights[inside]))
    if rows.numbers is None:
        return rate_interval(levels, effective)
    return mean_interval(levels, variances, effective)


def sections(run: rulekit.Run) -> Iterator[Section]:
    rules, table = run.rules, run.table
    if not len(rules) or isinstance(rules, rulekit.Model) or not _COLUMNS.keys() <= rules.measures.keys():
        return
    columns = rules.measures
    if np.isnan(columns["level"]).any():  # a later stage has rewritten some rule
        return
    table = table.grouped(rules)
    is_number = table.numbers is not None
    shown = _number_format(columns) if is_number else percent
    header = ["", "Rows", "Share", "Mean" if is_number else "Rate", "95% interval", "Overall"]
    header += ["Difference" if is_number else "Lift", "Overlap", "New", "p", "Segment"]  # last, as it may be long
    lines = []
    for position, text in enumerate(_names(rules, table)):
        share, level, overall, low, high, overlap, new, p_value = (columns[name][position] for name in _COLUMNS)
        against = difference(level - overall, shown) if is_number else ratio(level / overall)
        line = [position + 1, columns["covered"][position], percent(share), shown(level)]
        line += [interval(low, high, shown), shown(overall), against, percent(overlap, 0), percent(new, 0)]
        lines.append([*line, _p_text(p_value), text])
    remarks: tuple[str, ...] = _LEGEND if table.target is None else (_together(rules, table, shown), *_LEGEND)
    if run.sample is not None:
        remarks = (*remarks, "The p-values are those of the sample, in which the rules were tried.")
    parts: list[Grid | Paragraph] = [Grid(header, lines), *map(Paragraph, remarks)]
    thens = rules.to_frame()["then"].unique()
    title = f"Segments that lean to {thens[0]}" if len(thens) == 1 and table.target is not None else "Segments"
    figure, contrast = (_MEAN, _DIFFERENCE) if is_number else (_COLUMNS["level"], _LIFT)
    terms = [_COLUMNS["share"], figure, _INTERVAL, _COLUMNS["overall"], contrast, _P]
    yield Section(title, parts, shows_columns=list(_COLUMNS), terms=terms)


def _names(rules: rulekit.RuleSet, table: rulekit.Table) -> list[str]:
    """A THEN that all share is left to the title."""
    frame = rules.to_frame()
    if frame["then"].nunique() == 1 and table.target is not None:
        return list(frame["if"])
    return [f"{left} → {right}" for left, right in zip(frame["if"], frame["then"], strict=True)]


def _together(rules: rulekit.RuleSet, table: rulekit.Table, shown: Format) -> str:
    """What the segments hold between them, and how the other rows do."""
    outcome = Summand(rules[0].then) if table.numbers is None else Summand(times=table.numbers)
    sums = table.coverage(rules).sums([Summand(), outcome], first=True)
    inside, found = sums.by_rule.sum(axis=0)
    held = f"{'Together they hold' if len(rules) > 1 else 'It holds'} {percent(inside / table.total)} of the rows"
    has_several_classes = table.numbers is None and len(rules.conditions_used(then=True)) > 1
    if has_several_classes or inside >= least_count(1, table.total):
        return f"{held}."
    rest = shown((sums.total[1] - found) / (table.total - inside))
    if table.numbers is not None:
        return f"{held}. The other rows have a mean of {rest}."
    of_class = f"{percent(found / sums.total[1])} of those with {format_conditions(rules[0].then)}"
    return f"{held}, and {of_class}. The other rows have a rate of {rest}."


def _p_text(p_value: float) -> str:
    """With no exponent, which many readers of segments would not know."""
    if p_value < _SMALLEST_P:
        return f"<{_SMALLEST_P:f}"
    return np.format_float_positional(p_value, 2, fractional=False, trim="-")


def _number_format(columns: Mapping[str, Array]) -> Format:
    """As many decimals as give the narrowest interval two digits. If it has no width, the difference gets four."""
    differences = np.abs(columns["level"] - columns["overall"])
    decimals = 1 - math.floor(math.log10(np.maximum(columns["high"] - columns["low"], differences / 100).min()))
    if abs(decimals) > _MOST_DECIMALS:
        return amount
    return lambda number: f"{number:z,.{max(decimals, 0)}f}"
