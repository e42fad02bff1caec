"""Numbers as people read them."""

import math

import numpy as np
import pytest

from rulekit import formats


@pytest.mark.parametrize(
    ("share", "decimals", "text"),
    [
        (0, 1, "0.0%"),
        (1e-17, 1, "0.0%"),
        (-1e-17, 1, "0.0%"),
        (1e-10, 1, "<0.000001%"),
        (0.000012, 1, "0.0012%"),
        (0.009996, 1, "1.0%"),
        (0.1234, 1, "12.3%"),
        (0.1234, 0, "12%"),
        (0.004, 0, "0.40%"),
        (0.996, 0, ">99%"),
        (0.9996, 1, ">99.9%"),
        (0.9996, 2, "99.96%"),
        (1 - 1e-16, 1, "100.0%"),
        (-0.25, 1, "-25.0%"),
        (10.01, 1, "1001.0%"),
    ],
)
def test_only_none_and_all_are_printed_as_0_and_100_percent(share, decimals, text):
    assert formats.percent(share, decimals) == text


@pytest.mark.parametrize(
    ("form", "number", "text"),
    [
        (formats.count, 1200, "1,200"),
        (formats.count, 0, "0"),
        (formats.count, 12.345, "12.35"),
        (formats.count, 0.00123, "0.0012"),
        (formats.amount, 1234567.8, "1,235,000"),
        (formats.amount, 0.0123456, "0.01235"),
        (formats.amount, 1e300, "1e+300"),
        (formats.amount, -math.inf, "-∞"),
        (formats.three_places, -0.0001, "0.000"),
        (formats.ratio, 1234.567, "1,234.57"),
        (formats.format_cell, 2**60 + 1, "1,152,921,504,606,846,977"),
        (formats.amounts_like([12.3, math.nan, -250]), 1.26, "1.3"),
    ],
)
def test_each_format(form, number, text):
    assert form(number) == text


@pytest.mark.parametrize("name", ["percent", "count", "amount", "ratio", "three_places", "p_value", "precise"])
def test_a_figure_that_does_not_exist_is_printed_as_nothing(name):
    form = getattr(formats, name)
    assert form(np.float64("nan")) == formats.difference(math.nan, form) == ""
    assert formats.with_interval(0.5, math.nan, math.nan, form) == form(0.5)


def test_differences_and_intervals():
    assert formats.difference(0.0125, formats.percent) == "+1.25"
    assert formats.difference(-0.0125, formats.three_places) == "-0.0125"
    assert formats.difference(-1e-9, formats.percent) == "0.00"
    assert formats.with_interval(0.5, 0.25, 0.75, formats.percent) == "50.0% (25.0% to 75.0%)"
