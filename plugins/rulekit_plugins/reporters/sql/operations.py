"""The operations of a model in SQL, written so that each database's own number types come to the answer of `predict`.

A select list has no variables. So a place or a total stays a description until an operation needs it written out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import rulekit
from rulekit.deciding import MOST_DOUBLINGS, Addends, Operations
from rulekit_plugins.reporters.sql.writer import Lines, Writer, chained, float_text, number_texts, wrapped

_LARGEST_INTEGER = 2**31 - 1  # a sum of INTEGERs past this is an error
_FLOAT_DOUBLINGS = 1000  # a float overflows a little past 2 to this power


@dataclass(frozen=True)
class Place:
    """A CASE that lacks its results. `places` has one for each of `whens`, and a last for its ELSE."""

    whens: Sequence[str]
    places: Sequence[int]
    subject: Lines | None = None
    """What each of `whens` is compared with, unless they are tests."""


@dataclass(frozen=True)
class Total:
    """A sum that is not yet written. One of a class leaves out the rules that give that class nothing."""

    addends: Addends
    is_of_a_class: bool = True


SqlColumn: TypeAlias = Lines | Place | Total


class SqlOperations(Operations[SqlColumn]):
    """`tests` has the IF of each rule."""

    def __init__(self, tests: Sequence[str], writer: Writer) -> None:
        self._tests, self._writer = tests, writer

    def written(self, column: SqlColumn) -> Lines:
        if isinstance(column, Place):
            return self.lookup(range(max(column.places) + 1), column)
        return self._amount(column) if isinstance(column, Total) else column

    def first(self) -> Place:
        return Place(self._tests, range(len(self._tests) + 1))

    def any(self) -> Place:
        return Place(self._tests, [0] * len(self._tests) + [1])

    def at_least(self, total: SqlColumn, cutoff: float) -> Place:
        return Place([f"{_nested(self.written(total))} >= {self._writer.literal(cutoff)}"], [0, 1])

    def largest(self, totals: Sequence[SqlColumn]) -> Place:
        """Totals are compared in whole units, since a database that adds in floats would break their ties."""
        addends = _addends_of(totals)
        sums = [self._sum(Total(each)) for each in _in_common_units(addends) or addends]
        return Place([_nested(each) for each in sums[:-1]], range(len(sums)), self._writer.greatest(sums))

    def lookup(self, values: Sequence[rulekit.Value | None], place: SqlColumn) -> Lines:
        """Fractions come out as floats, and not as DECIMALs."""
        assert isinstance(place, Place)
        results = [values[each] for each in place.places]
        given = [result for result in results if result is not None]
        types = set(map(type, given))
        are_floats = float in types and types <= {int, float}
        if len(types) > 1 and not are_floats and self._writer.dialect != "sqlite":  # elsewhere a CASE has one type
            given = list(map(str, given))
        texts = iter(number_texts(list(map(float, given))) if are_floats else map(self._writer.literal, given))
        *thens, default = ("NULL" if result is None else next(texts) for result in results)
        whens = [f"  WHEN {when} THEN {then}" for when, then in zip(place.whens, thens, strict=True)]
        opening = ["CASE"] if place.subject is None or not whens else wrapped("CASE ", place.subject, "")
        case = [*opening, *(whens or [f"  WHEN 1 = 0 THEN {default}"]), f"  ELSE {default}", "END"]
        return self._writer.cast(case, "double") if are_floats else case

    def total(self, addends: Addends) -> Total:
        return Total(addends, is_of_a_class=False)

    def totals(self, addends: Sequence[Addends]) -> list[SqlColumn]:
        return [Total(each) for each in addends]

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> Lines:
        writer = self._writer
        if not order:
            return ["''"]
        can_trim = between == " " and all(text and not text.endswith(" ") for text in texts)
        pieces = [text + between if can_trim else between + text for text in texts]
        cases = [f"CASE WHEN {self._tests[at]} THEN {writer.literal(pieces[at])} ELSE '' END" for at in order]
        joined = writer.concatenation(["''", *cases])
        return wrapped("RTRIM(", joined, ")") if can_trim else writer.part(joined, len(between), len("".join(pieces)))

    def floored(self, total: SqlColumn, floor: float) -> Lines:
        is_whole = isinstance(total, Total) and total.addends.is_whole
        amount = self._writer.cast(self.written(total), "double") if is_whole else self.written(total)
        return self._writer.greatest([[float_text(floor)], amount])

    def logistic(self, total: SqlColumn, even: float, points_to_double: float) -> Lines:
        assert isinstance(total, Total)
        return wrapped("1 / (1 + ", self._odds_against(total, even, points_to_double), ")")

    def complement(self, probability: SqlColumn) -> Lines:
        return wrapped("1 - ", self.written(probability), "")

    def softmax(self, totals: Sequence[SqlColumn], points_to_double: float) -> list[SqlColumn]:
        """Each class has 1 / (1 + the odds of every rival against it), in which no power can overflow."""
        addends = _addends_of(totals)
        probabilities: list[SqlColumn] = []
        for place, own in enumerate(addends):
            leads = [_added([own, _negated(rival)]) for rival in addends[:place] + addends[place + 1 :]]
            odds = [self._odds_against(Total(lead), 0, points_to_double) for lead in leads]
            terms = [f"+ {_nested(each)}" for each in odds]
            probabilities.append(wrapped("1 / (", chained(["1"], terms), ")"))
        return probabilities

    def shares(self, totals: Sequence[SqlColumn], priors: Sequence[float]) -> list[SqlColumn]:
        def with_prior(addends: Addends, prior: float) -> Lines:
            votes = self._writer.cast(self._sum(Total(addends)), "double")
            return wrapped(f"({float_text(prior)} + ", votes, ")")

        addends = _addends_of(totals)
        divisor = wrapped("  / ", with_prior(_added(addends), sum(priors)), "")
        return [with_prior(each, prior) + divisor for each, prior in zip(addends, priors, strict=True)]

    def raised(self, total: SqlColumn, points: int) -> Total:
        (addends,) = _addends_of([total])
        return Total(Addends(addends.base + points, addends.points))

    def chosen(self, columns: Sequence[SqlColumn], position: SqlColumn) -> Lines:
        whens = [f"  WHEN {place} THEN {_nested(self.written(column))}" for place, column in enumerate(columns)]
        return [*wrapped("CASE ", self.written(position), ""), *whens, "END"]

    def leading(self, totals: Sequence[SqlColumn], amounts: Sequence[Sequence[int]], count: int) -> list[SqlColumn]:
        """A select list cannot sort. So each amount of each total, largest first, adds its place to a text if the row
        has it, and the text is cut into pieces. That grows with the amounts, and not with the square of the totals."""
        writer, width = self._writer, len(str(len(totals)))
        labels = [writer.literal(f"{place:0{width}}") for place in range(len(totals))]
        sums = [" ".join(map(str.strip, self._sum(Total(each)))) for each in _addends_of(totals)]
        ranked = sorted((-amount, place) for place, own in enumerate(amounts) for amount in own)
        cases = [f"CASE WHEN {sums[place]} = {-amount} THEN {labels[place]} ELSE '' END" for amount, place in ranked]
        joined = writer.concatenation(["''", *cases])
        return [
            Place(labels, range(len(totals) + 1), writer.part(joined, rank * width, width)) for rank in range(count)
        ]

    def _terms(self, total: Total, texts: Sequence[str]) -> list[tuple[str, str]]:
        """The IF of each rule that is written, with its one of `texts`."""
        rules = zip(self._tests, texts, total.addends.points, strict=True)
        return [(test, text) for test, text, points in rules if points or not total.is_of_a_class]

    def _sum(self, total: Total) -> Lines:
        """The base plus the points, with no fraction lost."""
        amounts = [total.addends.base, *total.addends.points]
        base, *points = map(str, amounts) if total.addends.is_whole else number_texts(amounts)
        start = [base]
        if "e" in base:
            start = self._writer.cast(start, "double")
        elif sum(map(abs, amounts)) > _LARGEST_INTEGER and "." not in base:
            start = self._writer.cast(start, "bigint")
        terms = [f"+ CASE WHEN {test} THEN {each} ELSE 0 END" for test, each in self._terms(total, points)]
        return chained(start, terms)

    def _amount(self, total: Total) -> Lines:
        """An integer or a float. Rounding takes away what adding in floats may leave, as in 0.1 + 0.2."""
        addends, lines = total.addends, self._sum(total)
        if addends.is_whole or "e" in number_texts([addends.base, *addends.points])[0]:  # too long for rounding to mend
            return lines
        rounded = wrapped("ROUND(", lines, f", {addends.decimals})") if addends.decimals else lines
        return self._writer.cast(rounded, "double")

    def _odds_against(self, total: Total, even: float, points_to_double: float) -> Lines:
        writer, addends, most = self._writer, total.addends, MOST_DOUBLINGS
        halvings = [(even - addends.base) / points_to_double, *(-each / points_to_double for each in addends.points)]
        reach = sum(map(abs, halvings))  # no row's odds are further from even than this
        if writer.dialect == "sqlite" and reach < _FLOAT_DOUBLINGS:  # some of its builds have no POWER
            start, *factors = (float_text(2**each) for each in halvings)
            cases = self._terms(total, factors)
            odds = chained([start], [f"* CASE WHEN {test} THEN {factor} ELSE 1 END" for test, factor in cases])
            return writer.between(float_text(2**-most), odds, float_text(2**most)) if reach > most else odds
        score = writer.cast(self._sum(total), "double")
        power = wrapped(f"({float_text(even)} - ", score, f") / {float_text(points_to_double)}")
        if reach > most:
            power = writer.between(str(-most), power, str(most))
        return wrapped("POWER(2e0, ", power, ")")  # SQL Server would round a power of the integer 2


def _nested(lines: Lines) -> str:
    """An expression as part of a line of another."""
    return "\n  ".join(lines)


def _addends_of(totals: Sequence[SqlColumn]) -> list[Addends]:
    addends = [total.addends for total in totals if isinstance(total, Total)]
    assert len(addends) == len(totals)
    return addends


def _negated(addends: Addends) -> Addends:
    return Addends(-addends.base, tuple(-each for each in addends.points))


def _added(parts: Sequence[Addends]) -> Addends:
    """One sum in place of several, so that each rule is tested once."""
    decimals = max(part.decimals for part in parts)
    by_rule = zip(*((part.base, *part.points) for part in parts), strict=True)
    base, *points = (round(sum(amounts), decimals) for amounts in by_rule)
    return Addends(base, tuple(points))


def _in_common_units(parts: Sequence[Addends]) -> list[Addends] | None:
    """As whole numbers of the finest decimal that any of them has. None if those could not be added exactly."""
    decimals, scaled = max(part.decimals for part in parts), []
    for part in parts:
        if part.units is None:
            return None
        base, *points = (each * 10 ** (decimals - part.decimals) for each in part.units)
        scaled.append(Addends(base, tuple(points)))
    return scaled if all(each.units is not None for each in scaled) else None
