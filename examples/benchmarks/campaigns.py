"""Generated customers whose true chances are known, with and without each change."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit


class Campaign(NamedTuple):
    """`frame` has the target `stays`. `chance` gives the true chance of `yes` for any frame of these columns."""

    frame: pd.DataFrame
    domain: dict
    chance: Callable[[pd.DataFrame], np.ndarray]


def customers(rows, rng):
    frame = pd.DataFrame({f"x{number}": rng.normal(size=rows).round(3) for number in range(5)})
    return frame.assign(
        age=rng.integers(18, 80, rows),
        segment=rng.choice(["household", "business", "student"], rows, p=[0.3, 0.45, 0.25]),
        region=rng.choice([f"r{number:02}" for number in range(30)], rows),
    )


def _campaign(frame, rng, chance, domain=None):
    stays = np.where(rng.random(len(frame)) < chance(frame), "yes", "no")
    return Campaign(frame.assign(stays=stays), domain or {"columns": {"lever": "actionable"}}, chance)


def _switch(chances, rng):
    return np.where(rng.random(len(chances)) < chances, "on", "off")


CAUSES = {
    "a coin": lambda frame: 0 * frame["x0"],
    "one nominal cause": lambda frame: np.where(frame["segment"] == "household", 2.0, -1.5),
    "one numeric cause": lambda frame: 2 * frame["x0"],
    "five numeric causes": lambda frame: 0.7 * frame[[f"x{number}" for number in range(5)]].sum(axis=1),
    "a cause of 30 values": lambda frame: 1.5 * np.sin(frame["region"].str[1:].astype(int)),
    "two causes that interact": lambda frame: 1.5 * frame["x0"] * np.sign(frame["age"] - 45),
    "a cause that decides it": lambda frame: np.where(frame["x0"] > 0.3, 30.0, -30.0),
}
"""The log odds of having the lever on. They raise the outcome too."""


def useless(cause, rows, rng):
    frame = customers(rows, rng)
    frame["lever"] = _switch(expit(CAUSES[cause](frame)), rng)
    return _campaign(frame, rng, lambda f: expit(np.clip(CAUSES[cause](f), -3, 3) / 1.5 + 0.5 * f["x1"]))


def useless_by_branch(rows, rng):
    """The cause is one of many branches, each of about 15 rows."""
    frame, branch = customers(rows, rng), rng.integers(rows // 15, size=rows)
    quality = rng.normal(size=rows)[branch]
    frame["branch"], frame["lever"] = [f"b{number}" for number in branch], _switch(expit(1.2 * quality), rng)
    return _campaign(frame, rng, lambda f: expit(quality))


def useless_amount(rows, rng):
    """A number that can change, and that follows a cause closely."""
    frame = customers(rows, rng)
    frame["lever"] = (20 + 5 * frame["x0"] + 4 * rng.normal(size=rows)).round(1)
    return _campaign(frame, rng, lambda f: expit(1.3 * f["x0"] + 0.5 * f["x1"]))


GROUPS = {
    "a segment": lambda frame: frame["segment"] == "household",
    "an age": lambda frame: frame["age"] > 55,
    "two conditions": lambda frame: (frame["segment"] != "student") & (frame["x2"] > 0.5),
}


def worth_twenty(group, rows, rng, base, selection):
    """`selection` is how strongly the lever goes with a cause of the outcome."""
    frame = customers(rows, rng)
    frame["lever"] = _switch(expit(selection * frame["x0"] - 0.5), rng)

    def chance(f):
        return base * (1 + 0.6 * np.tanh(f["x0"])) + 0.2 * (GROUPS[group](f) & (f["lever"] == "on"))

    return _campaign(frame, rng, chance)


PRICES = {("call", "on"): 5, ("plan", "silver"): 12, ("plan", "gold"): 40, ("gift", "on"): 3}


def priced(rows, rng):
    """A call helps the young, each better plan helps businesses more than others, and a gift does nothing."""
    frame = customers(rows, rng).assign(worth=rng.lognormal(5, 0.6, rows).round())
    frame["call"], frame["gift"] = (_switch(expit(0.7 * frame[name] - 0.5), rng) for name in ("x0", "x1"))
    frame["plan"] = np.array(["basic", "silver", "gold"])[np.digitize(frame["x0"] + rng.logistic(size=rows), [0, 1.5])]

    def chance(f):
        step = f["plan"].map({"basic": 0, "silver": 1, "gold": 2}) * np.where(f["segment"] == "business", 0.7, 0.2)
        return expit(-1 + 0.7 * f["x0"] + 0.4 * f["x1"] + step + (f["call"] == "on") * (80 - f["age"]) / 50)

    domain = {
        "columns": {"call": "partial", "gift": "partial", "plan": {"order": ["basic", "silver", "gold"]}},
        "change": [{"column": name, "to": value, "price": price} for (name, value), price in PRICES.items()],
    }
    return _campaign(frame, rng, chance, domain)


def true_gains(campaign, rows, lines):
    """For each row and rule of a plan on `rows`, what following it would really add."""
    gains = []
    for rule, some in lines.groupby("rule"):
        before = rows.loc[some["row"].unique()]
        after = before.copy()
        for name, changes in some.groupby("column"):
            after.loc[changes["row"], name] = changes["to"].astype(rows[name].dtype).to_numpy()
        gains.append(pd.DataFrame({"rule": rule, "true": campaign.chance(after) - campaign.chance(before)}))
    return pd.concat(gains).rename_axis("row").reset_index()
