"""Every sum that an audit needs. Those of two pieces merge into those of both."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Piece, watched_conditions
from rulekit.auditing.target import centre_of
from rulekit.deciding import SpareLevels
from rulekit.deciding.arrays import first_two
from rulekit.measuring.sums import KeyedSums, distinct_entries
from rulekit.measuring.tallies import Answers, Outcomes, Tally, tally
from rulekit.measuring.training import BandSums, band_sums, bands_at
from rulekit.model.familiarity import strange_conditions
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rules.array import distinct_rows
from rulekit.rules.condition import Condition
from rulekit.table.clusters import ALONE, few_clusters
from rulekit.values import Array, Value

ALL_ROWS = -1
"""The line that stands for the whole batch."""
MOST_RULES_TO_TRACE = 2000  # for which an audit says what hides each. Of a miner's many, nearly all hide one another
_MOST_RULES_BY_CLUSTER = 100  # Each rule has sums for up to `MOST_CLUSTERS`, so this many take some 100 MB.


def sums_by(keys: Mapping[str, Any], summands: Mapping[str, Any]) -> pd.DataFrame:
    """Each summand, added up over the entries that share all `keys`. The keys become the index."""
    if np.ndim(keys.get("cluster", ALONE)):
        keys = {**keys, "cluster": few_clusters(keys["cluster"])}
    found = KeyedSums.of(keys, list(summands.values()))
    index = pd.MultiIndex.from_arrays(list(found.keys.values()), names=list(keys))
    return pd.DataFrame(found.values, index if len(keys) > 1 else index.get_level_values(0), list(summands), float)


def over(sums: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Coarser sums, with only these of their keys."""
    return sums.groupby(level=list(keys)).sum()


def of_group(sums: pd.DataFrame, group: int | None) -> pd.DataFrame:
    """With None, those of all groups."""
    return sums if group is None else sums[sums.index.get_level_values("group") == group]


@dataclass(frozen=True, eq=False)
class AdditiveCounts:
    """Each field of a subclass is a frame of sums by key, or adds up by itself, or is None where it does not apply."""

    def __add__(self, other: Self) -> Self:
        fields = {name: _added(ours, vars(other)[name]) for name, ours in vars(self).items() if ours is not None}
        return dataclasses.replace(self, **fields)


def _added(ours: Any, theirs: Any) -> Any:
    if not isinstance(ours, pd.DataFrame):
        return ours + theirs
    both = pd.concat([ours, theirs])
    keys = {name: both.index.get_level_values(name).to_numpy() for name in map(str, both.index.names)}
    return sums_by(keys, {str(name): cells.to_numpy() for name, cells in both.items()})


@dataclass(frozen=True, eq=False)
class AuditCounts(AdditiveCounts):
    """`rows` is always a sum of weights, and `squares` the same of squared weights."""

    labels: pd.DataFrame
    """By group, label and cluster: the sums that `_summands` names. A number that is known has the label 0."""
    answers: pd.DataFrame
    """By group, answer and cluster. It is the predicted class or, for a plain set, 0 if some rule covers the row. A
    model of a number has only 0, and the sum of what it `predicted`."""
    lines: pd.DataFrame
    """By group and line, the same sums as `labels`."""
    covered: pd.DataFrame
    """By rule: the rows that it covers, whatever the other rules do."""
    without: pd.DataFrame
    """By rule, what rests on it."""
    conditions: pd.DataFrame
    """By position in `watched_conditions`: the rows that pass."""
    columns: pd.DataFrame
    """By position in the rules' `tested`: the blank cells, and the `strange` ones, which are filled and unfamiliar."""
    lines_by_cluster: pd.DataFrame | None
    """By line and cluster, with `ALL_ROWS` too, if there are clusters and the rules are few."""
    hiding: pd.DataFrame | None
    """By rule and other rule: the rows of the one that the other takes. A piece leaves out rules that it shows live."""
    tally: Tally | None = None
    """This and the rest are a model's."""
    bands: pd.DataFrame | None = None
    """By group and band."""
    band_outcomes: BandSums | None = None
    moved: Tally | None = None
    """For classes, with the rule as its group: what `tally` would gain and lose without that rule."""
    of_predictions: Tally | None = None
    """Where levels can be as many as rows, `moved` has only predictions, and applies to this tally of those."""


def count_piece(rules: RuleSet, piece: Piece, classes: Sequence[Value]) -> AuditCounts:
    weights = {"rows": piece.weights, "squares": piece.squares}
    of_a_model: dict[str, Any] = {}
    if isinstance(rules, Model):
        levels = rules.levels(piece.tables[0])
        answers = predicted = rules.predictions_at(levels)
        of_a_model = _count_model(rules, piece, levels, classes)
        if not rules.classes:
            answers, weights["predicted"] = np.zeros(len(piece), np.intp), piece.weights * predicted
    else:
        answers, of_a_model["without"] = _covered_and_alone(rules, piece)
        levels = answers
    overall = _summands(piece, _outcomes(rules, piece, 0))
    parts: Iterable[_Lines] = _line_parts(rules, piece, levels)  # one at a time, since each has arrays of all rows
    by_cluster = None
    if np.ndim(piece.clusters) and (rules.ordered or len(rules) <= _MOST_RULES_BY_CLUSTER):
        parts = list(parts)
        by_cluster = _lines_by_cluster(piece, [_Lines(slice(None), ALL_ROWS, overall), *parts])
    passed = piece.passing(watched_conditions(rules))
    return AuditCounts(
        labels=sums_by({"group": piece.groups, "label": piece.labels, "cluster": piece.clusters}, overall),
        answers=sums_by({"group": piece.groups, "answer": answers, "cluster": piece.clusters}, weights),
        lines=_lines_by_group(piece, parts, list(overall)),
        covered=pd.DataFrame(piece.sums(rules, [piece.weights]), columns=["rows"]).rename_axis("rule"),
        conditions=pd.DataFrame(passed, columns=["rows", "squares"]).rename_axis("condition"),
        columns=_odd_cells(rules, piece),
        lines_by_cluster=by_cluster,
        hiding=_hiding(rules, piece, levels, of_a_model["without"]["rows"].to_numpy()),
        **of_a_model,
    )


def band_edges(rules: RuleSet) -> tuple[float, ...]:
    return rules.training.band_edges if rules.training else ()


def line_count(rules: RuleSet) -> int:
    """Lists and alerts have a last line for the rows that no rule covers."""
    return len(rules) + (isinstance(rules, Model) and rules.combine.has_default)


def line_names(rules: RuleSet) -> list[int | str]:
    return [*rule_labels(rules), "default"][: line_count(rules)]


def rule_labels(rules: RuleSet) -> list[int | str]:
    """Their ids if they have any, and otherwise their numbers."""
    return [*rules.rule_names] if any(rules.ids) else [*range(1, len(rules) + 1)]


def by_then(rules: RuleSet) -> Iterator[tuple[Array, RuleSet]]:
    """For each different THEN, the positions of the rules that have it, and those rules."""
    firsts, kinds = distinct_rows(rules.then_ids)
    for kind in range(len(firsts)):
        positions = np.flatnonzero(kinds == kind)
        yield positions, rules.take(positions)


def _count_model(model: Model, piece: Piece, levels: Array, classes: Sequence[Value]) -> dict[str, Any]:
    outcomes, edges, answers = piece.outcomes, band_edges(model), Answers.of(model, levels, classes)
    weights = {"rows": piece.weights, "squares": piece.squares}
    counts: dict[str, Any] = {
        "tally": tally(outcomes, answers),
        "bands": sums_by({"group": piece.groups, "band": bands_at(model, levels, edges)}, weights),
        "band_outcomes": band_sums(model, levels, outcomes.actual, piece.weights, edges),
    }
    spare = model.spare_levels(piece.tables[0], levels)
    if model.classes and model.combine.points is not None:  # where a row has an entry for each rule that fires
        spare, outcomes = _alike_rows_as_one(model, piece, spare)
    if model.classes and model.key_step is None:
        answers, after = (_only_predictions(model, each) for each in (levels, spare.levels))
        counts["of_predictions"] = tally(outcomes._replace(by=0, cluster=ALONE), answers)
    else:
        after = Answers.of(model, spare.levels, classes)
    before = answers.take(spare.rows)
    affected = outcomes.take(spare.rows)._replace(by=spare.rules, cluster=ALONE)
    added = {"rows": predictions_of(before) != predictions_of(after)}
    if model.gives_actions:
        added["rows"] = model.choices_at(levels[spare.rows]) != model.choices_at(spare.levels)
    if model.classes:
        counts["moved"] = tally(affected, after) + tally(affected._replace(weights=-affected.weights), before)
    else:
        error, spare_error = (np.nan_to_num(each.predicted - affected.actual) for each in (before, after))
        added |= {"absolute_error": np.abs(spare_error) - np.abs(error), "squared_error": spare_error**2 - error**2}
    without = {name: np.bincount(spare.rules, affected.weights * each, len(model)) for name, each in added.items()}
    return counts | {"without": pd.DataFrame(without).rename_axis("rule")}


def _alike_rows_as_one(model: Model, piece: Piece, spare: SpareLevels) -> tuple[SpareLevels, Outcomes]:
    """Of the rows with the same rules and label, the first gets the weight of all and alone keeps its entries."""
    _, case_of_row = model.combine.cases(piece.tables[0].coverage(model))
    firsts, kinds = distinct_entries([case_of_row, piece.labels], len(piece))
    weights, squares = np.zeros((2, len(piece)))
    weights[firsts], squares[firsts] = np.bincount(kinds, piece.weights), np.bincount(kinds, piece.squares)
    is_first = np.zeros(len(piece), bool)
    is_first[firsts] = True
    kept = np.flatnonzero(is_first[spare.rows])
    return SpareLevels._make(each[kept] for each in spare), piece.outcomes._replace(weights=weights, squares=squares)


def _only_predictions(model: Model, levels: Array) -> Answers:
    count = len(model.classes)
    return Answers(np.arange(count), np.eye(count), model.predictions_at(levels))


def predictions_of(answers: Answers) -> Array:
    """For each row."""
    return answers.predicted if answers.of_row is None else np.asarray(answers.predicted[answers.of_row])


def _covered_and_alone(rules: RuleSet, piece: Piece) -> tuple[Array, pd.DataFrame]:
    """For each row, 0 if some rule covers it. And by rule, the rows that no other rule with its THEN covers."""
    answers, alone = np.ones(len(piece), np.intp), np.zeros((len(rules), 2))
    for positions, some in by_then(rules):
        first, second = first_two(piece.tables[0].coverage(some))
        answers[first < len(some)] = 0
        rows = np.flatnonzero((first < len(some)) & (second == len(some)))
        if len(rows):
            hits = np.nan_to_num(piece.holds(some[0].then)[rows])
            for place, summand in enumerate([piece.weights[rows], piece.weights[rows] * hits]):
                alone[positions, place] = np.bincount(first[rows], summand, len(some))
    return answers, pd.DataFrame(alone, columns=["rows", "hits"]).rename_axis("rule")


def _hiding(rules: RuleSet, piece: Piece, levels: Array, alone: Array) -> pd.DataFrame | None:
    """In a list, a row is taken by the rule that decides it. Otherwise it is by the first other with the same THEN."""
    if len(rules) > MOST_RULES_TO_TRACE or (isinstance(rules, Model) and not rules.combine.has_default):
        return None
    own_rows = np.bincount(levels, piece.weights, len(rules) + 1)[:-1] if rules.ordered else alone
    frames = [sums_by({"rule": levels[:0], "by": levels[:0]}, {"rows": np.zeros(0)})]
    for positions, some in [(np.arange(len(rules)), rules)] if rules.ordered else by_then(rules):
        idle = positions[own_rows[positions] == 0]
        if not len(idle):
            continue
        first, second = (levels, levels) if rules.ordered else first_two(piece.tables[0].coverage(some))
        coverage = piece.tables[0].coverage(rules.take(idle))
        for stretch in coverage.stretches():
            pairs = coverage.row_lists(stretch).tocoo()
            rule, rows = idle[pairs.row], pairs.col + stretch.start
            by = np.where(positions[first[rows]] == rule, second[rows], first[rows])
            counted = piece.weights[rows] > 0
            frames.append(
                sums_by({"rule": rule[counted], "by": positions[by[counted]]}, {"rows": piece.weights[rows][counted]})
            )
    return over(pd.concat(frames), "rule", "by")


def _odd_cells(rules: RuleSet, piece: Piece) -> pd.DataFrame:
    sums = []
    for name, reading in rules.tested.items():
        if reading.item and piece.tables[0].baskets is not None:  # held or not, and never blank
            sums.append([0.0] * 4)
            continue
        blank, *strange = piece.passing([Condition(name, "is missing"), *strange_conditions(name, reading)])
        sums.append([*blank, *sum(strange, np.zeros(2))])
    names = ["blank", "blank_squares", "strange", "strange_squares"]
    return pd.DataFrame(sums, columns=names, dtype=float).rename_axis("column")


class _Lines(NamedTuple):
    """Some lines, with what each row of a piece would add to them."""

    rows: Array | slice | RuleSet
    """Rows that belong to one line each, or else rules whose lines have all the rows that they cover."""
    lines: Any
    """For each of those rows or rules."""
    summands: dict[str, Array]

    def row_by_row(self, piece: Piece) -> "_Lines":
        """The same, with an entry for each rule and row that it covers."""
        if not isinstance(self.rows, RuleSet):
            return self
        places, rows = np.nonzero(piece.tables[0].coverage(self.rows).matrix())
        return _Lines(rows, self.lines[places], self.summands)


def _line_parts(rules: RuleSet, piece: Piece, levels: Array) -> Iterator[_Lines]:
    """A line of a list has the rows that it decides. Any other has all that it covers."""
    if not isinstance(rules, Model) and piece.numbers is None:
        for positions, some in by_then(rules):
            yield _Lines(some, positions, _summands(piece, piece.holds(some[0].then)))
        return
    subjects = rules.subjects if isinstance(rules, Model) and rules.classes else np.zeros(line_count(rules), np.intp)
    if rules.ordered:
        yield _Lines(slice(None), levels, _summands(piece, _outcomes(rules, piece, subjects[levels])))
        return
    for subject in np.unique(subjects).tolist():
        summands = _summands(piece, _outcomes(rules, piece, subject))
        positions = np.flatnonzero(subjects[: len(rules)] == subject)
        yield _Lines(rules.take(positions), positions, summands)
        if isinstance(rules, Model) and rules.combine.has_default and subjects[-1] == subject:
            yield _Lines(np.flatnonzero(levels == rules.default_level), len(rules), summands)


def _outcomes(rules: RuleSet, piece: Piece, subject: Array | int) -> Array:
    """For each row, what a mean is of, or whether it has the class `subject`. NaN if that is not known."""
    if piece.numbers is not None:
        return piece.numbers - centre_of(rules)
    return np.where(piece.labelled, piece.labels == subject, np.nan)


def _summands(piece: Piece, outcomes: Array) -> dict[str, Array]:
    """What each row adds. A name that ends in `squares` is the same sum by squared weight."""
    known = ~np.isnan(outcomes)
    outcomes = np.where(known, outcomes, 0)

    def both(summand: Array) -> tuple[Array, Array]:
        weighted = piece.weights * summand
        return weighted, weighted if piece.squares is piece.weights else piece.squares * summand

    summands = {"rows": piece.weights, "squares": piece.squares}
    summands["labelled"], summands["labelled_squares"] = (piece.weights, piece.squares) if known.all() else both(known)
    if piece.numbers is None:
        summands["hits"], summands["hit_squares"] = both(outcomes)
    else:
        summands["distance"], summands["squared_distance"] = piece.weights * outcomes, piece.weights * outcomes**2
    return summands


def _lines_by_group(piece: Piece, parts: Iterable[_Lines], names: list[str]) -> pd.DataFrame:
    """The table's own counter suits any number of rules, but takes a pass for each group."""
    nothing = np.zeros(0, np.intp)
    frames = [sums_by({"group": nothing, "line": nothing}, dict.fromkeys(names, np.zeros(0)))]
    groups = np.unique(piece.groups).tolist()
    for part in parts:
        is_few = isinstance(part.rows, RuleSet) and len(part.rows) <= len(groups)
        rows, lines, summands = part.row_by_row(piece) if is_few else part
        if not isinstance(rows, RuleSet):
            own = {name: each[rows] for name, each in summands.items()}
            frames.append(sums_by({"group": piece.groups[rows], "line": lines}, own))
            continue
        for group in groups:
            inside = {
                id(each): each if len(groups) == 1 else each * (piece.groups == group) for each in summands.values()
            }
            index = pd.MultiIndex.from_product([[group], lines], names=["group", "line"])
            frames.append(
                pd.DataFrame(piece.sums(rows, [inside[id(each)] for each in summands.values()]), index, names)
            )
    return pd.concat(frames[1:] or frames)


def _lines_by_cluster(piece: Piece, parts: Sequence[_Lines]) -> pd.DataFrame:
    clusters, frames = few_clusters(piece.clusters), []
    for rows, lines, summands in (part.row_by_row(piece) for part in parts):
        assert not isinstance(rows, RuleSet)
        own = {name: each[rows] for name, each in summands.items()}
        frames.append(sums_by({"line": lines, "cluster": clusters[rows]}, own))
    return pd.concat(frames)
