"""Under `by`, a column that stands out in one period is named, whether or not a rule tests it."""

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import select
from lakes import LOADERS, assert_close, kinds
from tiers import first_quick
from typed_models import assert_same_record

ROWS = 3000


def months(seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "day": (np.datetime64("2025-01-01") + np.sort(rng.integers(0, 181, ROWS))).astype(str),
            "x": rng.normal(size=ROWS).round(2),
            "spend": rng.lognormal(4, 0.5, ROWS).round(2),
            "claim": rng.lognormal(4, 2, ROWS).round(2),
            "channel": rng.choice(["web", "shop", "phone"], ROWS),
            "email": [f"person{number}@example.com" for number in range(ROWS)],
        }
    )
    return frame.assign(y=np.where(rng.logistic(size=ROWS) < frame["x"], "b", "a"))


@pytest.fixture(scope="module")
def model():
    return select(months(0), "y", "IF x > 0 THEN y = b\nELSE y = a").rules


def changed_in(frame, month, **cells):
    is_then = frame["day"].str[5:7].astype(int).isin(np.atleast_1d(month))
    return frame.assign(**{name: frame[name].mask(is_then, each) for name, each in cells.items()})


def found(result):
    return result.movements[["column", "group", "figure"]].to_numpy().tolist()


def test_an_untested_column_that_rose_in_one_month_is_named_apart_from_drift(model):
    frame = months()
    calm = rulekit.audit(model, frame, by="day")
    assert calm.movements.empty and "This checked, over all months together" in calm.document.lead[0]
    assert (calm.compared_columns, calm.skipped_columns) == (["channel", "claim", "spend", "x", "y"], ["email"])
    frame = changed_in(frame, 4, spend=frame["spend"] * 1.4)
    result, is_april = rulekit.audit(model, frame, time="day"), frame["day"].str.startswith("2025-04")
    assert result.drifted is False and found(result) == [["spend", "2025-04", "mean"]]
    assert result.movements.loc[0, ["now", "others"]].tolist() == pytest.approx(
        [frame["spend"][is_april].mean(), frame["spend"][~is_april].mean()]
    )
    assert "'spend', which no rule tests, in 2025-04" in result.document.lead[1]
    assert rulekit.audit(model, frame, by="day", limits={"group_factor": 2, "spread": 2}).movements.empty


@pytest.mark.parametrize(
    ("month", "change", "expected"),
    first_quick(
        [
            (
                [5, 6],
                lambda rows: {"spend": rows["spend"] * 1.4},
                [["spend", f"2025-0{each}", "mean"] for each in (5, 6)],
            ),
            (2, lambda rows: {"claim": rows["claim"] * 1.8}, [["claim", "2025-02", "geometric_mean"]]),
            (1, lambda rows: {"spend": None}, [["spend", "2025-01", "blank"]]),
            (3, lambda rows: {"x": rows["x"] + 0.5}, [["x", "2025-03", "mean"]]),
            (3, lambda rows: {"spend": rows["spend"].mask(rows.index == 1200, 1e12)}, []),
            (6, lambda rows: {"channel": rows["channel"].replace("shop", "app")}, [["channel", "2025-06", "share"]]),
        ],
        2,
    ),
)
def test_other_movements_are_found_in_a_frame_and_in_pieces(model, month, change, expected, tmp_path, monkeypatch):
    frame = changed_in(months(), month, **change(months()))
    frame.to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr("rulekit.reading.files.CELLS_A_PIECE", 3000)
    whole = rulekit.audit(model, frame, by="day")
    assert found(whole) == expected
    assert_same_record(rulekit.audit(model, tmp_path / "new.csv", by="day").record(), whole.record())


def test_a_value_is_named_only_if_many_people_have_it(model):
    frame = changed_in(months(), 6, channel="kiosk 17")
    assert rulekit.audit(model, frame, by="day").movements["value"].tolist() == ["kiosk 17"]
    result = rulekit.audit(model, changed_in(frame, 6, email="one@example.com"), by="day", group="")
    assert result.movements["value"].tolist() == [None]
    assert not any(secret in str(result) + str(result.record()) for secret in ("kiosk", "example.com"))


def test_people_are_not_compared_with_one_another(model):
    frame = months().assign(customer_name=["Ann Lee", "Bo Ray", "Cy Fox"] * (ROWS // 3))
    result = rulekit.audit(model, frame.assign(spend=frame["spend"] + 99 * (frame.index % 3 == 0)), by="customer_name")
    assert result.movements.empty and "No column was compared" in result.document.lead[1]


def test_a_column_that_cannot_be_read_is_left_out_and_stops_nothing(model, tmp_path, monkeypatch):
    frame = months().astype({"spend": object})
    frame.loc[ROWS - 1, "spend"] = "see note"
    frame.to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr("rulekit.reading.files.CELLS_A_PIECE", 3000)
    assert rulekit.audit(model, tmp_path / "new.csv", by="day").skipped_columns == ["email", "spend"]
    assert "lists" in rulekit.audit(model, frame.assign(lists=[[1]] * ROWS), by="day").skipped_columns


@pytest.mark.parametrize("kind", kinds("parts", "csv", "sqlite", "polars", "postgres", "spark"))
@pytest.mark.slow
def test_an_engine_finds_the_same_and_counts_the_same_customers(model, kind, tmp_path):
    import pyarrow as pa

    frame = months().assign(customer_id=np.arange(ROWS) % 700, w=np.arange(ROWS) % 3 + 0.5)
    frame = changed_in(frame, 4, spend=frame["spend"] * 1.4, claim=frame["claim"] * 2.5, channel="app")
    with LOADERS[kind](pa.table(frame), tmp_path) as (data, reading):
        result = rulekit.audit(model, data, by="day", weight="w", **reading)
    assert len(result.movements) == 3 and result.record()["group"] == "customer_id"
    assert_close(result.record(), rulekit.audit(model, frame, by="day", weight="w").record())


@pytest.mark.slow
def test_a_long_table_in_an_engine_may_show_what_its_first_rows_lack(model, tmp_path):
    frame = pd.concat([months(seed) for seed in range(1, 6)]).sort_values("day", ignore_index=True)
    frame = changed_in(frame, 6, channel="app").astype({"spend": str}).assign(customer_id=frame.index // 5)
    frame.loc[len(frame) - 1, "spend"] = "see note"
    frame.to_parquet(tmp_path / "1.parquet")
    result, in_memory = (rulekit.audit(model, rows, by="day") for rows in (tmp_path, frame))
    assert found(result) == [["channel", "2025-06", "share"]] and result.skipped_columns == in_memory.skipped_columns
    np.testing.assert_allclose(result.scores, in_memory.scores, rtol=1e-3, atol=1e-5)  # a p-value is near 0
