"""Figures on rows that the rules did not learn from, with how they were measured, in numbers and in words."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rulekit import formats
from rulekit.errors import listed
from rulekit.measuring.question import Question
from rulekit.measuring.results import Difference, Figure, by_class
from rulekit.measuring.tallies import Tally
from rulekit.values import Value, value_text

NO_ESTIMATE = "There are no figures on unseen rows"

EstimatedFigure = Figure
"""What reporters know the figures of an estimate as."""

_MOST_CLASSES_NAMED = 6  # in a sentence. Of more, it names the best and the worst


class Method(NamedTuple):
    phrase: str
    sentence: str
    tested_on: str = "unseen rows"
    is_of_these_rules: bool = False


@dataclass(frozen=True)
class Estimate:
    """How well the result does on rows that it has not seen."""

    method: str
    """A phrase, such as "3-fold cross-validation"."""
    how: str
    """The same, in a sentence or two."""
    rows: float
    """The unseen rows, by weight."""
    figures: Sequence[Figure]
    """The leading one first."""
    found_figures: Mapping[Value, Figure] = field(default_factory=dict)
    """For each class that has unseen rows, the share of them that a model predicts as that class."""
    target: str | None = None
    tested_on: str = "unseen rows"
    """What those rows are to a reader: "unseen rows", or "later rows"."""
    is_of_these_rules: bool = False
    """Whether the result itself was tested. If not, other fits of the same chain were."""
    others: Sequence["Estimate"] = ()
    """The same figures by another method, which does not lead."""
    changes: Mapping[str, Difference] = field(default_factory=dict)
    """If the result is an edit of some model: by name, each figure of that and of this, on the same rows."""
    tally: Tally | None = field(default=None, repr=False, compare=False)
    question: Question | None = field(default=None, repr=False, compare=False)
    """What the figures came from."""

    @property
    def found(self) -> dict[Value, float]:
        return {label: figure.value for label, figure in self.found_figures.items()}

    @property
    def sentences(self) -> list[str]:
        """All of this, ready to print. It starts with a sentence for each figure."""
        whose = [] if self.is_of_these_rules else ["That is how other fits did, made in the same way as these rules."]
        sentences = [*self._results(), *self._before(), *whose, self.how, *(figure.meaning for figure in self.figures)]
        if self.found_figures and not any(figure.name == "recall" for figure in self.figures):  # which says it
            finders = "these rules" if self.is_of_these_rules else "those other fits"
            sentences.append(found_sentence(self.found_figures, self.target, self.tested_on, finders))
        for other in self.others:
            sentences += [next(other._results()), other.how]
        return sentences

    def record(self) -> dict[str, Any]:
        """As the rules file holds it."""
        kept = ("name", "meaning", "value", "low", "high", "baseline")
        return {
            "method": self.method,
            "rows": self.rows,
            "figures": [{name: getattr(figure, name) for name in kept} for figure in self.figures],
            "found": {value_text(label): share for label, share in self.found.items()},
            **({"others": [other.record() for other in self.others]} if self.others else {}),
            **({"changes": {name: each._asdict() for name, each in self.changes.items()}} if self.changes else {}),
        }

    def _before(self) -> Iterator[str]:
        known = [figure for figure in self.figures if figure.name in self.changes]
        if olds := [f"the {each.label} is {each.format(self.changes[each.name].old)}" for each in known]:
            yield f"Without the edits, on the same rows, {listed(olds)}."

    def _results(self) -> Iterator[str]:
        for place, figure in enumerate(self.figures):
            opening, interval = ("The", "") if place else (f"On {self.tested_on}, the", "95% interval ")
            against = f", against {figure.baseline_text} for {figure.guess}" if figure.guess else ""
            yield (
                f"{opening} {figure.label} is {figure.value_text} ({interval}{figure.low_text} to {figure.high_text})"
                f"{against}."
            )


def found_sentence(found: Mapping[Value, Figure], target: str | None, rows: str, whose: str) -> str:
    """What share of each class some rules find among some rows."""
    shares = {
        label: f"{formats.with_interval(figure.value, figure.low, figure.high, figure.format)} for {label}"
        for label, figure in found.items()
    }
    text = ", ".join(shares.values())
    if len(shares) > _MOST_CLASSES_NAMED:
        worst, *_, best = sorted(shares, key=lambda label: found[label].value)
        text = f"from {shares[worst]} to {shares[best]}"
    return f"Of the {rows} in each class of {target}, {whose} rightly predict {text}."


def estimate_of(tally: Tally, question: Question, figures: Iterable[Figure], method: Method) -> Estimate | None:
    """`tally` has the unseen rows. A figure that they do not define is left out, such as precision where no row is
    flagged. With no figure left, there is no estimate."""
    known = [each for each in figures if all(map(math.isfinite, (each.value, each.low, each.high)))]
    if not known:
        return None
    recalls = by_class(tally, question, "recall") if question.classes else {}
    for figure in known:
        if figure.name == "recall" and question.positive is not None:  # one figure has one interval, however widened
            recalls[question.classes[question.positive]] = figure
    return Estimate(
        method=method.phrase,
        how=method.sentence,
        rows=tally.rows,
        figures=known,
        found_figures={label: figure for label, figure in recalls.items() if not math.isnan(figure.value)},
        target=question.target,
        tested_on=method.tested_on,
        is_of_these_rules=method.is_of_these_rules,
        tally=tally,
        question=question,
    )
