"""The selector's work: the paper's tests, the evidence for each change, and what is left for reports and plans."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array
from rulekit.helpers import format_conditions, least_count, plural
from rulekit_plugins.selectors.achievability.columns import action_columns
from rulekit_plugins.selectors.achievability.domain import COSTS, Cost, Domain
from rulekit_plugins.selectors.achievability.evidence.adjusting import Adjustment
from rulekit_plugins.selectors.achievability.evidence.cases import Action
from rulekit_plugins.selectors.achievability.evidence.choosing import ActionChooser
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.following import Following
from rulekit_plugins.selectors.achievability.levers import checked_levers
from rulekit_plugins.selectors.achievability.planner import ActionPlan, gaining_lines
from rulekit_plugins.selectors.achievability.relevance import Ask, Judge, relevant_lines
from rulekit_plugins.selectors.achievability.saving import saved_actions
from rulekit_plugins.selectors.achievability.wording import MEANINGS

_REASONS = {
    "other_class": "predict another class",
    "no_action": "test no column that can change",
    "nobody_to_change": "have no row that fits their stable conditions and needs a change",
    "change_not_allowed": "need a change that the domain does not allow",
    "too_costly": "need a change more expensive than max_cost",
    "undone_by_effects": "no longer fit after the side effects",
    "classifier_doubts": "leave no row more likely positive than not",
    "too_few_comparable": "have too few comparable rows with the new value",
    "no_gain": "gain no more than chance would",
    "adds_nothing": "add nothing to another rule",
    "below_min_achievability": "fall short of min_achievability",
}
_MOST_NAMED = 5


class Settings(NamedTuple):
    name: str
    domain: Domain
    positive: int
    min_achievability: float
    max_cost: Cost
    max_p_value: float


class Selection:
    def __init__(self, settings: Settings, table: rulekit.Table, context: rulekit.Context) -> None:
        self._settings, self._table, self._context = settings, table, context
        self._tests_gain = settings.max_p_value < 1
        domain, positive = settings.domain, settings.positive
        levers = checked_levers(domain, table, positive)
        self._following = Following(table.column, len(table), levers, domain.conflicts, COSTS.index(settings.max_cost))
        context.progress("learning what else explains the outcome")
        self._contrasts = Contrasts(table, self._following, Adjustment(table, positive, levers, context.rng))
        self._chooser = ActionChooser(self._contrasts, settings.max_p_value, context.progress)
        self._judge = Judge(table, positive, self._following)
        self._dropped: Counter[str] = Counter()

    def of(self, rules: rulekit.RuleSet) -> rulekit.RuleSet:
        settings, table, context = self._settings, self._table, self._context
        result, actions = self._by_gain(rules) if self._tests_gain else self._as_in_the_paper(rules)
        saved = saved_actions(settings.name, actions, self._contrasts, settings.domain)
        result = result.with_columns(achievability=result.measures["relevant"] / table.total)
        result = result.with_columns(
            **action_columns(actions, self._contrasts, settings.domain.has_prices)
        ).with_actions(saved)
        for name in (name for name in MEANINGS if name in result.measures):
            context.describe_column(name, *MEANINGS[name])
        lines = functools.partial(relevant_lines, self._judge)
        plan = ActionPlan(table, gaining_lines(table, settings.positive, saved) if self._tests_gain else lines)
        context.artifacts |= {"actions": _by_text(result), "plan": plan}
        self._explain(len(rules), len(result))
        return result

    def _as_in_the_paper(self, rules: rulekit.RuleSet) -> tuple[rulekit.RuleSet, Sequence[Action]]:
        """The most followable first."""
        rules = self._followable(rules)
        rules = rules.take(self._achievable(rules.measures["relevant"]))
        confidence = self._table.coverage(rules).counts().measure("confidence")
        rules = rules.take(np.lexsort([-confidence, -rules.measures["relevant"]]))
        self._context.progress("estimating gains")
        return rules, self._chooser.measure([self._chooser.candidate(rule.conditions) for rule in rules])

    def _by_gain(self, rules: rulekit.RuleSet) -> tuple[rulekit.RuleSet, Sequence[Action]]:
        """Single changes first, by how much they gain in all. A rewritten rule has no earlier measures."""
        followable = self._followable(rules)
        actions = self._chooser.choose(self._chooser.candidate(rule.conditions) for rule in followable)
        actions.sort(key=lambda each: (len(each.candidate.slots), -round(each.reach * each.estimate.gain, 6)))
        then = self._table.thens[self._settings.positive]
        kept = [rulekit.Rule(action.candidate.conditions, then) for action in actions]
        pool = rulekit.RuleSet.pool([followable, rulekit.RuleSet.from_rules(kept)])
        places = {frozenset(rule.conditions): place for place, rule in enumerate(pool)}
        result = pool.take([places[frozenset(rule.conditions)] for rule in kept])
        result = result.with_columns(relevant=self._verdicts(result, "rows")[0])
        achievable = self._achievable(result.measures["relevant"])
        return result.take(achievable), [actions[place] for place in achievable]

    def _followable(self, rules: rulekit.RuleSet) -> rulekit.RuleSet:
        """Where the gain is tested, it and not the classifier says whether a change helps."""
        for_positive = self._table.class_indices(rules) == self._settings.positive
        has_action = rules.uses(self._following.levers)
        self._dropped.update(other_class=int((~for_positive).sum()), no_action=int((for_positive & ~has_action).sum()))
        rules = rules.take(for_positive & has_action)
        relevant, failures = self._verdicts(rules, "nothing" if self._tests_gain else "rows")
        self._dropped.update(filter(None, failures))
        return rules.with_columns(relevant=relevant).take(np.array([each is None for each in failures], bool))

    def _verdicts(self, rules: rulekit.RuleSet, ask: Ask) -> tuple[Array, list[str | None]]:
        relevant = np.zeros(len(rules))
        failures: list[str | None] = [None] * len(rules)
        for done, (position, verdict) in enumerate(self._judge.verdicts(rules, ask)):
            self._context.progress("judging rules", done, len(rules))
            relevant[position], failures[position] = verdict.weight, verdict.failed
        return self._table.as_counts(relevant), failures

    def _achievable(self, relevant: Array) -> Array:
        kept = np.flatnonzero(relevant >= least_count(self._settings.min_achievability, self._table.total))
        self._dropped["below_min_achievability"] = len(relevant) - len(kept)
        return kept

    def _explain(self, given: int, kept: int) -> None:
        context, dropped = self._context, self._dropped + self._chooser.dropped
        context.facts["dropped"] = {reason: dropped[reason] for reason in _REASONS}
        if changes := [format_conditions(slot) for slot in self._chooser.incomparable]:
            more = f"; and {plural(len(changes) - _MOST_NAMED, 'more', 'more')}" if len(changes) > _MOST_NAMED else ""
            context.warn(
                "Too few comparable rows have the new value, so no gain is given for some rules that change to: "
                f"{'; '.join(changes[:_MOST_NAMED])}{more}."
            )
        if kept:
            context.warn("This is evidence from observation, not proof that a change causes the outcome.")
        elif given:
            reasons = "; ".join(f"{dropped[reason]:,} {words}" for reason, words in _REASONS.items() if dropped[reason])
            context.warn(f"No rule survives: {reasons}.")


def _by_text(rules: rulekit.RuleSet) -> pd.DataFrame:
    """The artifact `actions`."""
    frame = rules.to_frame()
    texts = [f"IF {left} THEN {right}" for left, right in zip(frame["if"], frame["then"], strict=True)]
    actions = frame[[name for name in MEANINGS if name in frame]].set_axis(texts)
    return actions[~actions.index.duplicated()]
