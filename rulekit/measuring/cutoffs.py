"""What each cutoff of a model that ranks would flag, catch and earn."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit import formats
from rulekit.document import Grid, Meaning, Paragraph, Part, Section
from rulekit.errors import listed
from rulekit.measuring.averages import ratio
from rulekit.measuring.metrics import METRICS, VALIDATORS_METRICS
from rulekit.measuring.results import values_of
from rulekit.measuring.totals import ClassTotals
from rulekit.measuring.training import has_one_score
from rulekit.model.models import Model
from rulekit.rules.words import format_amount, format_rate
from rulekit.table.table import Table
from rulekit.values import Array, Value

_VOLUMES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
"""Those to show, where a model has more cutoffs than this."""
_ROUNDING = 1e-12


class Cutoffs(NamedTuple):
    """Each array has an entry for each cutoff that parts some rows, from the highest."""

    ranks: Array
    chances: Array
    """Of the positive class, at that rank."""
    volumes: Array
    """The share of the rows at that rank or above."""
    is_flagged: Array
    """Whether the model now predicts the positive class there."""

    @staticmethod
    def of(model: Model, table: Table) -> "Cutoffs":
        rows = table.grouped(model)
        levels, positive = model.levels(rows), model.classes.index(model.positive)
        negated, firsts, places = np.unique(-model.ranks_at(levels), return_index=True, return_inverse=True)
        volumes = np.cumsum(rows.tally(places, len(firsts))) / rows.total
        chances, predicted = model.probabilities_at(levels[firsts]), model.predictions_at(levels[firsts])
        return Cutoffs(-negated, chances[:, positive], volumes, predicted == positive)


@dataclass(frozen=True, eq=False)
class CutoffTable:
    """`frame` has a row for each cutoff that is shown, and `rows` says in a sentence which rows its figures are of."""

    frame: pd.DataFrame
    cells: ClassTotals
    adverse: Value | None
    has_scores: bool
    rows: str
    is_of_training: bool

    @staticmethod
    def of(
        model: Model,
        cutoffs: Cutoffs | None,
        cells: ClassTotals,
        rows: str,
        are_its_own: bool,
        is_of_training: bool = False,
    ) -> "CutoffTable":
        """`cells` are of the model's own answers, or else of other fits, which then flag as many rows as it does.

        With no `cutoffs`, there are only some usual volumes.
        """
        volumes = _VOLUMES if cutoffs is None else cutoffs.volumes
        if cutoffs is not None and are_its_own:
            chances = cells.probabilities[:, cells.question.positive]
            is_above = chances >= cutoffs.chances[:, None] * (1 - _ROUNDING)
            volumes = is_above @ cells.rows / cells.rows.sum()
        frame = _figures_at(volumes, cells, model.adverse)
        if cutoffs is not None:
            frame.insert(0, "cutoff", cutoffs.ranks)
            frame["current"] = np.arange(len(frame)) == np.count_nonzero(cutoffs.is_flagged) - 1
            frame = frame.iloc[_shown(frame)].reset_index(drop=True)
        return CutoffTable(frame, cells, model.adverse, has_one_score(model), rows, is_of_training)

    def record(self) -> list[dict[Any, Any]]:
        return self.frame.astype(object).where(self.frame.notna(), None).to_dict("records")

    @property
    def section(self) -> Section:
        frame, outcome = self.frame, self.cells.question.outcome
        terms = {
            "volume": Meaning("Volume", "The share of all rows that are at the cutoff or above it."),
            "rate": Meaning("Rate", f"The share of those rows that have {outcome}."),
            "found": Meaning("Found", f"The share of all rows with {outcome} that they hold."),
            "rate_below": Meaning("Rate below", f"The share of the other rows that have {outcome}."),
        }
        columns: dict[str, list[Value | None]] = {}
        if "cutoff" in frame:
            heading, form = ("Score from", format_amount) if self.has_scores else ("Chance from", format_rate)
            columns[heading] = list(map(form, frame["cutoff"].tolist()))
        columns |= {term.label: list(map(formats.percent, frame[name])) for name, term in terms.items()}
        sentences = [self.rows, self._separation()]
        if "profit" in frame:
            columns["Profit a row"] = list(map(formats.amounts_like(frame["profit"].to_numpy()), frame["profit"]))
            sentences.append(self._profit())
        columns["Note"] = list(map(_remark, frame.to_dict("records")))
        parts: list[Part] = [Grid.of_columns(columns), Paragraph(" ".join(filter(None, sentences)))]
        return Section("Choosing a cutoff", parts, terms=list(terms.values()))

    def _separation(self) -> str:
        found = {METRICS[name]: each for name, each in values_of(self.cells, VALIDATORS_METRICS).items()}
        found = {own: each for own, each in found.items() if not (own.is_a_test and self.is_of_training)}
        known = [f"the {own.label} is {own.format(each)}" for own, each in found.items() if not np.isnan(each)]
        return f"On them, {listed(known)}." if known else ""

    def _profit(self) -> str:
        question = self.cells.question
        assert question.costs is not None
        bad = int(question.places([question.classes[0] if self.adverse is None else self.adverse])[0])
        gain, loss = (formats.amount(question.costs[each]) for each in (1 - bad, bad))
        return (
            f"A row that is predicted to be {question.classes[1 - bad]} earns {gain} if it is, and loses {loss} if it "
            "is not."
        )


def _figures_at(volumes: Array, cells: ClassTotals, adverse: Value | None) -> pd.DataFrame:
    """Within each fold, rows that tie share what is left of a volume."""
    question, positive = cells.question, cells.question.positive
    assert positive is not None
    total, positives = cells.rows.sum(), cells.class_rows[positive]
    caught = np.sum([fold.ranking.found_in_top(volumes * fold.rows) for fold in cells.rankings(positive)], axis=0)
    flagged = volumes * total
    frame = pd.DataFrame({"volume": volumes, "rate": ratio(caught, flagged), "found": ratio(caught, positives)})
    frame["rate_below"] = np.where(volumes < 1 - _ROUNDING, ratio(positives - caught, total - flagged), np.nan).clip(
        0, 1
    )
    if question.costs is not None and not question.is_balanced and len(question.classes) == 2:
        of_positive, of_other = question.costs[positive], question.costs[1 - positive]
        profit = of_positive * caught - of_other * (flagged - caught)  # if the flagged rows are those taken on
        if adverse is not None and question.places([adverse])[0] == positive:
            profit += of_other * (total - positives) - of_positive * positives
        frame["profit"] = profit / total
        frame["most_profit"] = np.arange(len(frame)) == profit.round(9).argmax()
    return frame


def _shown(frame: pd.DataFrame) -> Array:
    volumes = frame["volume"].to_numpy()
    marked = np.flatnonzero(frame.filter(["current", "most_profit"]).any(axis=1))
    useful = np.flatnonzero((np.diff(volumes, prepend=0) > 0) & (volumes < 1 - _ROUNDING))
    if len(useful) > len(_VOLUMES):
        useful = useful[np.abs(volumes[useful] - _VOLUMES[:, None]).argmin(axis=1)]
    return np.union1d(useful, marked)


def _remark(line: dict[Any, Any]) -> str:
    return ", ".join(
        words for name, words in (("current", "the cutoff"), ("most_profit", "most profit")) if line.get(name)
    )
