"""How often achievability is right about a change, on generated tables whose true effects are known."""

import argparse
import functools
import itertools
import logging

import numpy as np
import pandas as pd
from campaigns import (
    CAUSES,
    GROUPS,
    PRICES,
    priced,
    true_gains,
    useless,
    useless_amount,
    useless_by_branch,
    worth_twenty,
)

import rulekit
from rulekit_plugins.selectors.achievability import Achievability


def actions_for(campaign, source=None):
    chain = rulekit.Chain(source, [Achievability(domain=campaign.domain, positive="yes")])
    return chain.run(campaign.frame, "stays", quiet=True, ignore=["worth"] * ("worth" in campaign.frame)).rules


def no_effect(seeds, rows):
    tables = {cause: functools.partial(useless, cause) for cause in CAUSES}
    tables |= {"a cause of many small branches": useless_by_branch, "a numeric lever": useless_amount}
    for cause, table in tables.items():
        empty = [not len(actions_for(table(rows, np.random.default_rng(seed)))) for seed in seeds]
        print(f"no effect, {cause}, {rows:,} rows: no action in {sum(empty)} of {len(empty)}", flush=True)


def one_group(seeds, base, selection):
    for group, members in GROUPS.items():
        results = []
        for seed in seeds:
            campaign, new = (
                worth_twenty(group, 10_000, np.random.default_rng([seed, n]), base, selection) for n in range(2)
            )
            rules = actions_for(campaign)
            if not len(rules):
                continue
            lines = rulekit.plan(rules, new.frame.drop(columns="stays"), best=True).to_frame()
            planned, first = new.frame.loc[lines["row"]], rules.to_frame().iloc[0]
            truth = true_gains(new, new.frame, lines).query("rule == 1")["true"].mean()
            results.append(
                {
                    "within 5 points": abs(first["gain"] - 0.2) <= 0.05,
                    "80% in the group": members(planned).mean() >= 0.8,
                    "interval holds": first["gain_low"] <= truth <= first["gain_high"],
                    "share in the group": members(planned).mean(),
                    "share of it planned": members(planned).sum()
                    / (members(new.frame) & (new.frame.lever == "off")).sum(),
                    "error of probability": abs(
                        lines["probability"] - new.chance(planned.assign(lever="on")).to_numpy()
                    ).mean(),
                    "actions": len(rules),
                }
            )
        means = ", ".join(f"{name} {value:.3f}" for name, value in pd.DataFrame(results).mean().items())
        found = f"found in {len(results)} of {len(seeds)}"
        print(f"20 points for {group}, base {base}, selection {selection}: {found}; {means}", flush=True)


def best_possible(campaign, rows, budget):
    """A bound on any plan that knows the true chances, and may combine changes: the least of its Lagrangian duals."""
    ranks, now = {"basic": 0, "silver": 1, "gold": 2}, campaign.chance(rows)
    worths, prices = [], []
    for call, plan in itertools.product([False, True], ranks):
        moves = rows["plan"].map(ranks) < ranks[plan]
        after = rows.assign(plan=rows["plan"].mask(moves, plan), call="on" if call else rows["call"])
        worths.append(rows["worth"] * (campaign.chance(after) - now))
        prices.append(moves * PRICES.get(("plan", plan), 0) + (call & (rows["call"] == "off")) * PRICES["call", "on"])
    worths, prices = np.array(worths), np.array(prices)
    return min(rate * budget + (worths - rate * prices).max(axis=0).sum() for rate in np.geomspace(0.01, 50, 400))


def budgets(seeds, rows):
    shares = {budget: [] for budget in (2_000, 10_000, 50_000)}
    for seed in seeds:
        campaign, new = (priced(size, np.random.default_rng([seed, size])) for size in (rows, 5_000))
        rules, frame = actions_for(campaign), new.frame.drop(columns="stays")
        for budget, found in shares.items():
            gains = true_gains(new, frame, rulekit.plan(rules, frame, budget=budget, value="worth").to_frame())
            found.append(gains["true"] @ frame["worth"][gains["row"]].to_numpy() / best_possible(new, frame, budget))
    for budget, found in shares.items():
        print(f"budget {budget:,}, {rows:,} rows: {np.mean(found):.1%} of the best possible, at least {min(found):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=4000, help="the defaults were tuned on seeds below 4000")
    parser.add_argument("--runs", type=int, default=40)
    given = parser.parse_args()
    logging.getLogger("rulekit").setLevel(logging.ERROR)  # of so many new rows, a few are always unfamiliar
    seeds = range(given.first_seed, given.first_seed + given.runs)
    for rows in (2_000, 10_000):
        no_effect(seeds, rows)
    no_effect(seeds[:5], 300_000)
    for base, selection in ((0.35, 1), (0.05, 1), (0.35, 2)):
        one_group(seeds, base, selection)
    budgets(seeds, 10_000)
