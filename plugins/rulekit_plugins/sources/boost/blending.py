"""Made-up rows that steady the rules of a small table.

On a few hundred rows, many rules fit equally well, and the one that happens to fit best is seldom the best on new
rows. A forest averages that luck away. So rows are blended from pairs of real ones and labelled by a forest, and lists
are grown on those too. They only help to choose candidates: every count that is reported is of real rows.
"""

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost import forest
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.grower import Test
from rulekit_plugins.sources.boost.splitting import MANY_VALUES

_BLENDS = 4000  # more cost time and add little
_MOST_CELLS = 500_000  # in all blends, so that a very wide table gets fewer
_FEWEST_TURNED_AWAY = 3  # real rows: a condition that excuses one or two would be chosen for its luck
_MOST_ROWS = 2000  # a larger table is steady enough as it is
_BORROWED = 0.25  # the share of a blend's cells that come from its second row, small enough to keep it realistic


def with_blends(binned: Binned, labels: Array, rng: np.random.Generator) -> tuple[Binned, Array]:
    """A small table with blended rows added, and its labels. A large one comes back as it is."""
    rows = binned.weights.sum()
    if rows > _MOST_ROWS:
        return binned, labels
    blends = min(_BLENDS, _MOST_CELLS // len(binned.codes))
    first, second, third = rng.choice(len(labels), (3, blends), p=binned.weights / rows)
    parents = np.where(rng.random((len(binned.codes), blends)) < _BORROWED, second, first)
    # Blends of one family of rows would otherwise make their shared code look like evidence.
    parents[~binned.is_ordered & (np.diff(binned.starts) - 1 > MANY_VALUES)] = third
    blended = binned._replace(
        codes=np.hstack([binned.codes, np.take_along_axis(binned.codes, parents, axis=1)]),
        bins=np.ascontiguousarray(np.vstack([binned.bins, np.take_along_axis(binned.bins, parents.T, axis=0)])),
        weights=np.append(binned.weights, np.ones(blends)),
    )
    return blended, np.append(labels, forest.vote(blended.codes, binned.is_ordered, labels, binned.weights, rng))


def backed_by_real_rows(tests: tuple[Test, ...], real: Binned) -> tuple[Test, ...]:
    """The rule without the conditions that turn away blends, but hardly a real row that the others let in."""
    failed = {test: ~test.keeps(real) for test in tests}
    for test in tests:
        failures = np.sum(list(failed.values()), axis=0)
        if len(failed) > 1 and real.weights[failed[test] & (failures == 1)].sum() < _FEWEST_TURNED_AWAY:
            del failed[test]
    return tuple(failed)
