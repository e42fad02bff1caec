"""Sums over each rule's rows equal their definition, and those of parts add up to the whole."""

import functools
import operator

import numpy as np
import pytest

import rulekit
from helpers import covered, random_frame, run
from rulekit import Condition, Summand, Table


class RowByRow(rulekit.Counter):
    """A store of rows that has no bitsets."""

    def __init__(self, table, rules):
        super().__init__(table, rules)
        self.frame, self.weights = table.frame, table.weights

    def add_up(self, conjunctions, summands):
        return [self.masks(ids) @ self.values(summands) for ids in conjunctions]

    def add_up_first(self, summands):
        first = np.vstack([self.masks(self.rules.if_ids), np.ones(len(self.frame))]).argmax(axis=0)
        return np.eye(len(self.rules) + 1)[first].T @ self.values(summands)

    def masks(self, ids):
        return np.array([covered(self.frame, [self.rules.vocabulary[i] for i in row if i >= 0]) for row in ids])

    def values(self, summands):
        def value(summand):
            times = self.frame[summand.times].fillna(0) if isinstance(summand.times, str) else summand.times
            return self.weights * covered(self.frame, summand.where) * (1 if times is None else times)

        return np.column_stack([value(summand) for summand in summands])


def problem(seed):
    frame, rng = random_frame(seed, 150, classes=3), np.random.default_rng(seed)
    mined = run(frame, "y", "eclat min_confidence=0").rules
    return Table(frame, "y", weights=rng.random(150) + 0.1), mined.take(rng.choice(len(mined), 8)), rng.normal(size=150)


def summands(gradients):
    is_a = [Condition("y", "==", "a")]
    return [Summand(), Summand(is_a), Summand(times="ratio"), Summand(is_a, gradients)]


@pytest.mark.parametrize("seed", range(4))
def test_bitsets_give_what_a_plain_store_gives(seed):
    table, rules, gradients = problem(seed)
    fast, plain = table.coverage(rules), RowByRow(table, rules)
    for first in (False, True):
        ours, theirs = (counter.sums(summands(gradients), first=first) for counter in (fast, plain))
        assert (ours.by_rule, ours.total) == (pytest.approx(theirs.by_rule), pytest.approx(theirs.total))
    assert fast.counts().measure("lift") == pytest.approx(plain.counts().measure("lift"))
    assert fast.class_counts() == pytest.approx(plain.class_counts())
    assert fast.captured() == pytest.approx(plain.captured())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("first", [False, True])
def test_the_sums_of_chunks_add_up(seed, first):
    table, rules, gradients = problem(seed)
    chunks = np.split(np.random.default_rng(seed).permutation(150), [1, 70, 70])
    parts = [table.take(rows).coverage(rules) for rows in chunks]
    sums = [part.sums(summands(gradients[rows]), first=first) for part, rows in zip(parts, chunks, strict=True)]
    whole = table.coverage(rules)
    assert functools.reduce(operator.add, sums).by_rule == pytest.approx(
        whole.sums(summands(gradients), first=first).by_rule
    )
    counts = functools.reduce(operator.add, (part.counts() for part in parts))
    assert counts.measure("lift") == pytest.approx(whole.counts().measure("lift"))
