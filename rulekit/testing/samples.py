"""The generated tables and rules that components are tried on."""

import itertools

import numpy as np
import pandas as pd

from rulekit.model.alerts import AlertSet
from rulekit.model.class_scorecards import ClassScorecard
from rulekit.model.items import Items
from rulekit.model.models import Model
from rulekit.model.risk_lists import MeanList, RiskList
from rulekit.model.scorecards import Odds, Scorecard
from rulekit.model.sets import RuleSet
from rulekit.rules.rule import Rule
from rulekit.table.loading import as_table
from rulekit.table.table import Table

_AWKWARD = {"colour": "a=b", "size": "1st", "shape": "x and y", "ratio": "größe", "flag": 'say "hi"', "label": "class"}


def frame(classes: int = 2) -> pd.DataFrame:
    rng = np.random.default_rng(7)
    rows = pd.DataFrame(
        {
            "colour": rng.choice(["red", "green", "blue"], 80),
            "size": rng.integers(0, 20, 80),
            "shape": rng.choice(["round", "square"], 80),
            "ratio": rng.random(80).round(2),
            "flag": rng.integers(0, 2, 80),
        }
    )
    score = (rows["colour"] == "red") * 1 + (rows["size"] > 9) + (rng.random(80) < 0.15)
    return rows.assign(label=np.array(["no", "yes", "maybe"])[np.minimum(score, classes - 1)])


def plain() -> Table:
    return Table(frame(), "label")


def in_an_engine(table: Table, is_weighted: bool) -> Table:
    """The same rows, with a sample of half."""
    import duckdb

    rows = duckdb.connect().from_df(table.frame)
    return as_table(rows, table.target, sample=0.5, is_weighted=is_weighted, numeric=table.options.numeric)


def with_missing_cells() -> Table:
    rows = frame()
    gaps = np.random.default_rng(7).random(rows.shape) < 0.15
    return Table(rows.mask(gaps).assign(label=rows["label"]), "label")


def with_three_classes() -> Table:
    return Table(frame(3), "label")


def with_awkward_names() -> Table:
    return Table(frame().replace({"red": "<b>it's, red</b>"}).rename(columns=_AWKWARD), "class")


def with_nothing_to_find() -> Table:
    return Table(frame().assign(colour="red", size=1, shape="round", ratio=0.5, flag=0), "label")


def without_target() -> Table:
    return Table(frame().drop(columns="ratio"))


def weighted_and_repeated() -> tuple[Table, Table]:
    """Weights that favour one class heavily, so that ignoring them shows."""
    rows = frame()
    weights = np.random.default_rng(7).integers(0, 3, len(rows)) * np.where(
        (rows["label"] == "no") | (rows["flag"] == 1) & (rows["size"] < 5), 6, 1
    )
    return Table(rows, "label", counts=weights), Table(rows.loc[rows.index.repeat(weights)], "label")


def with_weights() -> Table:
    """So that counts are not whole."""
    return Table(frame(), "label", weights=np.random.default_rng(7).random(80) + 0.5)


def with_directions() -> Table:
    """Both go against the data, so that ignoring them shows."""
    return Table(frame(), "label", monotone={"size": "down", "ratio": "up"}, positive="yes")


def with_a_number() -> Table:
    rows = frame()
    return Table(rows.assign(label=rows["size"] + rows["ratio"]), "label")


def as_a_number(table: Table) -> Table:
    """The same rows and options, with a number in place of each class."""
    target, options = str(table.target), table.options
    rows = table.frame.assign(**{target: table.labels * 2.5})
    return Table(rows, target, counts=table.counts, numeric=True, order=options.order, monotone=options.monotone)


def with_orders() -> Table:
    """Ordered text and durations, whose thresholds are not numbers."""
    rows = frame()
    rows["size"] = pd.to_timedelta(rows["size"] * 7, "h")
    return Table(rows, "label", order={"colour": ["green", "blue", "red"]})


def rules_for(table: Table) -> RuleSet:
    """A few dozen rules of one and two conditions, in no telling order."""
    items = Items.of(table)
    pairs = [pair for pair in itertools.combinations(range(len(items)), 2) if len(set(items.columns[list(pair)])) == 2]
    if table.target is None:
        sides = np.array(pairs[::2])
        return items.association_rules(sides[:, :1], sides[:, 1:])
    if table.numbers is not None:
        return RuleSet.from_rules(Rule(item, table.thens[1]) for item in items.items)
    antecedents = np.array([*((item, -1) for item in range(len(items))), *pairs[::3]])
    antecedents = np.random.default_rng(7).permutation(antecedents)
    counts = table.coverage(items.class_rules(antecedents, np.zeros(len(antecedents), int))).class_counts()
    rules = items.class_rules(antecedents, counts.argmax(axis=1))
    return rules.take(table.keeps_directions(rules))


def models_of(rules: RuleSet, table: Table) -> list[Model]:
    """The same rules as each kind of model, other than a plain list, that suits the table's target."""
    target, classes = str(table.target), () if table.numbers is not None else table.classes
    points = np.arange(len(rules)) * 3 - 4
    if not classes:
        return [Scorecard(rules, points / 4, 10.5, target), MeanList(rules, [*points, 10.5], target)]
    rates = np.random.default_rng(7).dirichlet(np.ones(len(classes)), len(rules) + 1)
    positive = classes[1] if len(classes) == 2 else None
    models = [
        RiskList(rules, rates, classes, target, positive).rounded(),
        AlertSet(rules, classes[1], classes[0], target),
    ]
    if positive is not None:
        models.append(Scorecard(rules, points, 48, target, Odds(classes, positive, 50, 1, 5)))
    else:
        by_class = points[:, None] * np.eye(len(classes), dtype=int)[np.arange(len(rules)) % len(classes)]
        models.append(ClassScorecard(rules, by_class, np.arange(len(classes)), target, classes, 5))
    return models
