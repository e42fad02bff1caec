"""What each part of the page shows."""

import math
from typing import Any

import numpy as np

import rulekit


def funnel(run: rulekit.Run) -> list[dict[str, Any]]:
    """Bars are on a log scale, or the last would be invisible."""
    widest = math.log1p(max(1, *(stage.rules_out for stage in run.stages)))
    return [{"stage": stage, "width": 100 * math.log1p(stage.rules_out) / widest} for stage in run.stages]


class Pool:
    """The final rules, then the other candidates: as many as fit the limit."""

    def __init__(self, run: rulekit.Run, limit: int) -> None:
        final = run.rules
        if isinstance(run.rules, rulekit.RiskList) and run.rules.positive is not None:  # whichever class it predicts
            final = final.with_thens(run.table.thens, run.table.class_index(run.rules.positive))
        kept = final.unique()
        self._labels = {name: said.label for name, said in run.meanings.items()}
        self.chosen, pooled = len(kept), rulekit.RuleSet.pool([kept, run.candidates])
        self.total, counts = len(pooled), run.table.coverage(pooled).counts()
        basic = {name: counts.measure(name) for name in ("covered", "correct", "support", "confidence", "lift")}
        pooled.measures = {**basic, **{name: values for name, values in pooled.measures.items() if name not in basic}}
        self.narrowed = self.chosen < self.total
        ranked = np.argsort(-counts.measure("leverage"), kind="stable")
        in_own_order = run.rules.decides or run.stages[-1].kind == "selector"
        first = np.arange(self.chosen) if in_own_order else ranked[ranked < self.chosen]
        self.order = "in their order" if in_own_order else "by leverage"
        self.shown = np.r_[first, ranked[ranked >= self.chosen]][:limit]
        self._rules = pooled.take(self.shown)

        def spread(positions: rulekit.Array) -> rulekit.Array:
            return np.random.default_rng(0).permutation(positions)[:limit]

        marked = self.chosen * self.narrowed
        plotted = np.r_[spread(np.arange(marked, self.total)), spread(np.arange(marked))]
        self.plotted = len(plotted)
        self.most_support = next(
            end for end in (0.04, 0.08, 0.2, 0.4, 0.6, 0.8, 1) if end >= basic["support"].max(initial=0) - 1e-9
        )
        x, y = basic["support"][plotted] / self.most_support, basic["confidence"][plotted]
        self.dots = "".join(
            f"M{56 + 640 * a:.0f} {310 - 300 * b:.0f}h0"
            for a, b in zip(x[plotted >= marked], y[plotted >= marked], strict=True)
        )
        self.marks = [
            (round(56 + 640 * a), round(310 - 300 * b), position + 1)
            for a, b, position in zip(x, y, plotted.tolist(), strict=True)
            if position < marked
        ]

    def table(self) -> dict[str, Any]:
        frame = self._rules.to_frame()
        rows = [[_cell(value) for value in row] for row in frame.itertuples(index=False, name=None)]
        numbers = [position + 1 if position < self.chosen else None for position in self.shown.tolist()]
        return {
            "columns": ["rule", *(self._labels.get(name, name) for name in frame.columns)],
            "rows": [[number, *row] for number, row in zip(numbers, rows, strict=True)],
        }


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return (
            None
            if math.isnan(value)
            else str(value).replace("inf", "Infinity")
            if math.isinf(value)
            else float(f"{value:.5g}")
        )
    return value if isinstance(value, int | str) or value is None else str(value)
