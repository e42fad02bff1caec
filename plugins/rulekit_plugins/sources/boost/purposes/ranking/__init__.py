"""Rules for a list that ranks rows: narrow ones of high risk for its top, and ever broader ones for beneath.

Lists grown on the outcomes themselves fit their noise, and a selector then prefers the luckiest. So a gentle boosted
sum is fitted first, and the lists are grown on its smooth estimates. The selector still judges every rule by the
real outcomes. A short run on those adds the effects that are beyond doubt, with their exact thresholds.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.conditions import Test
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.plan import BOTH_WAYS, Job, Run
from rulekit_plugins.sources.boost.purposes import lists
from rulekit_plugins.sources.boost.purposes.ranking.drafts import grow_list
from rulekit_plugins.sources.boost.purposes.ranking.estimates import Outcomes, smooth_estimates
from rulekit_plugins.sources.boost.runs import Grown

_SURE_PRICE = 0.8  # of a condition, for the `Grower`: twice what chance can gain
_SURE_ROUNDS = 1 / 3  # of the option `rounds`. They are the only ones that pass over all rows of a large table
_SMOOTH_ROUNDS = 2  # times that option, since their steps are small
_PAIRED = 4  # of their conditions, strongest first
_FREE_LIST = 3  # of so many lists, the last may also have rules that lower the risk, for lists that need not fall


def plan(job: Job) -> list[Run]:
    table = job.table
    is_number = table.numbers is not None
    if not job.lists or (not is_number and len(table.classes) > 2):
        return lists.plan(job)
    positive = 1 if is_number else table.positive_index(job.positive)
    raising, lowering = BOTH_WAYS if positive else BOTH_WAYS[::-1]

    def sure_rules(rng: np.random.Generator) -> Iterator[Grown]:
        grower = Grower(job.binned, job.max_length, _SURE_PRICE, rng)
        raisers: list[Test] = []
        for rule in runs.boost(grower, job.new_loss(), (raising, lowering), math.ceil(_SURE_ROUNDS * job.rounds)):
            yield rule
            if rule.then == lowering.then:  # a falling list reaches a safe group by taking away all other rows
                opposites = [test.opposite(job.binned) for test in rule.tests]
                yield from (Grown((test,), raising.then) for test in opposites)
                raisers += opposites
            else:
                raisers += rule.tests
        # Where two effects add up, the rows that have both belong above those that have either.
        for pair in itertools.combinations(list(dict.fromkeys(raisers))[:_PAIRED], 2):
            if pair[0].column != pair[1].column:
                yield Grown(pair, raising.then)

    outcomes = Outcomes.of(job.binned, job.outcomes, is_number, job.rng)
    estimates = smooth_estimates(outcomes, job.max_length, _SMOOTH_ROUNDS * job.rounds, job.rng)
    aims = [(raising,) if number % _FREE_LIST else (raising, lowering) for number in range(1, job.lists + 1)]
    grounds = [estimates, outcomes] if is_number else [estimates]  # a number has detail that the sum smooths away
    drafts = [functools.partial(grow_list, ground, each, job.max_length) for ground in grounds for each in aims]
    return [sure_rules, *drafts]
