"""An audit's sums as shares, rates and means, for all rows or for one group."""

from functools import cached_property

import numpy as np
import pandas as pd

from rulekit.auditing.batch.outcome import UNLABELLED, Outcome
from rulekit.auditing.counting.audit_counts import AuditCounts
from rulekit.auditing.counting.lines import ALL_ROWS, centre_of, line_count
from rulekit.auditing.counting.tallies import over
from rulekit.auditing.statistics import samples
from rulekit.auditing.statistics.samples import Sample, proportion
from rulekit.auditing.statistics.scores import Cells, class_scores, number_scores, with_intervals
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import Array


class Present:
    """The counterpart of `Baseline`, for the new rows."""

    def __init__(self, rules: RuleSet, counts: AuditCounts, outcome: Outcome, group: int | None = None) -> None:
        self.rules, self.counts, self.outcome, self._group = rules, counts, outcome, group
        lines = self._own(counts.lines, "line")
        self.lines = lines.reindex(range(line_count(rules)), fill_value=0)
        self._whole = lines.loc[[ALL_ROWS]]
        self.rows, self.squares, self.labelled = (self._whole[name].item() for name in ("rows", "squares", "labelled"))
        self.levels = self._own(counts.levels, "level", "label").reset_index()

    @property
    def row_weight(self) -> float:
        """How much weight is as much evidence as one row."""
        return float(self.squares / self.rows)

    def share(self, rows: object, squares: object) -> Sample:
        return proportion(np.asarray(rows), np.asarray(squares), self.rows, self.squares)

    @cached_property
    def shares(self) -> Sample:
        return self.share(self.lines["rows"], self.lines["squares"])

    @cached_property
    def outcomes(self) -> Sample:
        """Each line's rate or mean."""
        return self._outcomes(self.lines)

    @cached_property
    def overall_mean(self) -> Sample:
        return self._outcomes(self._whole)

    @cached_property
    def class_shares(self) -> Sample:
        """For each of the outcome's classes, its share of the labelled rows."""
        sums = self.levels.groupby("label").sum().reindex(range(len(self.outcome.classes)), fill_value=0)
        return proportion(sums["rows"], sums["squares"], sums["rows"].sum(), sums["squares"].sum())

    @cached_property
    def labelled_levels(self) -> pd.DataFrame:
        return self.levels[(self.levels["label"] != UNLABELLED) & (self.levels["rows"] > 0)]

    @cached_property
    def bands(self) -> pd.DataFrame | None:
        if self.counts.bands is None or self.rules.training is None:
            return None
        return self._own(self.counts.bands, "band").reindex(
            range(len(self.rules.training.band_edges) + 1), fill_value=0
        )

    @property
    def bins(self) -> Array | None:
        """The rows in each bin of the stability index: a list's lines, flagged or not, or bands of scores."""
        if self.rules.ordered:
            return self.lines["rows"].to_numpy()
        if self.rules.decides == "any":
            return np.bincount(self.levels["level"], self.levels["rows"], 2)
        return None if self.bands is None else self.bands["rows"].to_numpy()

    @cached_property
    def moments(self) -> pd.DataFrame:
        assert self.counts.numbers is not None
        return self._own(self.counts.numbers, "term")

    def cells(self, tallied: pd.DataFrame) -> Cells:
        assert isinstance(self.rules, Model)
        levels, labels, rows = (tallied[name].to_numpy() for name in ("level", "label", "rows"))
        return Cells.of(self.rules, self.outcome.classes, levels, labels, rows)

    def scores(self, positive: int | None) -> pd.DataFrame:
        """A row for each score. There are none for a plain set, or without labels."""
        if not isinstance(self.rules, Model) or not self.labelled:
            return pd.DataFrame(columns=["value", "low", "high"], dtype=float).rename_axis("score")
        if not self.rules.classes:
            return with_intervals(number_scores(self.moments), np.zeros(0), self.moments)
        cells = self.cells(self.labelled_levels)
        return with_intervals(class_scores(cells, positive), cells.rows, self.labelled_levels["squares"].to_numpy())

    def _own(self, tallied: pd.DataFrame, *keys: str) -> pd.DataFrame:
        return over(tallied if self._group is None else tallied.loc[[self._group]], *keys)

    def _outcomes(self, lines: pd.DataFrame) -> Sample:
        labelled = lines["labelled"].to_numpy(), lines["labelled_squares"].to_numpy()
        if self.outcome.is_number:
            return samples.mean(*labelled, lines["distance"], lines["squared_distance"], centre_of(self.rules))
        return proportion(lines["hits"], lines["hit_squares"], *labelled)
