"""`tune` against every policy within one or two edits, and against every set of rules to drop."""

import itertools

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import component, select
from rulekit import Condition, Rule, RuleSet
from tiers import first_quick

THEN = Condition("y", "==", "yes")
TEXTS = ["p", "q", "r"]
SUBSETS = [each for size in (1, 2, 3) for each in itertools.combinations(TEXTS, size)]


class Case:
    """Rows, a policy with an override on top, and three candidates."""

    def __init__(self, seed, rules=3, rows=240):
        rng = self.rng = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {"a": rng.integers(0, 5, rows), "b": rng.integers(0, 4, rows), "t": rng.choice(TEXTS, rows)}
        )
        frame["b"] = frame["b"].mask(rng.random(rows) < 0.15)
        risk = 0.1 + 0.12 * frame["a"] * (frame["t"] != "q") + 0.15 * (frame["b"] == 1)
        self.frame = frame.assign(y=np.where(rng.random(rows) < risk, "yes", "no"), amount=rng.integers(1, 9, rows))
        self.table = rulekit.Table(self.frame, "y")
        self.is_positive = (self.frame["y"] == "yes").to_numpy()
        self.override, self.rules, self.pool = (
            self.rule(),
            [self.rule() for _ in range(rules)],
            [self.rule() for _ in range(3)],
        )
        self.covers = {}

    def rule(self):
        rng = self.rng
        tests = [Condition(name, rng.choice(["<=", ">"]).item(), int(rng.integers(0, 3))) for name in "ab"]
        tests.append(Condition("t", rng.choice(["in", "not in"]).item(), SUBSETS[rng.integers(6)]))
        return tuple(tests[at] for at in sorted(rng.choice(3, 2, False)))

    def fits(self, conditions):
        for each in conditions:
            if each not in self.covers:
                self.covers[each] = self.table.column(each.column).test(each)
        return np.all([self.covers[each] for each in conditions], axis=0)

    def flagged(self, rules):
        return np.any([self.is_positive & False, *map(self.fits, rules)], axis=0) & ~self.fits(self.override)

    def tuned(self, **options):
        ifs = [self.override, *self.rules]
        policy = rulekit.Policy(
            RuleSet.from_rules(Rule(each, THEN) for each in ifs), ["OK", *["NO"] * len(self.rules)], "OK"
        )
        pool = RuleSet.from_rules(Rule(each, THEN) for each in self.pool)
        run = select(self.frame, "y", pool, component("tune", policy=policy, flag="NO", positive="yes", **options))
        return run.rules.predict(self.frame) == "NO", run.stages[-1].facts

    def tests_of(self, name, ops=("<=", ">"), gaps=(False, True)):
        if name == "t":
            return [Condition("t", "in", each) for each in SUBSETS]
        cuts = np.unique(self.frame[name].dropna())[:-1]
        return [Condition(name, op, cut, gap) for op in ops for cut in cuts for gap in gaps if name == "b" or not gap]

    def edited(self, own, added):
        """Each policy one edit away, as its own rules and the candidates that it has gained."""
        yield from ((own, (*added, each)) for each in self.pool)
        for at, rule in enumerate(own):
            forms = [(*rule, new) for name in ("a", "b", "t", "amount") for new in self.tests_of(name)]
            for old in rule:
                rest = tuple(each for each in rule if each is not old)
                forms += [rest] if rest else []
                forms += [(*rest, new) for new in self.tests_of(old.column, [old.op], [old.or_missing])]
            yield (*own[:at], *own[at + 1 :]), added
            yield from (((*own[:at], form, *own[at + 1 :]), added) for form in forms)


AIMS = [
    {},
    {"edit_price": 1.5},
    {"max_rate": 0.25},
    {"min_precision": 0.5},
    {"max_false_positive_rate": 0.3, "max_rate": 0.5},
    {"value": "amount"},
]


@pytest.mark.parametrize(("edits", "seed"), first_quick(itertools.product((1, 2), range(18)), 6))
def test_the_best_of_all_policies_within_so_many_edits(edits, seed):
    case, options = Case(seed), {"edit_price": 0} | AIMS[seed % len(AIMS)]
    positive, today = case.is_positive, case.flagged(case.rules)
    gains = positive * (case.frame["amount"] / case.frame["amount"][positive].mean() if "value" in options else 1.0)
    has_limits = options.keys() - {"edit_price", "value"}

    def merit(flagged, made):
        is_allowed = (
            flagged.mean() <= options.get("max_rate", 1 if has_limits else today.mean()) + 1e-12
            and flagged[~positive].mean() <= options.get("max_false_positive_rate", 1) + 1e-12
            and positive[flagged].sum() >= options.get("min_precision", 0) * flagged.sum()
        )
        return np.asarray(gains)[flagged].sum() - options["edit_price"] * made if is_allowed else -np.inf

    policies, best = [(tuple(case.rules), ())], merit(today, 0)
    for made in range(1, edits + 1):
        policies = [each for policy in policies for each in case.edited(*policy)]
        best = max(best, *(merit(case.flagged([*own, *added]), made) for own, added in policies))
    if best == -np.inf:
        with pytest.raises(rulekit.InputError, match=r"can meet .* The nearest that can be met is") as refusal:
            case.tuned(max_edits=edits, **options)
        nearest = dict(each.split("=") for each in str(refusal.value).split(" met is ")[1].split(". ")[0].split())
        case.tuned(max_edits=edits, **options | nearest)
        return
    flagged, facts = case.tuned(max_edits=edits, **options)
    assert merit(flagged, len(facts["edits"])) == pytest.approx(best)
    assert facts["status"] == "optimal"
    assert len(facts["edits"]) <= edits
    assert sum(each["rows"] for each in facts["edits"]) == flagged.sum() - today.sum()
    assert sum(each["positives"] for each in facts["edits"]) == positive[flagged].sum() - positive[today].sum()


@pytest.mark.parametrize("seed", first_quick(range(24), 1))
def test_the_most_rules_that_can_be_dropped_within_a_loss(seed):
    case, max_loss, most = Case(seed, rules=9), [0.2, 0, 0.05][seed % 3], [None, 2][seed // 12]
    caught = case.is_positive[case.flagged(case.rules)].sum()
    choices = (kept for size in range(9 - (most or 9), 10) for kept in itertools.combinations(case.rules, size))
    losses = ((len(kept), caught - case.is_positive[case.flagged(kept)].sum()) for kept in choices)
    size, loss = min(each for each in losses if each[1] <= max_loss * caught)
    flagged, facts = case.tuned(goal="fewer", max_loss=max_loss, max_edits=most)
    assert (9 - len(facts["edits"]), caught - case.is_positive[flagged].sum()) == (size, loss)
    assert facts["status"] == "optimal"
