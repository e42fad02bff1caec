"""Telling a real gain from luck, with the help of a forest's second opinion on each row.

A policy is already right if no rows that it leaves are riskier than some that it flags. Either of two tests may show
that it is not. The first sets the rows that the edits add against those that they free, and allows for all the edits
that could have been tried. That finds a sharp fault, and misses a broad one in a small table. The second lets the
forest choose the rows to exchange. It has not seen them, so there is no choice to allow for.
"""

import functools

import numpy as np

from rulekit import Array
from rulekit.compiled import thread_count
from rulekit.flagging import Catch
from rulekit.helpers import fisher_evidence, unpack_bits
from rulekit_plugins.selectors.tune import moves
from rulekit_plugins.selectors.tune.prices import Tries
from rulekit_plugins.selectors.tune.problem import View
from rulekit_plugins.selectors.tune.roles import Plan

_SHARE_OF_TRIES = 0.5  # edits overlap so much that luck stays below this share of Bonferroni's bound
_MARGIN = 3.5  # nats, which leave noise one chance in 30
_SWAPS = (0.1, 0.25, 0.5)  # the shares of the flagged rows that the forest may exchange
_TREES, _LEAF_ROWS, _SHARE_OF_COLUMNS, _ROWS_A_TREE = 100, 5, 0.3, 6000
_MOST_SAY, _POSITIVES_TO_HALVE_IT = 0.8, 2000  # with many positives, the rows' own outcomes are the better guide
_MOST_EDITS_WITHOUT = 2  # so few have little luck to ride, and can be proved best on the rows themselves


class SecondOpinion:
    """For the rows of one view."""

    def __init__(self, view: View, rng: np.random.Generator) -> None:
        self._view, self._stakes, self._seed = view, view.problem.stakes, int(rng.integers(2**31))

    def say(self, edits: int) -> float:
        """The share of each row's gain that is to come from the forest, and not from its outcome.

        A weighted row may stand for many, so what the other rows say of it tells nothing.
        """
        if edits <= _MOST_EDITS_WITHOUT or self._stakes.is_weighted or self._view.times.max() > 1:
            return 0.0
        return _MOST_SAY / (1 + self._stakes.positives / _POSITIVES_TO_HALVE_IT)

    def blended(self, say: float) -> View:
        """In which a row that was positive by luck is worth less, and one that was lucky not to be is worth some."""
        if not say:
            return self._view
        return self._view.with_gains((1 - say) * self._view.rows.sums[:, moves.GAIN] + say * self._gains)

    def bears_out(self, plan: Plan) -> bool:
        view = self._view
        before, after = view.flagged(()), view.flagged(plan.edits)
        tries = sum(map(Tries(view.problem).of, plan.edits))
        if self._evidence(view.catch(after & ~before), view.catch(before & ~after)) > max(
            _SHARE_OF_TRIES * tries, _MARGIN
        ):
            return True
        is_flagged, is_open = unpack_bits(np.array([before, view.open]), len(self._gains))
        order = np.argsort(self._gains, kind="stable")
        safest, riskiest = order[(is_open & is_flagged)[order]], order[(is_open & ~is_flagged)[order]][::-1]
        volume = view.rows.sums[safest, moves.HITS :].sum()
        swaps = ([self._first(rows, share * volume) for rows in (riskiest, safest)] for share in _SWAPS)
        return any(self._evidence(added, freed) > _MARGIN for added, freed in swaps)

    @functools.cached_property
    def _gains(self) -> Array:
        """For each row, by the trees that were grown without it."""
        from sklearn.ensemble import RandomForestRegressor

        rows = self._view.rows
        forest = RandomForestRegressor(
            _TREES,
            min_samples_leaf=_LEAF_ROWS,
            max_features=_SHARE_OF_COLUMNS,
            max_samples=min(len(rows.sums), _ROWS_A_TREE),
            oob_score=True,
            n_jobs=thread_count(),
            random_state=self._seed,
        )
        forest.fit(rows.codes, rows.sums[:, moves.GAIN] / rows.sums[:, moves.HITS :].sum(axis=1))
        return np.asarray(forest.oob_prediction_)

    def _evidence(self, added: Catch, freed: Catch) -> float:
        """That the added rows are the richer. Uneven values tell less than as many rows would."""
        cells = np.array([[added.gain, added.alarms], [freed.gain, freed.alarms]]) / self._stakes.row_weight
        cells[:, 0] /= self._stakes.unevenness**2
        return float(fisher_evidence(cells[..., None] / self._view.times[:, None])[0])

    def _first(self, rows: Array, volume: float) -> Catch:
        sums = self._view.rows.sums[rows]
        return Catch(*sums[np.cumsum(sums[:, moves.HITS :].sum(axis=1)) <= volume].sum(axis=0).tolist())
