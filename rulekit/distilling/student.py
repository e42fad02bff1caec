"""Fitting a chain to what the model says.

A list of classes learns the model's predictions. A scorecard or a risk list learns its probabilities, which say more.
But probabilities hardly tell a risk of 1% from one of 0.1%, and so leave most rows of a rare class unranked. So a
scorecard's rules are chosen on the log of the odds, as a number, and only their points are fitted to probabilities.
"""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from rulekit import defaults
from rulekit.distilling.answers import Answers
from rulekit.distilling.lessons import Lesson, Lessons
from rulekit.errors import InputError
from rulekit.host.chain import Chain
from rulekit.host.context import Context
from rulekit.host.kinds import Source
from rulekit.host.run import Run
from rulekit.host.unseen.splitting import Part
from rulekit.model.rulesets import RuleSet
from rulekit.table.table import Table
from rulekit.values import Array, Value

_SCORECARD = f"{defaults.DISTRIBUTION}/{defaults.SCORECARD_SELECTOR}"
_LIST = f"{defaults.DISTRIBUTION}/{defaults.LIST_SELECTOR}"
# Of the rarer class's mean probability. Smaller ones are pulled in, so that few rules are spent on telling them apart.
_NEGLIGIBLE = 0.01
# A model's scores hold no noise, so on enough rows any condition beats chance. This price, in nats a row, asks that
# it take 1% off the squared error that is left. On few rows, chance is still the higher bar.
_CONDITION_PRICE, _LEAST_CONDITION_PRICE = 0.005, 3.0


class _OnLogOdds(Source):
    """The rules of a scorecard that is fitted to a model's log odds."""

    name: ClassVar[str] = "log-odds"
    api_version: ClassVar[int] = 2
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True

    rules: RuleSet

    def generate(self, table: Table, context: Context) -> RuleSet:
        return self.rules.with_thens(table.thens, 0)


class Student:
    """`source` and `select` are the user's steps, if any. `positive` is the class that it ranks rows by, or None."""

    def __init__(self, lessons: Lessons, source: Any, select: Any, max_rules: int | None, seed: int) -> None:
        answers, self._seed = lessons.answers, seed
        self._chain = chain = _chain_for(answers, source, select, max_rules)
        selector = chain.selectors[-1]
        self._is_plain_card = [chain.registry.entry_of(each).full_name for each in chain.selectors] == [_SCORECARD]
        self._lesson, self._log_odds = lessons.of_predictions, None
        self.positive: Value | None = None
        shares = answers.shares if selector.purpose in ("sum", "ranking") else None
        self.learns_probabilities = shares is not None
        if shares is not None:
            self._lesson = lessons.of_probabilities(shares)
        if len(answers.classes) == 2 and selector.takes_positive:
            self._name_positive()
        if shares is not None and self.positive is not None:
            self._chain = _unless_given(chain, class_weight=_costs(answers, shares[:, 1]))
            chances = shares[:, answers.classes.index(self.positive)]
            if self._is_plain_card and not source and (chances % 1).any():
                self._log_odds = lessons.of_values(_log_odds(chances))

    def fit(self, part: Part | None = None) -> Run:
        """On some of the rows, or on all."""
        if self._log_odds is None:
            return self._run(self._chain, self._lesson, part)
        (selector,), registry = self._chain.selectors, self._chain.registry
        choosing = selector.model_dump(include={"max_rules", "effort"} & selector.model_fields_set)
        rules = self._run(Chain(None, _SCORECARD, registry=registry).with_options(**choosing), self._log_odds, part)
        weighing = Chain(_OnLogOdds(rules=rules.rules), selector, registry=registry)
        run = self._run(_unless_given(weighing, rule_price=0, condition_price=0), self._lesson, part)
        # That these few rules are the best choice among themselves is no proof to speak of.
        source, last = run.stages
        return dataclasses.replace(run, stages=(source, dataclasses.replace(last, facts=last.other_facts)))

    def _run(self, chain: Chain, lesson: Lesson, part: Part | None) -> Run:
        table = lesson.table if part is None else lesson.on(part)
        if self._is_plain_card and table.numbers is not None:
            price = max(_CONDITION_PRICE * table.effective_rows, _LEAST_CONDITION_PRICE)
            chain = _unless_given(chain, condition_price=price)
        return chain.run(table, seed=self._seed, quiet=True)

    def _name_positive(self) -> None:
        """Left open, it would be the rarer class, which may differ from fold to fold."""
        table = self._lesson.table
        table.check()
        self.positive = table.classes[table.positive_index(getattr(self._chain.selectors[-1], "positive", None))]
        if table.options.positive is None:
            self._lesson = self._lesson._replace(table=table.with_options(positive=self.positive))


def _chain_for(answers: Answers, source: Any, select: Any, max_rules: int | None) -> Chain:
    has_scores = not answers.classes or (len(answers.classes) == 2 and answers.shares is not None)
    chain = Chain(source, select or (_SCORECARD if has_scores else _LIST))
    if not (selector := chain.selectors[-1]).builds_model():
        raise InputError(f"{selector.name} gives rules that cannot predict. End 'select' with one that builds a model.")
    return chain if max_rules is None else chain.with_options(max_rules=max_rules)


def _unless_given(chain: Chain, **options: Any) -> Chain:
    """With those of these options that the last selector has, and that the user has not set."""
    selector = chain.selectors[-1]
    unset = type(selector).model_fields.keys() - selector.model_fields_set
    return chain.with_options(**{name: value for name, value in options.items() if name in unset})


def _log_odds(chances: Array) -> Array:
    """A model that gives 0, as a forest's vote does, means by it less than its smallest step."""
    doubts = np.minimum(chances, 1 - chances)
    least = _NEGLIGIBLE * min(chances.mean(), 1 - chances.mean())
    if doubts.min() == 0:
        least = max(least, doubts[doubts > 0].min() / 2)
    chances = chances.clip(least, 1 - least)
    return np.asarray(np.log(chances / (1 - chances)))


def _costs(answers: Answers, chances: Array) -> dict[Value, float]:
    """Class weights that cut the `chances` of the second class where the model does, if that is not at even odds."""
    is_second = answers.predictions == 1
    below, above = chances[~is_second].max(initial=0), chances[is_second].min(initial=1)
    if below >= above or below <= 0.5 <= above:
        return {}
    cut = float(below + above) / 2
    return {answers.classes[1]: (1 - cut) / cut}
