"""Each combiner with each readout that suits it, against a plain definition, in NumPy and in engines."""

import math
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulekit
from helpers import covered
from lakes import collected
from made_up_models import FRAME, PARTS, RULES, Plain, made
from rulekit import InputError
from rulekit.deciding import AnyRule, FirstRule, Logistic, Lookup, Number, Softmax, Sum, Vote

FIRES = np.array([covered(FRAME, rule.conditions) for rule in RULES]).T


def by_hand(combine, readout, fires):
    """The prediction and the probabilities of one row, with exact fractions for sums."""
    if isinstance(readout, Lookup):
        level = [*fires, True].index(True) if combine.ordered else int(not any(fires))
        stated = [float(label == readout.values[level]) for label in readout.classes]
        return readout.values[level], readout.probabilities[level] if readout.probabilities else stated
    amounts = np.array([combine.base, *combine.points[fires].tolist()])
    totals = [sum(Fraction(str(each)) for each in column) for column in amounts.reshape(len(amounts), -1).T.tolist()]
    if isinstance(readout, Number):
        return float(max(totals[0], -math.inf if readout.floor is None else readout.floor)), []
    if isinstance(readout, Logistic):
        odds = 2 ** ((totals[0] - readout.even) / readout.points_to_double)
        (other,) = set(readout.classes) - {readout.positive}
        chances = [(odds if label == readout.positive else 1) / (1 + odds) for label in readout.classes]
        return readout.positive if totals[0] >= Fraction(str(readout.cutoff)) else other, chances
    winners = sorted(label for label, total in zip(readout.classes, totals, strict=True) if total == max(totals))
    if isinstance(readout, Vote):
        parts = [total + prior for total, prior in zip(totals, readout.priors or [1 / 3] * 3, strict=True)]
    else:
        parts = [2 ** (total / readout.points_to_double) for total in totals]
    return readout.default if readout.default in winners else winners[0], [part / sum(parts) for part in parts]


@pytest.mark.parametrize("name", PARTS)
def test_answers_and_levels_are_those_of_the_definition(name):
    model = made(name)
    predictions, probabilities = zip(*(by_hand(*PARTS[name], fires) for fires in FIRES), strict=True)
    assert model.predict(FRAME).tolist() == list(predictions)
    alone = pd.DataFrame(map(model.predict_one, FRAME.to_dict("records")))
    assert alone.to_dict("list") == model.explain(rulekit.Table(FRAME)).to_dict("list")
    levels = model.levels(rulekit.Table(FRAME))
    at_levels = model.predictions_at(levels).tolist()
    assert [model.classes[each] if model.classes else each for each in at_levels] == list(predictions)
    if model.classes:
        assert model.predict_proba(FRAME) == pytest.approx(np.array(probabilities, float), abs=1e-12)
        assert np.array_equal(model.probabilities_at(levels), model.predict_proba(FRAME))
    assert np.array_equal(levels[~FIRES.any(axis=1)][:1], model.default_level)
    assert len(model.explain(FRAME[:0])) == 0


@pytest.mark.parametrize("name", PARTS)
def test_spare_levels_are_those_of_the_model_without_the_rule(name):
    model, table = made(name), rulekit.Table(FRAME)
    levels = model.levels(table)
    rules, rows, spare = model.spare_levels(table, levels)
    for rule in range(len(model)):
        changed = levels.copy()
        changed[rows[rules == rule]] = spare[rules == rule]
        found = [model.classes[each] if model.classes else each for each in model.predictions_at(changed).tolist()]
        assert found == [by_hand(*PARTS[name], fires & (np.arange(len(model)) != rule))[0] for fires in FIRES]


@pytest.mark.parametrize("engine", [pl.LazyFrame, lambda frame: duckdb.from_df(frame)], ids=["polars", "duckdb"])
@pytest.mark.parametrize("name", ["vote", "softmax", "floored"])
def test_an_engine_gives_the_same_answers(name, engine):
    rows = FRAME[["size", "ratio", "flag"]]
    found, expected = collected(made(name).explain(engine(rows))), made(name).explain(rows)
    assert found[list(expected)].to_dict("list") == {
        column: pytest.approx(cells) if column.startswith("probability") else cells
        for column, cells in expected.to_dict("list").items()
    }


def test_totals_that_tie_by_hand_tie_whatever_the_order_of_adding():
    weights = np.random.default_rng(0).random((40, 3))
    rules = rulekit.parse_rules("IF TRUE THEN y = a\n" * 6)
    for three in weights:
        points = np.block([[three[:, None], np.zeros((3, 1))], [np.zeros((3, 1)), three[::-1, None]]])
        for default in "ab":
            assert Plain(rules, "y", Sum(points), Vote("ab", default)).predict(FRAME[:1]).tolist() == [default]


@pytest.mark.parametrize("cutoff", [-7, 0, 12.5, 1001])
def test_keys_are_few_and_change_no_prediction(cutoff):
    rules = rulekit.parse_rules("IF TRUE THEN y = a\n" * 12)
    model = Plain(rules, "y", Sum(3 ** np.arange(12), -5000), Logistic("ab", "b", 0, 900, cutoff))
    levels = np.arange(-5000, 3**12 // 2 - 5000)
    assert len(np.unique(model.keys(levels))) <= 2001 and model.key_step > 1
    assert np.array_equal(model.predictions_at(model.keys(levels)), model.predictions_at(levels))
    assert Plain(rules, "y", Sum(np.ones((12, 3))), Softmax("abc")).key_step is None


def test_a_floor_holds_for_the_prediction_and_not_the_score():
    card = rulekit.parse_rules("SCORE y\nBASE 1.5\nIF size > 5 THEN -4\nFLOOR 0")
    answers = card.explain(pd.DataFrame({"size": [1, 9]}))
    assert (answers["prediction"].tolist(), answers["score"].tolist()) == ([1.5, 0], [1.5, -2.5])
    assert rulekit.parse_rules(str(card)).floor == card.counted(rulekit.Table(FRAME, "ratio")).floor == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: (Sum([1, 2]), Number()), "points for each of 4 rules"),
        (lambda: (Sum([1, 2, 3, np.nan]), Number()), "finite"),
        (lambda: (Sum([1, 2, 3, 4]), Softmax("abc")), "each of 3 classes"),
        (lambda: (Sum(np.ones((4, 3)), [1, 2]), Softmax("abc")), "one for each class"),
        (lambda: (Sum(-np.ones((4, 3))), Vote("abc")), "cannot be below 0"),
        (lambda: (Sum(np.ones((4, 3))), Vote("abc", "d")), "default class, 'd'"),
        (lambda: (Sum(np.ones((4, 3))), Softmax("aab")), "different classes"),
        (lambda: (Sum([1, 2, 3, 4]), Logistic("ab", "b", 0, 0)), "above 0"),
        (lambda: (Sum([1, 2, 3, 4]), Lookup([1, 2])), "not a score"),
        (lambda: (FirstRule(), Lookup([1, 2])), "needs 5 values"),
        (lambda: (AnyRule(), Lookup("ab", "ab", [[0.5, 0.6], [1, 0]])), "add up to 1"),
        (lambda: (AnyRule(), Lookup("ab")), "predicts numbers"),
        (lambda: (AnyRule, Lookup([1, 2])), "a Combiner and a Readout"),
    ],
)
def test_parts_that_do_not_fit_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        Plain(RULES, "y", *make())
