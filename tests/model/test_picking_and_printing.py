"""Rules are picked as the rows of a frame are, and what is printed reads back."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import awkward_models
import rulekit
from helpers import random_frame, run

RULES = run(random_frame(0), "y", "eclat min_support=0.05").rules
FRAME = RULES.to_frame()
STRONG = FRAME["confidence"] > FRAME["confidence"].median()
RANKED = FRAME.sort_values("confidence")
CHOICES = {
    "first five": (slice(5), FRAME[:5]),
    "backwards": (slice(None, 3, -2), FRAME[:3:-2]),
    "past the end": (slice(10**6, None), FRAME[:0]),
    "mask": (STRONG.to_numpy(), FRAME[STRONG]),
    "list of truths": (STRONG.tolist(), FRAME[STRONG]),
    "series": (STRONG, FRAME[STRONG]),
    "sorted series": (STRONG[RANKED.index], FRAME[STRONG]),
    "series from 1": (STRONG.set_axis(FRAME.index + 1), FRAME[STRONG]),
    "series with gaps": (STRONG.astype("boolean").where(STRONG), FRAME[STRONG]),
    "series of objects": (STRONG.astype(object), FRAME[STRONG]),
    "polars": (pl.Series(STRONG.tolist()), FRAME[STRONG]),
    "positions": ([3, 0, -1, 3], FRAME.iloc[[3, 0, -1, 3]]),
    "range": (range(2, 6), FRAME[2:6]),
    "index": (RANKED.index, RANKED),
    "series of positions": (pd.Series([4, 1], dtype="Int64"), FRAME.iloc[[4, 1]]),
    "nothing": ([], FRAME[:0]),
}


@pytest.mark.parametrize("name", CHOICES)
def test_rules_are_picked_with_their_measures(name):
    choice, expected = CHOICES[name]
    picked = RULES[choice]
    assert picked.to_frame().to_dict("records") == expected.to_dict("records")
    assert picked.reading == RULES.reading


def test_one_position_gives_one_rule():
    assert [RULES[0], RULES[np.int64(1)], RULES[-1]] == [*list(RULES)[:2], list(RULES)[-1]]


@pytest.mark.parametrize(
    ("choice", "error"),
    [("confidence", TypeError), (1.5, TypeError), ([0.5], TypeError), (None, TypeError), ([True], IndexError),
     ([10**6], IndexError), (10**6, IndexError)],
)  # fmt: skip
def test_a_choice_that_picks_no_rules_is_an_error(choice, error):
    with pytest.raises(error):
        RULES[choice]


def test_some_rules_of_a_model_are_a_plain_set_that_can_become_a_list():
    frame = random_frame(0)
    model = rulekit.parse_rules("IF size > 9 THEN y = b\nIF flag = 1 THEN y = c\nELSE y = a")
    assert type(model[:1]) is rulekit.RuleSet
    with pytest.raises(rulekit.InputError, match="cannot predict"):
        model[:1].predict(frame)
    assert list(model[:1].as_list(model.default).predict(frame)) == list(np.where(frame["size"] > 9, "b", "a"))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", awkward_models.KINDS)
def test_a_printed_model_reads_back(kind, seed):
    model = awkward_models.random_run(kind, seed).rules
    again = rulekit.parse_rules(str(model))
    assert (type(again), repr(again)) == (type(model), repr(model))
    predicted = again.with_reading(model.reading).predict(awkward_models.NEW)
    assert list(predicted) == list(model.predict(awkward_models.NEW))


def test_a_printed_list_or_set_reads_back_whole():
    assert len(RULES) > 20 and repr(RULES).endswith(f"and {len(RULES) - 20} more")
    for rules in (RULES, RULES[:0], RULES.as_list("a"), RULES[:0].as_list("a", "y")):
        again = rulekit.parse_rules(str(rules))
        assert (type(again), list(again), str(again)) == (type(rules), list(rules), str(rules))
