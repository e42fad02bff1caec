"""The random forest that `trees` fits when it is given no model."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

import rulekit
from rulekit import Condition
from rulekit.helpers import FarValues, encode_table
from rulekit_plugins.sources.trees.splits import RoutedTree, Sides, all_but, among, with_missing
from rulekit_plugins.sources.trees.tree import Split

_SHARE_OF_COLUMNS = 1 / 3  # tried at each split for a number. With all of them, every tree would give the same rules


def fit(table: rulekit.Table, trees: int, max_depth: int | None, context: rulekit.Context) -> Iterator[RoutedTree]:
    """Far values would drown the usual ones. They get a forest of their own, whose trees stay if they explain some."""
    usual = FarValues.usual_rows(table)
    yield from _forest(usual, usual.numbers, trees, max_depth, context)
    if not table.has_far_values:
        return
    distances = (np.asarray(table.numbers) - table.thens[0].value) / (np.ptp(np.asarray(usual.numbers)) or 1)
    sizes = np.arcsinh(distances) * (table.far_sides != 0)  # much like logs, so that no one row decides
    holders: dict[rulekit.Rule, RoutedTree] = {}
    for tree, sides in _forest(table, sizes, trees, max_depth, context):
        for region in tree.nodes(sides, max_depth or math.inf, False):
            for path in region:
                holders.setdefault(rulekit.Rule(path, table.thens[0]), (tree, sides))
    groups = FarValues(table, rulekit.RuleSet.from_rules(holders)).groups
    yield from (holders[rule] for rule in groups.with_thens(table.thens, 0))


def _forest(
    table: rulekit.Table, numbers: rulekit.Array | None, trees: int, max_depth: int | None, context: rulekit.Context
) -> Iterator[RoutedTree]:
    """Fitted to `numbers`, or else to the table's classes."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    from rulekit.compiled import thread_count
    from rulekit_plugins.sources.trees.models import scikit

    matrix, meanings = encode_table(table)
    if not meanings:
        return
    # Equal rows become one weighted row, in an order of their own, so a weight of 2 is a repeated row.
    codes = pd.DataFrame({name: table.column(name).codes for name in [*table.features, str(table.target)]})
    _, firsts, groups = np.unique(
        pd.util.hash_pandas_object(codes, index=False), return_index=True, return_inverse=True
    )
    seed = int(context.rng.integers(2**31))
    settings = {"max_depth": max_depth, "random_state": seed, "n_jobs": thread_count()}
    if numbers is None:
        forest, outcomes = RandomForestClassifier(trees, **settings), table.labels[firsts]
    else:
        forest = RandomForestRegressor(trees, max_features=_SHARE_OF_COLUMNS, **settings)
        numbers = numbers[firsts]
        outcomes = (numbers - numbers.mean()) / (numbers.std() or 1)  # scikit-learn takes a tiny variance for none
    forest.fit(matrix[firsts], outcomes, sample_weight=table.tally(groups, len(firsts)))

    @functools.cache
    def sides(split: Split) -> Sides:
        meaning = meanings[split.feature]
        column = table.column(meaning.column if isinstance(meaning, Condition) else meaning)
        if isinstance(meaning, Condition):
            others = [value for value in column.levels if value != meaning.value]
            rest = among(column.name, others) if len(others) == 1 else all_but(column.name, [meaning.value])
            present, missing_left = (rest, among(column.name, [meaning.value])), True
        elif math.isinf(split.bound):
            present, missing_left = (all_but(meaning, []), []), split.missing_left
        else:
            cut = table.short_threshold(meaning, column.distinct[int(split.bound)])
            present = [(Condition(meaning, "<=", cut),)], [(Condition(meaning, ">", cut),)]
            missing_left = split.missing_left
        return with_missing(column.name, present, missing_left) if column.has_missing else present

    for estimator in forest.estimators_:
        yield scikit.tree_of(estimator), sides
