"""Achievability as the docs define it, one row at a time, on a domain as its TOML file would parse."""

import bisect
import math

import pandas as pd

import rulekit
from helpers import satisfies

COSTS = ["easy", "normal", "difficult"]


class PlainActions:
    def __init__(self, frame, domain, cuts, max_cost):
        self.rows, self.domain, self.cuts, self.max_cost = (
            frame.to_dict("records"),
            domain,
            cuts,
            COSTS.index(max_cost),
        )
        self.observed = {name: sorted(frame[name].dropna().unique()) for name in frame}
        self.sizes = {name: len({self.cell(name, row[name]) for row in self.rows}) for name in frame}

    def cell(self, name, value):
        return None if pd.isna(value) else bisect.bisect_left(self.cuts[name], value) if name in self.cuts else value

    def height(self, name, value):
        order = self.domain["columns"][name]["order"]
        return value if order == "increasing" else -value if order == "decreasing" else order.index(value)

    def price(self, row, name, new):
        """The cost and the effects of one change, or None if it is not allowed."""
        role, old = self.domain["columns"][name], row[name]
        if isinstance(role, dict) and (pd.isna(old) or self.height(name, new) <= self.height(name, old)):
            return None
        entries = [
            e
            for e in self.domain["change"]
            if e["column"] == name and ("from" not in e or old in e["from"]) and new in e.get("to", [new])
        ]
        for entry in entries:
            if satisfies(row, rulekit.parse_conditions(entry.get("when", "TRUE"))):
                return COSTS.index(entry["cost"]), entry.get("effects", {})
        return None if entries or role == "partial" else (1, {})

    def change(self, row, name, conditions):
        """The cost, the new value and the effects; or None."""
        fitting, old = ([value for value in self.observed[name] if satisfies({name: value}, conditions)], row[name])
        if name in self.cuts:
            fitting = [] if pd.isna(old) else sorted(fitting, key=lambda value: abs(value - old))[:1]
        elif isinstance(self.domain["columns"][name], dict):
            fitting.sort(key=lambda value: self.height(name, value))
        options = [(price[0], value, price[1]) for value in fitting if (price := self.price(row, name, value))]
        return min(options, key=lambda option: option[0], default=None)

    def affected(self, row, changes):
        after, results = {**row, **{name: new for name, (_, new, _) in changes.items()}}, {}
        for name, (_, new, effects) in changes.items():
            for other, effect in effects.items():
                peers = (
                    [
                        peer[other]
                        for peer in self.rows
                        if peer["y"] == "a" and peer[name] == new and not pd.isna(peer[other])
                    ]
                    if "mean" in effect
                    else []
                )
                if "mean" not in effect or peers:
                    value = (
                        after[other] + effect["add"]
                        if "add" in effect
                        else effect["set"]
                        if "set" in effect
                        else sum(peers) / len(peers)
                    )
                    results.setdefault(other, []).append(value)
        for name, values in results.items():
            rule = self.domain["conflicts"].get(name) if len(values) > 1 else None
            if rule == "sum":
                after[name] = values[0] + sum(value - after[name] for value in values[1:])
            else:
                after[name] = getattr(pd.Series(values), rule)() if rule else values[0]
        return after

    def probability(self, rule, training, row):
        joint = {}
        for label in {peer["y"] for peer in training}:
            peers = [peer for peer in training if peer["y"] == label]
            joint[label] = len(peers) * math.prod(
                (sum(self.cell(name, peer[name]) == self.cell(name, row[name]) for peer in peers) + 1)
                / (len(peers) + self.sizes[name])
                for name in row.keys() - {"y", *(condition.column for condition in rule.conditions)}
            )
        return joint.get("a", 0) / sum(joint.values())

    def plan(self, rule):
        """(row, column, new value, cost, probability) for each change of each relevant row."""
        training = [row for row in self.rows if satisfies(row, rule.conditions)]
        for index, row in enumerate(self.rows):
            failing = {c.column for c in rule.conditions if not satisfies(row, [c])}
            if row["y"] == "a" or not failing or not failing <= self.domain["columns"].keys():
                continue
            changes = {
                name: self.change(row, name, [c for c in rule.conditions if c.column == name]) for name in failing
            }
            if any(change is None or change[0] > self.max_cost for change in changes.values()):
                continue
            after = self.affected(row, changes)
            if satisfies(after, rule.conditions) and (chance := self.probability(rule, training, after)) > 0.5 + 1e-9:
                yield from ((index, name, new, COSTS[cost], chance) for name, (cost, new, _) in changes.items())
