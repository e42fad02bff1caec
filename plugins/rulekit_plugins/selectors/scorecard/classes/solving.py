"""One run of `scorecard` on many classes: the rows and candidates to search, the prices, and the printed card."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import rulekit
from rulekit import Array
from rulekit.helpers import log_tries, plural
from rulekit.optimising import Optimisation, in_turns
from rulekit_plugins.selectors.scorecard.classes.fitting import Fit, Rows, Terms, base_alone, fitted
from rulekit_plugins.selectors.scorecard.classes.search import Search
from rulekit_plugins.selectors.scorecard.fitting import Cells
from rulekit_plugins.selectors.scorecard.prices import (
    ANY_EFFECT,
    MORE_EFFECTS,
    ONLY_LUCK,
    combined,
    p_values_of_columns,
    some_rule_stands_out,
)
from rulekit_plugins.selectors.scorecard.problem import without_twins
from rulekit_plugins.selectors.scorecard.rounding import reading_order, rounded_in_turn

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector


class _Defaults(NamedTuple):
    """The first two are shares of the log of the number of conditions that could have been tried in place of one."""

    name: str
    rule_price: float
    condition_price: float
    class_price: float  # in nats


_FEW_EFFECTS = _Defaults("few", rule_price=1.15, condition_price=1.0, class_price=2.0)
_MANY_EFFECTS = _Defaults("many", rule_price=0.05, condition_price=0.6, class_price=0.15)
_PRICE_A_ROW = 0.0026  # nats: a rule that lowers the log loss by less is not worth reading
_MOST_SHARE = 0.01  # of the loss without rules, in place of that where nearly all rows are of one class
_CLASS_SHARE = 0.02  # of that price, for each further class
_SHRINKAGE = 1.0
_PATIENCE = 3  # failed steps in a row, at an effort of 1
_FIRM_ROWS = 50  # of each class. With fewer, even a sizeable effect may stay out of sight of a test
_FEW_RULES = 5  # beyond one for each class. A table with more strong effects has weak ones too
_MOST_ROWS, _MOST_CANDIDATES = 20_000, 2000  # of the search, whose table of them takes 4 bytes for each pair
_CONVERGED = 1e-6  # nats


def solve_for_classes(
    options: "ScorecardSelector",
    pool: rulekit.RuleSet,
    table: rulekit.Table,
    whole: rulekit.Table,
    context: rulekit.Context,
) -> rulekit.ClassScorecard:
    """Rules are chosen on `table`, which is `whole` or a sample of it, and their points are fitted on `whole`."""
    optimisation = Optimisation[Fit](options, context)
    pinned = options.pinned_rules(table).with_thens(table.thens, 0)
    table, weights = _rows_to_search(table, context.rng)
    candidates = _candidates(pinned, pool, table)
    rows, places = _rows_of(table, candidates, weights, options.shrinkage or _SHRINKAGE, np.float32)  # twice as quick

    def search(defaults: _Defaults) -> Search:
        prices = _prices(options, defaults, candidates, table, rows)
        return Search(rows, *prices, len(pinned), options.most_rules(table))

    def p_value() -> float:
        held = candidates.take(np.unique(optimisation.best.terms.rules)[1:] - 1)
        return _p_value_of_errors(table, held, weights, optimisation.best.chances[:, places])

    def improve(defaults: _Defaults) -> None:
        own, patience = search(defaults), math.ceil(_PATIENCE * options.budget)
        context.facts["effects"] = defaults.name
        optimisation.keep(optimisation.best, own.objective(optimisation.best))
        for fit in own.steps(optimisation.best, patience):
            optimisation.keep(fit, own.objective(fit))
            optimisation.checkpoint()

    with threadpool_limits(1, "blas"):  # its matrices are too small for threads, which would also reorder sums
        strict = search(_FEW_EFFECTS)
        bare = strict.start(base_alone(rows))
        optimisation.keep(bare, strict.objective(bare))
        with optimisation:
            is_open = options.rule_price is None and len(candidates) > len(pinned)
            has_signal = not is_open or some_rule_stands_out(table, candidates)
            if not has_signal and p_value() > ANY_EFFECT:
                context.warn(ONLY_LUCK)
            elif options.rule_price is not None or rows.counts.sum(axis=1).min() < _FIRM_ROWS:
                improve(_MANY_EFFECTS)
            else:
                improve(_FEW_EFFECTS)
                is_long = len(np.unique(optimisation.best.terms.rules)) > len(table.classes) + _FEW_RULES
                if is_long or p_value() < MORE_EFFECTS:
                    improve(_MANY_EFFECTS)
        card = _written_out(options, optimisation.best, candidates, len(pinned), table, whole, context)
    optimisation.keep(optimisation.best, round(optimisation.objective, 2))
    optimisation.finish(card, {"shrinkage": rows.shrinkage})
    if not optimisation.stopped_by:  # there is no proof, so it claims nothing
        del context.facts["status"]
    return card


def _rows_to_search(table: rulekit.Table, rng: np.random.Generator) -> tuple[rulekit.Table, Array]:
    """All rows, or a sample in which rare classes are likelier. With each row's worth as evidence."""
    if len(table) <= _MOST_ROWS:
        return table, table.evidence
    interest = table.evidence / np.sqrt(np.bincount(table.labels, table.evidence))[table.labels]
    chances = np.minimum(interest * (_MOST_ROWS / interest.sum()), 1)
    chances[np.unique(table.labels, return_index=True)[1]] = 1  # so that it has every class
    drawn = np.flatnonzero(rng.random(len(table)) < chances)
    weights = table.evidence[drawn] / chances[drawn]
    return table.take(drawn), weights * (weights.sum() / (weights**2 / table.evidence[drawn].clip(min=1)).sum())


def _candidates(pinned: rulekit.RuleSet, pool: rulekit.RuleSet, table: rulekit.Table) -> rulekit.RuleSet:
    """The pinned rules come first. Of a large pool, those that tell most about each class are kept, in turns."""
    pool = pool.distinct_ifs().with_thens(table.thens, 0).in_canonical_order()
    if len(pool) > _MOST_CANDIDATES:
        counts, totals = table.coverage(pool).class_counts() / table.total, table.class_totals / table.total
        shares = counts.sum(axis=1, keepdims=True)
        strengths = (counts - shares * totals) ** 2 / (shares * (1 - shares) + 1 / table.effective_rows)
        rankings = np.argsort(-strengths.round(12), axis=0, kind="stable")[:_MOST_CANDIDATES].T.tolist()
        pool = pool.take(np.sort(in_turns(*rankings)[:_MOST_CANDIDATES]))
    candidates = rulekit.RuleSet.pool([pinned, pool]) if len(pinned) else pool
    return candidates.take(without_twins(table, candidates, np.zeros(len(candidates), int), len(pinned)))


def _rows_of(
    table: rulekit.Table, rules: rulekit.RuleSet, weights: Array, shrinkage: float, dtype: type
) -> tuple[Rows, Array]:
    """With each row's place among them. They are sorted, so that neither the rows' order nor repeats change a sum."""
    covers = np.vstack([np.ones(len(table), bool), table.coverage(rules).matrix()])
    packed = np.ascontiguousarray(np.packbits(covers, axis=0).T)
    _, firsts, places = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    classes = len(table.classes)
    counts = np.bincount(table.labels.astype(np.intp) * len(firsts) + places, weights, classes * len(firsts))
    return Rows(covers[:, firsts].astype(dtype, "C"), counts.reshape(classes, -1).astype(dtype), shrinkage), places


def _prices(
    options: "ScorecardSelector", defaults: _Defaults, candidates: rulekit.RuleSet, table: rulekit.Table, rows: Rows
) -> tuple[Array, float]:
    """Those of the base and each candidate, and that of each further class."""
    further = np.maximum(candidates.lengths - 1, 0)
    tries = np.maximum((log_tries(table, candidates) - math.log(len(table.classes) - 1)) / (further + 1), 1)
    totals = rows.counts.sum(axis=1, dtype=np.float64)
    to_read = min(_PRICE_A_ROW * totals.sum(), _MOST_SHARE * float(totals @ np.log(totals.sum() / totals)))
    first = to_read + defaults.rule_price * tries if options.rule_price is None else options.rule_price
    each = defaults.condition_price * tries if options.condition_price is None else options.condition_price
    class_price = max(defaults.class_price, _CLASS_SHARE * to_read)
    return np.append(0, first + each * further), class_price


def _p_value_of_errors(table: rulekit.Table, rules: rulekit.RuleSet, weights: Array, chances: Array) -> float:
    """`chances` are [class, row]. The errors of the commonest class follow from the others', so they are not tested."""
    cells, p_values = Cells.of(table.coverage(rules).bits(), weights, weights), []
    for place in np.argsort(np.bincount(table.labels, weights), kind="stable")[:-1]:
        chance = chances[place].astype(np.float64)
        errors, variances = weights * ((table.labels == place) - chance), weights * chance * (1 - chance)
        p_values += p_values_of_columns(table, cells, errors, variances)
    return combined(p_values)


def _written_out(
    options: "ScorecardSelector",
    found: Fit,
    candidates: rulekit.RuleSet,
    pinned: int,
    table: rulekit.Table,
    whole: rulekit.Table,
    context: rulekit.Context,
) -> rulekit.ClassScorecard:
    held, places = np.unique(found.terms.rules, return_inverse=True)
    rules = candidates.take(held[1:] - 1)
    grouped = whole.grouped(rules)
    weights = grouped.evidence * (whole.effective_rows / grouped.evidence.sum())
    rows, _ = _rows_of(grouped, rules, weights, found.rows.shrinkage, np.float64)
    classes = np.array([whole.class_index(label) for label in table.classes])[found.terms.classes]
    of_rules = Terms(places, classes, found.terms.effects).take(places > 0)
    fit = fitted(rows, base_alone(rows).joined(of_rules), _CONVERGED)

    unit, terms = math.log(2) / options.points_to_double, fit.terms
    bases_last = np.roll(np.arange(len(terms.rules)), 1 - len(whole.classes))  # as the first is rounded after the last
    amounts = np.zeros((len(held), len(whole.classes)), np.int64)
    exact, hessian = terms.effects[bases_last] / unit, fit.hessian[np.ix_(bases_last, bases_last)] * unit**2
    amounts[terms.rules[bases_last], terms.classes[bases_last]] = rounded_in_turn(exact, hessian, np.zeros(len(exact)))
    base, points = amounts[0] - amounts[0].min(), amounts[1:]

    order = reading_order(rules, points, rows.covers[1:].T, rows.counts.sum(axis=0), pinned)
    order = [rule for rule in order if rule < pinned or points[rule].any()]
    if lost := len(rules) - len(order):
        context.warn(
            f"Left out {plural(lost, 'rule')} whose points round to 0. To keep such rules, raise points_to_double."
        )
    costs = whole.class_costs(options.class_weight)
    head_starts = np.round(options.points_to_double * np.log2(costs / costs.min()))
    return rulekit.ClassScorecard(
        rules.take(order), points[order], base, str(whole.target), whole.classes, options.points_to_double, head_starts
    )
