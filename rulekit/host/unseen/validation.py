"""An estimate for rules that were fitted to all rows, from further fits that each leave some rows out."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from rulekit.errors import InputError, PluginError, plural
from rulekit.host.run import Interrupted, Run
from rulekit.host.unseen.answers import answers_for, within
from rulekit.host.unseen.estimating import Method, estimate_of
from rulekit.host.unseen.gauges import gauges_for
from rulekit.host.unseen.splitting import FOLDS, Part, Splitter
from rulekit.host.unseen.statistics import Measured
from rulekit.logs import progress_log
from rulekit.model.rulesets import Model, RuleSet
from rulekit.table.table import Table
from rulekit.values import Value

FEWEST_UNITS = 4 * FOLDS  # with fewer, an interval would span nearly everything
# A table is large if one held-out part is enough for a narrow interval. That takes one more fit, in place of three.
LARGE_ROWS = 50_000
_LARGE_CLASS = 2_000
LARGE_HOLDOUT = 0.2

NO_ESTIMATE = "There are no figures on unseen rows"


def validated(run: Run, fit: Callable[[Table], RuleSet], quiet: bool) -> Run:
    """The same run with an estimate, or a note on why it has none. Nothing that goes wrong here loses the run."""
    if not len(run.rules) and not run.rules.decides:  # its notes say that there is nothing to measure
        return run
    try:
        return _Validation(run, fit, quiet).finished()
    except MemoryError:
        return _noted(run, f"{NO_ESTIMATE}: there was too little memory to fit the chain again.")
    except KeyboardInterrupt:  # a stage's own `Interrupted` holds the rules of a fold, which nobody wants
        stop = Interrupted(run.rules)
        stop.run, stop.is_whole = _noted(run, f"{NO_ESTIMATE}: measuring them was interrupted."), True
        raise stop from None


def positive_of(rules: RuleSet) -> Value | None:
    return rules.positive if isinstance(rules, Model) else None


def given_rules_notes(run: Run) -> Iterator[str]:
    """Rules that come from outside may have been learned from the very rows that are called unseen."""
    for component in run.components:
        is_given = component.kind == "source" and (component.input_paths() or component.saved_options()[1])
        if is_given or getattr(component, "pinned", None) is not None:
            yield (
                f"{component.name} was given rules or a model. If those were learned from this table, the figures on "
                "unseen rows are too good."
            )


class _Validation:
    def __init__(self, run: Run, fit: Callable[[Table], RuleSet], quiet: bool) -> None:
        self._run, self._fit, self._quiet = run, fit, quiet
        self._table = run.table if run.sample is None else run.sample.table
        self._progress("choosing the rows")
        self._splitter = Splitter(self._table, run.seed)
        self._gauges = gauges_for(run.rules, self._table, self._table)
        self._positive = positive_of(run.rules)

    def finished(self) -> Run:
        if reason := self._why_too_few():
            return _noted(self._run, f"{NO_ESTIMATE}: {reason}.")
        parts = [self._splitter.held_out(LARGE_HOLDOUT)] if self._is_large() else self._splitter.folds()
        answered, overall, failures = [], [], []
        for number, part in enumerate(parts, 1):
            self._progress(f"fit {number} of {len(parts)}")
            try:
                answers = answers_for(self._fit(self._training(part)), self._table, self._positive)
            except (InputError, PluginError) as error:
                failures.append(f"Fit {number} of {len(parts)}, on part of the rows, failed: {error}")
                continue
            answered.append(within(part, answers, self._splitter.copies, number))
            overall.append(self._on_all_rows(answers))
        if not answered:
            return _noted(self._run, f"{NO_ESTIMATE}. {failures[0]}")
        unseen = pd.concat(answered, ignore_index=True)
        final = self._on_all_rows(answers_for(self._run.rules, self._table, self._positive))
        gains = np.subtract(final, overall).T
        measured = [
            (gauge, _widened(gauge.measure(unseen), gain)) for gauge, gain in zip(self._gauges, gains, strict=True)
        ]
        is_sampled = self._run.sample is not None
        method = _method(len(parts), len(unseen) if is_sampled else float(unseen["weight"].sum()), is_sampled)
        estimate = estimate_of(self._run.rules, self._table, unseen, measured, method)
        if estimate is None:
            return _noted(self._run, f"{NO_ESTIMATE}: the rules found on part of the rows cover none of the others.")
        notes = [f"The figures on unseen rows leave out a fold. {failure}" for failure in failures]
        return _noted(dataclasses.replace(self._run, estimate=estimate), *notes, *given_rules_notes(self._run))

    def _why_too_few(self) -> str | None:
        noun = "rows" if self._splitter.copies is None else "different rows"
        if self._splitter.units_by_class.sum() < FEWEST_UNITS:
            return f"that takes at least {FEWEST_UNITS} {noun}"
        if self._table.numbers is not None:
            rows = self._table.column(str(self._table.target)).tally(self._table.counts)
            if rows.sum() - rows.max() < FOLDS:
                return f"that takes at least {FOLDS} rows whose target is not its commonest value"
        elif self._rarest_that_matters() < FOLDS:
            whose = "each of two classes" if self._positive is None else f"{self._positive!r}, and as many others"
            return f"that takes at least {FOLDS} {noun} of {whose}"
        return None

    def _is_large(self) -> bool:
        return len(self._table) >= LARGE_ROWS and self._rarest_that_matters() >= _LARGE_CLASS

    def _rarest_that_matters(self) -> float:
        """The units of the positive class or of the rest, or else of the second largest class."""
        units = self._splitter.units_by_class
        if self._positive is None:
            return float(np.sort(units)[-2:].min())
        positives = float(units[self._table.class_index(self._positive)])
        return min(positives, float(units.sum()) - positives)

    def _training(self, part: Part) -> Table:
        """Of two classes that are about as common, the rarer may differ from fold to fold. So it is named."""
        table, training = self._table, part.rest().table()
        selectors = [each for each in self._run.components if each.kind == "selector"]
        takers = [each for each in selectors if getattr(each, "takes_positive", False)]
        is_open = takers and all(getattr(each, "positive", None) is None for each in takers)
        if is_open and len(self._splitter.units_by_class) == 2:
            return training.with_options(positive=table.classes[table.positive_index()])
        return training

    def _on_all_rows(self, answers: pd.DataFrame) -> list[float]:
        rows = within(self._splitter.everything(), answers, None)
        return [gauge.measure(rows).value for gauge in self._gauges]

    def _progress(self, step: str) -> None:
        if not self._quiet:
            progress_log.info("Measuring on unseen rows: %s. Ctrl-C skips this and keeps the rules", step)


def _widened(measured: Measured, gains: Sequence[float]) -> Measured:
    """The figure is of fits to fewer rows than the final one had, and the final one may be better or worse.

    `gains` are by how much it beats each of them on all rows. On average that is the bias of cross-validation
    (Burman's correction). But it also rewards learning rows by heart, so it moves only the ends of the interval.
    """
    known = [gain for gain in gains if np.isfinite(gain)]
    return Measured(measured.value, measured.low + min([0, *known]), measured.high + max([0, *known]))


def _method(fits: int, rows: float, is_sampled: bool) -> Method:
    if fits == 1:
        phrase = f"a further fit with {LARGE_HOLDOUT:.0%} of the rows held out"
        how = f"{phrase}, tested on those {plural(rows, 'row')}"
    else:
        phrase = f"{fits}-fold cross-validation"
        how = f"{phrase}: {fits} more fits, each tested on the rows that it left out"
    if is_sampled:
        return Method(f"{phrase}, in the sample", f"This is estimated within the sample, from {how}.")
    return Method(phrase, f"This comes from {how}. The rules themselves are fitted to all rows.")


def _noted(run: Run, *notes: str) -> Run:
    return dataclasses.replace(run, unseen_notes=notes)
