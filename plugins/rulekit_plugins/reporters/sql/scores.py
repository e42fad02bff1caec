"""A scorecard's arithmetic, written so that each database's own number types come to the answer of `predict`."""

from collections.abc import Sequence

import rulekit
from rulekit_plugins.reporters.sql.writer import Lines, Writer, float_text, number_texts, wrapped

_LARGEST_INTEGER = 2**31 - 1  # a sum of INTEGERs past this is an error
_FLOAT_DOUBLINGS = 1000  # a float overflows a little past 2 to this power


def total(model: rulekit.Scorecard, tests: Sequence[str], writer: Writer) -> Lines:
    """The base plus the points, with no fraction lost."""
    amounts = _amounts(model)
    base, *points = number_texts(amounts) if model.odds is None else map(str, amounts)
    start = [base]
    if "e" in base:
        start = writer.cast(start, "double")
    elif sum(map(abs, amounts)) > _LARGEST_INTEGER and "." not in base:
        start = writer.cast(start, "bigint")
    return start + [f"  + CASE WHEN {test} THEN {each} ELSE 0 END" for test, each in zip(tests, points, strict=True)]


def amount(model: rulekit.Scorecard, tests: Sequence[str], writer: Writer) -> Lines:
    """The score of a number as a float. Rounding takes away what adding in floats may leave, as in 0.1 + 0.2."""
    lines = total(model, tests, writer)
    is_in_floats = "e" in number_texts(_amounts(model))[0]  # with more digits than rounding could put right
    if is_in_floats:
        return lines
    return writer.cast(wrapped("ROUND(", lines, f", {model.decimals})") if model.decimals else lines, "double")


def probability(model: rulekit.Scorecard, odds: rulekit.Odds, tests: Sequence[str], writer: Writer) -> Lines:
    """Of the positive class."""
    even, most = odds.score_at(0), odds.most_doublings
    halvings = [(even - model.base) / odds.points_to_double, *(-model.points / odds.points_to_double).tolist()]
    reach = sum(map(abs, halvings))  # no row's odds are further from even than this
    if writer.dialect == "sqlite" and reach < _FLOAT_DOUBLINGS:  # some of its builds have no POWER
        start, *factors = (float_text(2**each) for each in halvings)
        cases = [f"  * CASE WHEN {test} THEN {each} ELSE 1 END" for test, each in zip(tests, factors, strict=True)]
        against = [start, *cases]
        if reach > most:
            against = writer.between(float_text(2**-most), against, float_text(2**most))
    else:
        score = writer.cast(total(model, tests, writer), "double")
        power = wrapped(f"({float_text(even)} - ", score, f") / {float_text(odds.points_to_double)}")
        if reach > most:
            power = writer.between(str(-most), power, str(most))
        against = wrapped("POWER(2e0, ", power, ")")  # SQL Server would round a power of the integer 2
    return wrapped("1 / (1 + ", against, ")")


def _amounts(model: rulekit.Scorecard) -> list[float]:
    return [model.base, *model.points.tolist()]
