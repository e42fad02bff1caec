"""Writes the example tables to examples/data/. All are generated: none describes a real game or person."""

from pathlib import Path

import numpy as np
import pandas as pd

SQUARES = [f"{row}_{column}" for row in ("top", "middle", "bottom") for column in ("left", "centre", "right")]
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def tic_tac_toe():
    """Every board on which a game can end when x moves first."""

    def has_won(board, player):
        return any(all(board[square] == player for square in line) for line in LINES)

    boards, ended = {("blank",) * 9}, set()
    for player in "xoxoxoxox":
        boards = {
            (*board[:at], player, *board[at + 1 :]) for board in boards for at in range(9) if board[at] == "blank"
        }
        ended |= {board for board in boards if has_won(board, player) or "blank" not in board}
        boards -= ended
    rows = [(*board, "yes" if has_won(board, "x") else "no") for board in sorted(ended)]
    return pd.DataFrame(rows, columns=[*SQUARES, "x_wins"])


def loans(rows=3000):
    """Repayment falls with heavy debt, with late payments, and for young renters."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(19, 75, rows),
            "income": (rng.lognormal(10.6, 0.45, rows) // 100 * 100).astype(int),
            "debt_ratio": rng.beta(2, 4, rows).round(2),
            "late_payments": rng.poisson(0.7, rows),
            "home": rng.choice(["own", "mortgage", "rent"], rows, p=[0.2, 0.4, 0.4]),
            "purpose": rng.choice(["car", "home", "business", "other"], rows),
            "region": rng.choice(["north", "south"], rows),
        }
    )
    frame["late_payments"] += (frame["region"] == "south") & (rng.random(rows) < 0.3)
    risky = (
        ((frame["debt_ratio"] > 0.45) & (frame["income"] < 45_000))
        | (frame["late_payments"] > 2)
        | ((frame["age"] < 30) & (frame["home"] == "rent"))
    )
    frame["income"] = frame["income"].astype("Int64").mask(rng.random(rows) < 0.02)
    return frame.assign(repaid=np.where(rng.random(rows) < np.where(risky, 0.15, 0.92), "yes", "no"))


def churn(rows=4000, seed=0):
    """The true levers: a yearly contract keeps households, and premium support keeps businesses."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{number:04}" for number in range(rows)],
            "segment": rng.choice(["household", "business"], rows, p=[0.6, 0.4]),
            "tenure": rng.integers(1, 60, rows),
            "contract": rng.choice(["monthly", "yearly"], rows, p=[0.7, 0.3]),
            "support": rng.choice(["basic", "standard", "premium"], rows, p=[0.45, 0.3, 0.25]),
            "billing": rng.choice(["paper", "email"], rows),
            "fee": rng.integers(20, 80, rows),
        }
    )
    kept = np.where(frame["segment"] == "household", frame["contract"] == "yearly", frame["support"] == "premium")
    return frame.assign(stays=np.where(rng.random(rows) < np.where(kept, 0.9, 0.35), "yes", "no"))


def customers(rows=1000):
    """Others like those of `churn`, of whom it is not yet known whether they stay."""
    frame = churn(rows, seed=1).drop(columns="stays")
    return frame.assign(customer_id=frame["customer_id"].str.replace("C", "N"), yearly_value=12 * frame["fee"])


def claims(rows=5000):
    """About one policy in twelve has a claim. `cost` is the insurer's yearly cost of each, claims included."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "mileage": (rng.lognormal(9.3, 0.5, rows) // 100 * 100).astype(int),
            "car": rng.choice(["small", "family", "van", "sports"], rows, p=[0.4, 0.35, 0.15, 0.1]),
            "area": rng.choice(["city", "town", "country"], rows),
            "past_claims": rng.poisson(0.35, rows),
            "garage": rng.choice(["yes", "no"], rows),
        }
    )
    young, far = frame["age"] < 26, frame["mileage"] > 18000
    fast, exposed = frame["car"] == "sports", (frame["area"] == "city") & (frame["garage"] == "no")
    log_odds = -3.7 + 1.2 * young + 1.6 * (young & fast) + 1.1 * far + 1.3 * exposed + 2 * (frame["past_claims"] > 1)
    claimed = rng.random(rows) < 1 / (1 + np.exp(-log_odds))
    usual = 300 + 220 * young + 180 * fast + 120 * far + 90 * exposed + 60 * frame["past_claims"]
    cost = usual * rng.lognormal(0, 0.2, rows) + claimed * rng.gamma(2, 100, rows)
    return frame.assign(cost=cost.round().astype(int), claimed=np.where(claimed, "yes", "no"))


def orders(count=1500):
    """A line for each order and product. Most orders are built around a meal, and all have a few other products."""
    rng = np.random.default_rng(0)
    meals = [
        ["pasta", "tomato sauce", "parmesan"],
        ["bread", "butter", "jam"],
        ["cereal", "whole milk", "yogurt"],
        ["tortillas", "beans", "salsa", "limes"],
    ]
    others = ["whole milk", "bread", "bananas", "eggs", "coffee", "apples", "rice", "tea", "soap", "chocolate"]
    lines = []
    for order in range(10_001, 10_001 + count):
        meal = [product for product in meals[rng.integers(len(meals))] if rng.random() < 0.6]
        extras = rng.choice(others, rng.integers(1, 4), replace=False).tolist()
        lines += [(order, product, rng.integers(1, 4)) for product in dict.fromkeys(meal + extras)]
    return pd.DataFrame(lines, columns=["order_id", "product", "quantity"])


if __name__ == "__main__":
    folder = Path(__file__).parent / "data"
    tables = {"tic-tac-toe": tic_tac_toe(), "loans": loans(), "churn": churn(), "claims": claims(), "orders": orders()}
    for name, table in (tables | {"customers": customers()}).items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
