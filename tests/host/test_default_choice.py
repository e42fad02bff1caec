"""With no steps named, the selector follows the target."""

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import REGISTRY, run

X = np.arange(400) % 100


def frame(y):
    return pd.DataFrame({"x": X, "y": y})


@pytest.mark.parametrize(
    ("y", "selector", "other"),
    [
        (X < 19, "risk", "alerts"),
        (X < 20, "orl", "scorecard"),
        (X // 45, "orl", "falling=false"),
        (X * 1.5, "scorecard", "risk"),
    ],
)
def test_the_selector_fits_the_target_and_the_report_says_what_else_to_try(y, selector, other):
    result = run(frame(y), "y")
    assert [stage.use for stage in result.stages] == ["boost", selector]
    assert f"Ran {selector}" in result.advice and other in result.advice
    assert result.report().endswith(f"# {result.advice}\n") and f"Ran {selector}" in result.report("html")
    assert run(frame(y), "y", selectors=selector).advice is None


def test_rarity_goes_by_weight():
    assert run(frame(X < 50), "y", weights=np.where(X < 50, 1, 5)).stages[-1].use == "risk"


def test_an_option_of_the_list_keeps_the_list():
    chain, rare = rulekit.Chain(registry=REGISTRY), frame(X < 10)
    capped = chain.with_options(max_rules=2).run(rare, "y", quiet=True).stages[-1]
    assert (capped.use, capped.options["max_rules"]) == ("risk", 2)
    assert chain.with_options(rule_penalty=3).run(rare, "y", quiet=True).stages[-1].use == "orl"


def test_the_data_option_positive_is_followed_or_refused():
    assert run(frame(X < 10), "y", positive=False).rules.positive is False
    with pytest.raises(rulekit.InputError, match="'positive' has no effect on orl"):
        run(frame(X < 10), "y", selectors="orl", positive=False)
    with pytest.raises(rulekit.InputError, match="is not that of scorecard"):
        run(frame(X < 10), "y", selectors="scorecard positive=true", positive=False)


def test_bands_refuse_three_classes_before_any_work():
    with pytest.raises(rulekit.InputError, match=r"bands takes two classes or a number.*set 'numeric'"):
        run(frame(X // 45), "y", selectors="bands")
