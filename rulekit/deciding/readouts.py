"""Readouts turn a level into answers: a prediction, and for classes a probability of each."""

import abc
import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from rulekit.deciding.arrays import NumpyOperations
from rulekit.deciding.combiners import Combiner
from rulekit.deciding.operations import Column, Operations
from rulekit.errors import InputError
from rulekit.rules.words import format_amount
from rulekit.values import LARGEST_EXACT, Array, Value, plain_value, value_order

REFER = "refer"
"""The decision for a row that is neither flagged nor passed."""
_MOST_AHEAD = 10**12  # points, so that a total with its head start is still exact
_ROUNDING = 1e-9  # how far from 1 the probabilities of a level may add up to


class Readout(abc.ABC):
    """A readout is a frozen dataclass of values that JSON can hold, so that a model can save it."""

    name: ClassVar[str]
    classes: Sequence[Value]
    """Empty for a number."""
    positive: Value | None
    """The class that rows are ranked or flagged by, if there is one."""
    floor: float | None = None
    """The least number that is predicted, if lower scores are raised to it."""

    @property
    def gives_probabilities(self) -> bool:
        """False for a number, and where the probabilities only restate the prediction as 1 and 0."""
        return bool(self.classes) and type(self).probability_columns is not Readout.probability_columns

    @property
    def explanation(self) -> str:
        """How it comes to a prediction, in a plain sentence, unless the model's lines say that."""
        return ""

    @abc.abstractmethod
    def prediction(self, operations: Operations[Column], level: Any, names: Sequence[Value]) -> Column:
        """A number, or the one of `names` that stands where the predicted class does in `classes`."""

    def probability_columns(self, operations: Operations[Column], level: Any) -> list[Column]:
        """A column for each of `classes`. By default the predicted class has 1, and the others 0."""
        return [self.prediction(operations, level, names) for names in np.eye(len(self.classes)).tolist()]

    def decision(self, operations: Operations[Column], level: Any) -> Column | None:
        """If it refers some rows: each row's class as text, or `REFER`."""
        return None

    def cut_at(self, cutoff: float, refer: float | None) -> Self:
        """The same, but it predicts `positive` from `cutoff` up, and refers the other rows from `refer` up.

        Those are scores if it reads one, and otherwise probabilities of `positive`.
        """
        raise InputError(f"A {type(self).__name__} has no cutoff.")

    @abc.abstractmethod
    def check(self, combine: Combiner, rules: int) -> None:
        """Refuse a combiner of so many rules if its levels are not of the form that this reads."""

    def respelled(self, spellings: Mapping[Value, Value], classes: Sequence[Value]) -> Self:
        """The same for `classes`, which are this one's own as `spellings` writes them, in any order."""
        changes = {"classes": tuple(classes), "positive": _respelled(self.positive, spellings)}
        readout: Any = self
        result: Self = dataclasses.replace(readout, **{name: changes[name] for name in changes.keys() & vars(self)})
        if list(result.classes) != list(classes):
            raise InputError(f"A {type(self).__name__} cannot take the classes {list(classes)}. Define `respelled`.")
        return result

    def keys(self, levels: Array, step: int) -> Array | None:
        """One level for each `step` neighbouring ones, with the same prediction. None if there is no such."""
        return None

    def pushes(self, points: Array) -> Array:
        """[rule, class]: how far such points push towards each class. For a number, downwards and then upwards.

        One score pushes towards the class that gains most as it rises, and away from the class that loses most.
        """
        if points.ndim == 2:
            return points
        if not self.classes:
            return np.column_stack([-points, points])
        extremes = np.array([-LARGEST_EXACT, LARGEST_EXACT])
        gains = np.array([high - low for low, high in self.probability_columns(NumpyOperations(), extremes)])
        places = np.arange(len(gains))
        return np.outer(points, (places == gains.argmax()).astype(int) - (places == gains.argmin()))


@dataclass(frozen=True)
class Lookup(Readout):
    """`values` has the prediction at each level: one of `classes`, or a number if there are none.

    `probabilities` are [level, class]. Without them, the predicted class has 1 and the others 0. A level that does not
    predict `positive` is referred if it gives that a probability of `refer` or more.
    """

    name = "lookup"
    values: Sequence[Value]
    classes: Sequence[Value] = ()
    probabilities: Sequence[Sequence[float]] | None = None
    positive: Value | None = None
    refer: float | None = None

    def __post_init__(self) -> None:
        _settle_classes(self, "positive", least=0)
        if self.refer is not None and (self.positive is None or not self.probabilities or not 0 <= self.refer <= 1):
            raise InputError("Only a list of rates for two classes can refer rows, from a rate of 0 to 100%.")
        _settle(self, values=tuple(map(plain_value, self.values)))
        if not self.classes:
            if any(isinstance(value, str | bool) for value in self.values) or self.probabilities is not None:
                raise InputError("A lookup with no classes predicts numbers, and has no probabilities.")
            _settle(self, values=tuple(map(float, self.values)))
        elif unknown := [value for value in self.values if value not in self.classes]:
            raise InputError(f"There is no class {unknown[0]!r} to predict.")
        if self.probabilities is not None:
            if [len(line) for line in self.probabilities] != [len(self.classes)] * len(self.values):
                raise InputError(f"Each level needs a probability for each of the {len(self.classes)} classes.")
            shares = np.array(self.probabilities, float)
            if not ((shares >= 0).all() and (np.abs(shares.sum(axis=1) - 1) < _ROUNDING).all()):
                raise InputError("The probabilities of a level must each be from 0 to 1, and add up to 1.")
            _settle(self, probabilities=tuple(map(tuple, shares.tolist())))

    @property
    def gives_probabilities(self) -> bool:
        return self.probabilities is not None

    def prediction(self, operations: Operations[Column], level: Column, names: Sequence[Value]) -> Column:
        named = dict(zip(self.classes, names, strict=True))
        return operations.lookup([named[value] for value in self.values] if named else self.values, level)

    def probability_columns(self, operations: Operations[Column], level: Column) -> list[Column]:
        shares = self.probabilities or [[float(value == label) for label in self.classes] for value in self.values]
        return [operations.lookup(of_class, level) for of_class in zip(*shares, strict=True)]

    def decision(self, operations: Operations[Column], level: Column) -> Column | None:
        if self.refer is None:
            return None
        lines = zip(self.values, self._chances(), strict=True)
        texts = [REFER if own != self.positive and chance >= self.refer else str(own) for own, chance in lines]
        return operations.lookup(texts, level)

    def cut_at(self, cutoff: float, refer: float | None) -> Self:
        (other,) = (label for label in self.classes if label != self.positive)
        values = [other if chance < cutoff or self.positive is None else self.positive for chance in self._chances()]
        return dataclasses.replace(self, values=values, refer=refer)

    def _chances(self) -> list[float]:
        return [line[self.classes.index(self.positive)] for line in self.probabilities or ()]

    def check(self, combine: Combiner, rules: int) -> None:
        if (count := combine.level_count(rules)) is None:
            raise InputError("A Lookup reads the levels of FirstRule or AnyRule, and not a score.")
        if count != len(self.values):
            raise InputError(f"This Lookup needs {count:,} values, the last for rows that no rule covers.")

    def respelled(self, spellings: Mapping[Value, Value], classes: Sequence[Value]) -> Self:
        if not self.classes:
            return self
        order = class_order(self.classes, spellings, classes)
        return dataclasses.replace(
            self,
            values=[spellings[value] for value in self.values],
            classes=classes,
            probabilities=self.probabilities and [[line[place] for place in order] for line in self.probabilities],
            positive=_respelled(self.positive, spellings),
        )


@dataclass(frozen=True)
class Logistic(Readout):
    """For one score and two classes. The odds of `positive` are even at `even`, and double with every
    `points_to_double`. Scores from `cutoff` up predict it, and by default that is `even`. Lower ones from `refer` up
    are referred."""

    name = "logistic"
    classes: Sequence[Value]
    positive: Value = field()
    even: float = 0.0
    points_to_double: float = math.log(2)
    cutoff: float | None = None
    refer: float | None = None

    def __post_init__(self) -> None:
        _settle_classes(self, "positive")
        if len(self.classes) != 2 or self.positive is None:
            raise InputError("A Logistic has two classes, and the positive one must be among them.")
        cutoff = self.even if self.cutoff is None else self.cutoff
        _settle(self, even=_finite(self.even, "even"), cutoff=_finite(cutoff, "cutoff"))
        _settle(self, points_to_double=_above_zero(self.points_to_double, "points_to_double"))
        if self.refer is not None and _finite(self.refer, "refer") >= cutoff:
            raise InputError(f"Referrals must start below the cutoff of {cutoff}, and not at {self.refer}.")

    @property
    def explanation(self) -> str:
        referred = "" if self.refer is None else f", and lower ones from {self.refer} up are referred"
        return f"Scores from {self.cutoff} up predict {self.positive}{referred}."

    def decision(self, operations: Operations[Column], level: Column) -> Column | None:
        if self.refer is None:
            return None
        (other,) = (str(label) for label in self.classes if label != self.positive)
        below = operations.lookup([REFER, other], operations.at_least(level, self.refer))
        predicted = self.prediction(operations, level, list(map(str, self.classes)))
        return operations.chosen([predicted, below], self.prediction(operations, level, self._are_others))

    @property
    def _are_others(self) -> list[Value]:
        return [int(label != self.positive) for label in self.classes]

    def cut_at(self, cutoff: float, refer: float | None) -> Self:
        return dataclasses.replace(self, cutoff=cutoff, refer=refer)

    def prediction(self, operations: Operations[Column], level: Column, names: Sequence[Value]) -> Column:
        assert self.cutoff is not None
        positive = self.classes.index(self.positive)
        return operations.lookup([names[positive], names[1 - positive]], operations.at_least(level, self.cutoff))

    def probability_columns(self, operations: Operations[Column], level: Column) -> list[Column]:
        chance = operations.logistic(level, self.even, self.points_to_double)
        return [chance if label == self.positive else operations.complement(chance) for label in self.classes]

    def check(self, combine: Combiner, rules: int) -> None:
        _check_points(self, combine, (rules,))

    def keys(self, levels: Array, step: int) -> Array:
        assert self.cutoff is not None
        return np.asarray(levels - (levels - math.ceil(self.cutoff)) % step + step // 2)  # no step straddles the cutoff


@dataclass(frozen=True)
class _Largest(Readout):
    """The class with the largest total wins. Of equal ones `default` does, or else the class that sorts first."""

    classes: Sequence[Value]
    default: Value | None = None
    positive: Value | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        _settle_classes(self, "default", "positive")

    @property
    def explanation(self) -> str:
        ties = "" if self.default is None else f" A tie with {self.default} goes to it."
        return f"Each class has a score of its own, and the highest wins.{ties}"

    def prediction(self, operations: Operations[Column], level: Sequence[Column], names: Sequence[Value]) -> Column:
        preferred = sorted(self.classes, key=lambda label: (label != self.default, value_order(label)))
        places = [self.classes.index(label) for label in preferred]
        return operations.lookup([names[each] for each in places], operations.largest([level[each] for each in places]))

    def check(self, combine: Combiner, rules: int) -> None:
        _check_points(self, combine, (rules, len(self.classes)))

    def respelled(self, spellings: Mapping[Value, Value], classes: Sequence[Value]) -> Self:
        default, positive = (_respelled(label, spellings) for label in (self.default, self.positive))
        return dataclasses.replace(self, classes=classes, default=default, positive=positive)


@dataclass(frozen=True)
class Softmax(_Largest):
    """The odds between two classes double with every `points_to_double` by which one leads.

    `head_starts` are whole points that each class gets in the choice of the winner, and not in the probabilities.
    """

    name = "softmax"
    points_to_double: float = math.log(2)
    head_starts: Sequence[int] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        _settle(self, points_to_double=_above_zero(self.points_to_double, "points_to_double"))
        starts = [_finite(each, "head_starts") for each in self.head_starts]
        if len(starts) not in (0, len(self.classes)) or any(each % 1 or abs(each) > _MOST_AHEAD for each in starts):
            raise InputError(f"Head starts are whole points, one for each of the {len(self.classes)} classes.")
        _settle(self, head_starts=tuple(map(int, starts)) if any(starts) else ())

    @property
    def explanation(self) -> str:
        return super().explanation + (" A head start counts only towards that." if self.head_starts else "")

    def prediction(self, operations: Operations[Column], level: Sequence[Column], names: Sequence[Value]) -> Column:
        if self.head_starts:
            level = [operations.raised(*each) for each in zip(level, self.head_starts, strict=True)]
        return super().prediction(operations, level, names)

    def probability_columns(self, operations: Operations[Column], level: Sequence[Column]) -> list[Column]:
        return operations.softmax(level, self.points_to_double)

    def check(self, combine: Combiner, rules: int) -> None:
        super().check(combine, rules)
        if self.head_starts and np.asarray(combine.points).dtype.kind != "i":
            raise InputError("Head starts go only with whole points.")

    def respelled(self, spellings: Mapping[Value, Value], classes: Sequence[Value]) -> Self:
        starts = [self.head_starts[at] for at in class_order(self.classes, spellings, classes) if self.head_starts]
        return dataclasses.replace(super().respelled(spellings, classes), head_starts=starts)


@dataclass(frozen=True)
class Vote(_Largest):
    """Totals are votes, so none is below 0, and where no rule fires `default` wins the tie. A class's probability is
    its share of the votes, once each class has been given its `priors`: by default, an equal part of one vote."""

    name = "vote"
    priors: Sequence[float] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.priors) not in (0, len(self.classes)):
            raise InputError(f"A Vote needs a prior for each of the {len(self.classes)} classes.")
        _settle(self, priors=tuple(_above_zero(prior, "priors") for prior in self.priors))

    def probability_columns(self, operations: Operations[Column], level: Sequence[Column]) -> list[Column]:
        return operations.shares(level, self.priors or [1 / len(self.classes)] * len(self.classes))

    def check(self, combine: Combiner, rules: int) -> None:
        super().check(combine, rules)
        if (np.asarray(combine.points) < 0).any() or (combine.default_level(rules) < 0).any():
            raise InputError("Votes cannot be below 0. Softmax reads points of either sign.")

    def respelled(self, spellings: Mapping[Value, Value], classes: Sequence[Value]) -> Self:
        priors = [self.priors[place] for place in class_order(self.classes, spellings, classes) if self.priors]
        return dataclasses.replace(super().respelled(spellings, classes), priors=priors)


@dataclass(frozen=True)
class Number(Readout):
    """The score is the prediction, unless it is below `floor`."""

    name = "number"
    classes = ()
    positive = None
    floor: float | None = None

    def __post_init__(self) -> None:
        _settle(self, floor=None if self.floor is None else float(_finite(self.floor, "floor")))

    @property
    def explanation(self) -> str:
        floor = "" if self.floor is None else f", but that is never below {format_amount(self.floor)}"
        return f"The score is the prediction{floor}."

    def prediction(self, operations: Operations[Column], level: Column, names: Sequence[Value]) -> Column:
        return level if self.floor is None else operations.floored(level, self.floor)

    def check(self, combine: Combiner, rules: int) -> None:
        _check_points(self, combine, (rules,))


def class_order(own: Sequence[Value], spellings: Mapping[Value, Value], classes: Sequence[Value]) -> list[int]:
    """For each of `classes`, the position in `own` of the class that is spelled so."""
    respelled = [spellings[label] for label in own]
    return [respelled.index(label) for label in classes]


def _respelled(label: Value | None, spellings: Mapping[Value, Value]) -> Value | None:
    return None if label is None else spellings[label]


def _settle(readout: Readout, **fields: Any) -> None:
    for name, value in fields.items():
        object.__setattr__(readout, name, value)


def _settle_classes(readout: Readout, *chosen: str, least: int = 2) -> None:
    """Make the classes plain values, and see that each of the `chosen` fields names one of them, if any."""
    classes = tuple(map(plain_value, readout.classes))
    if len(set(classes)) < max(len(classes), least):
        raise InputError(f"A {type(readout).__name__} needs {'two or more ' if least else ''}different classes.")
    _settle(readout, classes=classes)
    for name in chosen:
        if (label := vars(readout)[name]) is not None:
            if label not in classes:
                raise InputError(f"The {name} class, {label!r}, is not among the classes.")
            _settle(readout, **{name: classes[classes.index(label)]})


def _finite(number: Any, name: str) -> float:
    number = number.item() if isinstance(number, np.generic) else number
    if isinstance(number, bool) or not isinstance(number, int | float) or not math.isfinite(number):
        raise InputError(f"{name!r} must be a finite number, not {number!r}.")
    return number


def _above_zero(number: Any, name: str) -> float:
    if _finite(number, name) <= 0:
        raise InputError(f"{name!r} must be above 0, not {number!r}.")
    return float(number)


def _check_points(readout: Readout, combine: Combiner, shape: tuple[int, ...]) -> None:
    if combine.points is None or combine.points.shape != shape:
        each = f"each of {shape[0]:,} rules" + (f" and each of {shape[1]} classes" if len(shape) > 1 else "")
        raise InputError(f"A {type(readout).__name__} reads a Sum with points for {each}.")
