"""Folds at random, by group and by time."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

import rulekit
from helpers import random_frame
from rulekit.measuring import Splitter

FRAME = random_frame(0, 241, classes=3).assign(who=np.arange(241) % 30, when=np.arange(241) * 7 % 24)


def sides(frame, name, fold):
    return (frame[name].iloc[part.rows] for part in fold)


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize("is_number", [False, True])
def test_plain_folds_are_those_of_scikit_learn(is_number, seed):
    frame = FRAME.assign(y=np.arange(241) / 7) if is_number else FRAME
    expected = (KFold if is_number else StratifiedKFold)(4, shuffle=True, random_state=seed).split(frame, frame["y"])
    for fold, (training, test) in zip(Splitter(rulekit.Table(frame, "y"), seed).folds(4), expected, strict=True):
        assert (fold.training.rows.tolist(), fold.test.rows.tolist()) == (training.tolist(), test.tolist())


def test_groups_stay_whole_and_a_rare_class_is_spread_over_the_folds():
    frame = FRAME.assign(y=FRAME["y"].mask(FRAME.index < 4, "rare"))
    splitter = Splitter(rulekit.Table(frame, "y", group="who"), 0)
    folds = splitter.folds(4)
    assert sorted(np.concatenate([fold.test.rows for fold in folds])) == list(range(241))
    assert [(frame["y"].iloc[fold.test.rows] == "rare").sum() for fold in folds] == [1] * 4
    for fold in (*folds, splitter.held_out(0.25)):
        training, test = sides(frame, "who", fold)
        assert test.nunique() in (7, 8) and set(training).isdisjoint(test) and len(training) + len(test) == 241


@pytest.mark.parametrize("group", [None, "who"])
def test_time_runs_forward_and_a_named_group_stays_on_one_side(group):
    splitter = Splitter(rulekit.Table(FRAME, "y", time="when", group=group), 0)
    folds = splitter.folds(4)
    assert len(folds) == 4
    for fold in (*folds, splitter.held_out(0.25)):
        (earlier, later), (known, new) = sides(FRAME, "when", fold), sides(FRAME, "who", fold)
        assert earlier.max() < later.min() and set(known).isdisjoint(new) == bool(group)
    assert group or set(later) == set(range(18, 24))


def test_the_repeats_of_a_row_with_a_count_are_each_tested_once():
    frame = pd.DataFrame({"x": list("aabb"), "y": list("pqpq"), "n": [700, 300, 200, 801]})
    folds = Splitter(rulekit.Table(frame, "y", count="n"), 0).folds(5)
    assert sum(fold.test.repeats for fold in folds).tolist() == frame["n"].tolist()
    assert [fold.test.repeats.sum() for fold in folds] == pytest.approx([400] * 5, abs=1)
