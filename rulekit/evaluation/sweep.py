"""Trying a chain at several sizes, to show what each further rule buys."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.evaluation import figures
from rulekit.evaluation.figures import ScoredFit
from rulekit.host.chain import Chain
from rulekit.measuring import Question
from rulekit.table.table import Table

_PENALTY, _LIMIT = "rule_penalty", "max_rules"
_LIMITS = (1, 2, 3, 5, 8, 12, 20)  # each about half as many again, up to what few would read
_PENALTY_STEPS, _PENALTY_RANGE = 7, 200  # so that each is about two and a half times the last
_COMPANIONS = {"auc": ["log_loss"], "precision": ["f1"]}
"""What is shown after the metrics of a model that leads with one of these."""


class Sweep(NamedTuple):
    """An option of the last selector, and the values to try."""

    option: str
    values: list[float]

    @staticmethod
    def of(chain: Chain, table: Table, wanted: bool | Sequence[float]) -> "Sweep":
        given = given_values(wanted)
        options = type(chain.selectors[-1]).model_fields if chain.selectors else {}
        if wanted is not True and not given:
            return Sweep(_PENALTY, [])
        if _PENALTY in options:
            return Sweep(_PENALTY, given or _penalties(table))
        if _LIMIT in options:
            return Sweep(_LIMIT, given or _limits(chain, table))
        raise InputError(f"A sweep needs a last selector with the option {_PENALTY!r} or {_LIMIT!r}.")

    def chains(self, chain: Chain) -> list[Chain]:
        return [chain.with_options(**{self.option: value}) for value in self.values]

    def table(
        self, fits: Mapping[float, Sequence[ScoredFit]], question: Question, metrics: Sequence[str]
    ) -> pd.DataFrame:
        """From the fewest rules to the most. `metrics` are the model's."""
        main_figure, *others = metrics
        scores = figures.scores(fits, question, metrics).rename_axis(self.option)
        scores = scores.sort_index(ascending=self.option == _LIMIT)
        further = scores["rules"].diff()
        scores["gain_per_rule"] = scores[main_figure].diff() / further.where(further > 0)
        shown = ["rules", main_figure, "gain_per_rule", *others, *_COMPANIONS.get(main_figure, []), "accuracy", "cost"]
        return scores.filter(list(dict.fromkeys(shown)))


def given_values(sweep: bool | Sequence[float]) -> list[float]:
    return list(dict.fromkeys(sweep)) if isinstance(sweep, Iterable) else []


def chain_takes(chain: Chain, table: Table) -> bool:
    try:
        chain.check(table)
    except InputError:
        return False
    return True


def _limits(chain: Chain, table: Table) -> list[float]:
    """Those that the selector takes. It may refuse a small one, as when more rules are pinned."""
    taken = [limit for limit in _LIMITS if chain_takes(chain.with_options(max_rules=limit), table)]
    return list(taken or _LIMITS)  # with none, the first fold gives the reason


def _penalties(table: Table) -> list[float]:
    """From free rules up to rules so expensive that one at most can pay."""
    at_stake = table.total if table.numbers is not None else table.total - table.class_totals.max()
    highest = at_stake / 3
    steps = np.geomspace(highest / _PENALTY_RANGE, highest, _PENALTY_STEPS)
    return [0.0, *sorted({float(f"{penalty:.2g}") for penalty in steps})]
