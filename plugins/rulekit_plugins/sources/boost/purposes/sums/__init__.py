"""Rules for a scorecard: those of boosting, weak rules of one condition, and those of a few quick cards."""

import functools
from collections.abc import Iterator

import numpy as np

from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.plan import BOTH_WAYS, Job, Run, boosting_runs
from rulekit_plugins.sources.boost.purposes.sums.quick_card import Refit, grow_card
from rulekit_plugins.sources.boost.runs import Aim, Grown

_SINGLE_PRICE = 0.1  # for the `Grower`. One condition cannot fit much noise, and a sum profits from weak rules
_CARD_PRICE = 0.8  # above what chance can gain, since a rule grown to fit a card flatters itself most
_MANY_ROWS = 100_000  # on more, a second run of a kind finds much the same rules
_FEWEST_FOR_CARDS = 120  # rows of the rarer class, or of half a number's. With fewer, their rules do worse on new rows


def plan(job: Job) -> list[Run]:
    binned, outcomes, is_number = job.binned, job.outcomes, job.table.numbers is not None
    if not is_number and len(job.table.classes) != 2:
        return boosting_runs(job)

    def singles(aims: tuple[Aim, ...], rng: np.random.Generator) -> Iterator[Grown]:
        return runs.boost(Grower(binned, 1, _SINGLE_PRICE, rng), job.new_loss(), aims, job.rounds)

    def card(rng: np.random.Generator) -> Iterator[Grown]:
        grower = Grower(binned, job.max_length, _CARD_PRICE, rng)
        return grow_card(grower, Refit(outcomes, binned.weights, is_number), BOTH_WAYS)

    rarer = binned.weights.sum() / 2 if is_number else np.bincount(outcomes, binned.weights).min()
    copies = 1 if len(outcomes) > _MANY_ROWS else 2
    planned: list[Run] = [card] * copies if rarer >= _FEWEST_FOR_CARDS else []
    planned += boosting_runs(job)[:copies]
    planned += [functools.partial(singles, aims) for aims in (BOTH_WAYS, BOTH_WAYS[::-1])[:copies]]
    return [functools.partial(_with_opposites, run, binned) for run in planned]


def _with_opposites(run: Run, binned: Binned, rng: np.random.Generator) -> Iterator[Grown]:
    """Points for most rows say the same as the opposite points for the few others, which reads better."""
    for grown in run(rng):
        yield grown
        for test in grown.tests if len(grown.tests) <= 2 else ():  # the pool also holds either half of a pair
            opposite = test.opposite(binned)
            if 0 < binned.weights[opposite.passes(binned.codes[test.column])].sum() < binned.weights.sum() / 2:
                yield Grown((opposite,), 1 - grown.then)
