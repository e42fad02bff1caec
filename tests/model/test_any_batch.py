"""On random tables, spellings, formats and batches, a row gets one prediction, or an error names the cause."""

import importlib.util
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulekit
from helpers import covered, select

ROWS = 60
FORMATS = ["csv", "csv", "excel", "pandas", "polars", *(["parquet"] if importlib.util.find_spec("pyarrow") else [])]
OPTIONS = ("'decimal'", "'date_order'", "'percent'")
"""One of which every refusal must name."""


def true_table(rng):
    frame = pd.DataFrame(
        {
            "amount": rng.integers(500, 9000, ROWS).astype(float),
            "ratio": (rng.random(ROWS) * 3).round(rng.choice([1, 3])),
            "share": rng.integers(0, 100, ROWS).astype(float),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, ROWS), "D"),
            "owns": rng.choice(["yes", "no"], ROWS).astype(object),
            "kids": rng.choice(["0", "1", "2", "3+"], ROWS).astype(object),
            "code": rng.choice(["01234", "02139", "90210", "K1A"], ROWS).astype(object),
        }
    )
    frame.loc[:3, "kids"], frame.loc[:3, "code"] = ["0", "1", "2", "3+"], ["01234", "02139", "90210", "K1A"]
    gaps = rng.random(frame.shape) < 0.05
    gaps[:4] = False
    return frame.mask(gaps).assign(y=["a", "b"] * (ROWS // 2))


def true_rules(frame, rng):
    """Thresholds lie exactly on cells, where a misreading shows most."""

    def condition(name):
        value = frame[name].dropna().sample(random_state=rng).iloc[0]
        return rulekit.Condition(name, "==" if isinstance(value, str) else str(rng.choice(["<=", ">"])), value)

    names = rng.permutation([*frame.columns[:-1], "ratio"]).reshape(-1, 2).tolist()
    return [rulekit.Rule(map(condition, pair), rulekit.Condition("y", "==", "a")) for pair in names]


@dataclass
class Habits:
    """How one program saves rows."""

    format: str
    separator: str
    decimal: str
    groups: bool
    dates: str
    percent: bool
    narrow: bool
    mangles: bool

    @staticmethod
    def random(rng, mangles):
        separator = str(rng.choice([",", ";", "\t"]))
        decimal = {",": ".", ";": ",", "\t": "."}[separator]
        dates = str(rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%Y", "%b %d, %Y"]))
        flags = (rng.random(3) < 0.5).tolist()
        return Habits(str(rng.choice(FORMATS)), separator, decimal, flags[0], dates, flags[1], flags[2], mangles)

    def saved(self, frame, path):
        frame = frame.reset_index(drop=True)
        if self.mangles:  # as a spreadsheet or pandas does, depending on what else the column holds
            frame["owns"] = frame["owns"].map({"yes": True, "no": False})
            for name in ("kids", "code"):
                if frame[name].dropna().str.isdecimal().all():
                    frame[name] = frame[name].astype(float)
        if self.format == "csv":
            self._as_text(frame).to_csv(path.with_suffix(".csv"), index=False, sep=self.separator, decimal=self.decimal)
            return path.with_suffix(".csv")
        if self.format == "excel":
            frame.to_excel(path.with_suffix(".xlsx"), index=False)
            return path.with_suffix(".xlsx")
        if self.format == "polars":
            cells = {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}
            return pl.DataFrame(cells).cast({"ratio": pl.Float32 if self.narrow else pl.Float64})
        frame = frame.astype({"ratio": "float32"}) if self.narrow else frame
        if self.format == "parquet":
            frame.to_parquet(path.with_suffix(".parquet"))
        return frame if self.format == "pandas" else path.with_suffix(".parquet")

    def _as_text(self, frame):
        def amount(number):
            return f"{number:,.0f}".replace(",", ("." if self.decimal == "," else ",") if self.groups else "")

        return frame.assign(
            amount=frame["amount"].map(amount, na_action="ignore"),
            share=frame["share"].map(lambda share: f"{share:.0f}{'%' if self.percent else ''}", na_action="ignore"),
            day=frame["day"].dt.strftime(self.dates),
        )


def as_mappings(frame):
    """Each cell keeps its type, so that a float of 32 bits is still known for one."""
    columns = {name: frame[name].to_numpy() for name in frame.columns}
    return [{name: cells[row] for name, cells in columns.items()} for row in range(len(frame))]


def assert_decided_alone(model, row, rule):
    """A cell that its batch made clear may be in doubt alone, and is then refused as in a frame of one row."""
    try:
        answer = model.predict_one(row)
    except rulekit.InputError as error:
        assert any(option in str(error) for option in OPTIONS), error
        with pytest.raises(rulekit.InputError, match=re.escape(str(error))):
            model.decide(pd.DataFrame([row]))
    else:
        assert answer["rule"] == rule, row


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_a_rows_prediction_is_the_same_alone_and_in_any_batch(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    frame = true_table(rng)
    rules = true_rules(frame, rng)
    comparable = frame.assign(day=frame["day"].dt.strftime("%Y-%m-%d"))
    truth = np.vstack([*(covered(comparable, rule.conditions) for rule in rules), np.ones(ROWS)]).argmax(axis=0)

    own = Habits.random(rng, mangles=False)
    listed, options = rulekit.RuleSet.from_rules(rules).as_list("b"), {"decimal": own.decimal, "footer": 0}
    select(own.saved(frame, tmp_path / "train"), "y", listed, **options).save(tmp_path / "model.json")
    model = rulekit.load_rules(tmp_path / "model.json")
    monkeypatch.setattr("rulekit.reading.files.CELLS_A_PIECE", int(rng.choice([8, 80, 8000])))

    for habits in (own, *(Habits.random(rng, mangles=rng.random() < 0.5) for _ in range(3))):
        for size in (1, 1, 1, 2, int(rng.integers(3, ROWS)), ROWS):
            rows = rng.choice(ROWS, size, replace=False)
            try:
                given = habits.saved(frame.iloc[rows], tmp_path / "new")
                decided = model.decide(given)
            except rulekit.InputError as error:
                assert habits is not own and habits != own, error
                assert any(option in str(error) for option in OPTIONS), error
            else:
                assert decided.tolist() == truth[rows].tolist(), habits
                names = [str(place + 1) if place < len(rules) else "default" for place in truth[rows]]
                assert model.explain(given)["rule"].tolist() == names, habits
                if habits.format in ("pandas", "polars"):
                    for row, name in zip(as_mappings(given), names, strict=True):
                        assert_decided_alone(model, row, name)
