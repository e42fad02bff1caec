"""Cross-validation of a whole chain, beside the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np

from rulekit.defaults import LIST_SELECTOR
from rulekit.errors import InputError, plural
from rulekit.evaluation.baselines import Learners, constant_trial
from rulekit.evaluation.folds import Fold, make_folds, with_repeats_written_out
from rulekit.evaluation.question import ClassWeight, Question
from rulekit.evaluation.result import Evaluation, main_figure
from rulekit.evaluation.sweep import Sweep, chain_takes, given_values
from rulekit.evaluation.trials import Trial, model_trial
from rulekit.host.chain import Chain
from rulekit.host.choice import default_choice
from rulekit.logs import progress_log
from rulekit.model.rulesets import Model
from rulekit.table.loading import Data
from rulekit.table.sampling import Sampled
from rulekit.table.table import Table
from rulekit.values import Value


def evaluate(
    data: Data,
    target: str | None = None,
    chain: Chain | None = None,
    *,
    folds: int = 5,
    group: str | None = None,
    time: str | None = None,
    sweep: bool | Sequence[float] = False,
    class_weight: ClassWeight = None,
    baselines: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    **options: Any,
) -> Evaluation:
    """Cross-validate a chain that ends in a model. Cuts and mining are redone inside each fold.

    No rule may use the `group` or `time` column. `sweep` is a list of values to try as well, or True to have some
    chosen: rule penalties if the last selector has them, and else values of `max_rules`. `class_weight` prices
    errors, and is by default the last selector's. Without `baselines`, only the constant one is fitted.
    Folds run through joblib, so `jobs` or `joblib.parallel_config` spreads them out.
    """
    chain = chain or Chain()
    table = chain.read(data, target, seed=seed, **options)
    group, time = group or table.options.group or None, time or table.options.time
    sample = table.sample() if isinstance(table, Sampled) else None
    table = (table if sample is None else sample.table).without([name for name in (group, time) if name is not None])
    chain, advice = _settled(chain, table, keeps_list=bool(given_values(sweep)))
    table = chain.prepared(table)
    question = _question(chain, table, class_weight)
    chain, weight_notes = _with_class_weight(chain, class_weight)
    table = _with_positive_fixed(table, chain, question)
    chain.check(table)
    table = with_repeats_written_out(table)
    splits, method = make_folds(table, folds, group, time, seed)
    swept = Sweep.of(chain, table, sweep)
    results = _Experiment([chain, *swept.chains(chain)], table, question, baselines, seed).run(splits, jobs)

    model, selector = results[0].model, chain.selectors[-1].name if chain.selectors else None
    trials, *variants = zip(*(result.trials for result in results), strict=True)
    rivals = {name: [result.baselines[name] for result in results] for name in results[0].baselines}
    by_value = dict(zip(swept.values, variants, strict=True))
    notes = [*advice, *table.notes, *weight_notes, *dict.fromkeys(note for each in results for note in each.warnings)]
    notes += [] if sample is None else [sample.as_estimate]
    if question.classes and np.bincount(table.labels).min() < folds:
        notes.append("Some class has fewer rows than there are folds, so its scores say little.")
    method = f"{table.target}, {f'by {selector} ' if selector else ''}on {plural(table.total, 'row')} in {method}"
    sizes = swept.table(by_value, question, main_figure(model)) if by_value else None
    return Evaluation.of(method, model, trials, rivals, question, table, notes, sweep=sizes, selector=selector)


def _settled(chain: Chain, table: Table, keeps_list: bool) -> tuple[Chain, list[str]]:
    """The steps that every fold runs, with no reporter, and why if they were chosen here.

    With `keeps_list`, the default chain ends in the list selector for any classes.
    """
    table.check()
    if table.target is None:
        raise InputError("An evaluation needs a target: name the column to predict with --target.")
    chosen = chain if keeps_list and table.numbers is None else chain.for_table(table)
    if chosen.selectors and not chosen.selectors[-1].builds_model():
        raise InputError(
            "Only a chain that ends in a rule list, or another model, can be evaluated. "
            f"End it with a selector such as {LIST_SELECTOR!r}."
        )
    advice = [] if chosen is chain else [default_choice(table).advice]
    return Chain(chosen.sources, chosen.selectors, registry=chosen.registry), advice


def _question(chain: Chain, table: Table, class_weight: ClassWeight) -> Question:
    classes = table.classes if table.numbers is None else ()
    named = [table.options.positive, *(getattr(selector, "positive", None) for selector in chain.selectors[::-1])]
    positive: Value | None = next((label for label in named if label is not None), None)
    if positive is None and len(classes) == 2:
        positive = classes[table.positive_index()]
    return Question.about(table, classes, positive, class_weight or _own_class_weight(chain))


def _own_class_weight(chain: Chain) -> ClassWeight:
    return getattr(chain.selectors[-1], "class_weight", None) if chain.selectors else None


def _with_class_weight(chain: Chain, class_weight: ClassWeight) -> tuple[Chain, list[str]]:
    """The baselines decide by the class weights, so the last selector gets them too, unless it has its own."""
    if not class_weight or class_weight == _own_class_weight(chain):
        return chain, []
    if not chain.selectors or "class_weight" not in type(chain.selectors[-1]).model_fields:
        return chain, ["This chain takes no class weights. They set the cost, and only the baselines decide by them."]
    if _own_class_weight(chain):
        return chain, [f"{chain.selectors[-1].name} keeps its own class weights, which are not those of the cost."]
    return chain.with_options(class_weight=class_weight), []


def _with_positive_fixed(table: Table, chain: Chain, question: Question) -> Table:
    """The rarer class may differ from fold to fold. And if no stage has a use for it, only the figures do."""
    if question.positive is None or table.directions:
        return table
    fixed, free = table.with_options(positive=question.classes[question.positive]), table.with_options(positive=None)
    if not any(stage.takes_positive for stage in (*chain.sources, *chain.selectors)):
        return free
    return free if len(question.classes) > 2 and not chain_takes(chain, fixed) and chain_takes(chain, free) else fixed


class _FoldResult(NamedTuple):
    model: Model
    trials: list[Trial]  # one for each chain
    baselines: dict[str, Trial]
    warnings: list[str]


@dataclass(frozen=True)
class _Experiment:
    """The first of `chains` is the one that is evaluated. The others are those of the sweep."""

    chains: list[Chain]
    table: Table
    question: Question
    has_learners: bool
    seed: int

    def run(self, splits: list[Fold], jobs: int | None) -> list[_FoldResult]:
        tasks = (joblib.delayed(self._run_fold)(fold, number) for number, fold in enumerate(splits, 1))
        results = []
        progress_log.info("Evaluating %d folds", len(splits))
        for result in joblib.Parallel(jobs, return_as="generator")(tasks):
            results.append(result)
            progress_log.info("%d of %d folds done", len(results), len(splits))
        return results

    def _run_fold(self, fold: Fold, number: int) -> _FoldResult:
        train, test = self.table.take(fold[0]), self.table.take(fold[1])
        models, warnings = [], []
        for chain in self.chains:
            try:
                run = chain.run(train, seed=self.seed, quiet=True)
            except InputError as error:
                raise InputError(f"In fold {number}: {error}") from None
            if not isinstance(run.rules, Model):
                run.rules.refuse_to_predict()
            models.append(run.rules)
            warnings += [f"{stage.use}: {warning}" for stage in run.stages for warning in stage.warnings]
        trials = [model_trial(model, model.answers(test), test, self.question) for model in models]
        baselines = constant_trial(train, test, self.question)
        if self.has_learners:
            learners = Learners.beside(models[0], trials[0], self.question, self.seed)
            baselines |= learners.trials(self.table, fold, train, test)
        return _FoldResult(models[0], trials, baselines, warnings)
