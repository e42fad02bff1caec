"""What each rule does on some rows, for a review: the rows that it fits and decides, and those that rest on it."""

import collections
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Batch, Piece
from rulekit.auditing.counts import by_then, line_count
from rulekit.deciding.arrays import first_two
from rulekit.errors import closest
from rulekit.measuring.averages import ratio
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.proving.findings import Finding
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.rules.formulas import stored_conditions
from rulekit.table.people import FEWEST_SHARING
from rulekit.values import Array, Value, value_text

SCOPES = ("fits", "decides", "alone")
_MOST_TO_SUGGEST = 2000  # the commonest values of a column. Looking for the nearest of more is slow


class ReviewCounts:
    """It reads the whole batch."""

    def __init__(self, batch: Batch) -> None:
        (self._rules,) = batch.rule_sets
        self._sums = np.zeros((len(SCOPES), line_count(self._rules), 3))  # rows, labelled rows, and their outcomes
        self._named: dict[str, set[Value]] = collections.defaultdict(set)
        for condition in filter(self._names_text, stored_conditions(self._rules.conditions_used())):
            self._named[condition.column].update(condition.values)
        self._unseen = {(name, value) for name, values in self._named.items() for value in values}
        self._seen: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self.rows = self.labelled_rows = 0.0
        for piece in batch:
            self.rows += piece.weights.sum()
            self.labelled_rows += piece.weights[piece.labelled].sum()
            self._add_rules(piece)
            self._add_values(piece)

    def table(self) -> pd.DataFrame:
        """A row for each line. Only a list's rules decide rows, and a default has no others."""
        rules, columns = self._rules, {}
        figure = "mean" if isinstance(rules, Model) and not rules.classes else "rate"
        for scope, (rows, labelled, outcomes) in zip(SCOPES, self._sums.transpose(0, 2, 1), strict=True):
            applies = (np.arange(len(rows)) < len(rules)) | (scope == "decides")
            if scope != "decides" or rules.ordered:
                columns[f"{scope}_rows"] = np.where(applies, rows, np.nan)
                columns[f"{scope}_{figure}"] = np.where(applies, ratio(outcomes, labelled), np.nan)
        return pd.DataFrame(columns)

    def unseen_values(self) -> Iterator[Finding]:
        """A rare value could single out a person, so none is suggested."""
        nearest = {}
        for name, value in self._unseen:
            common = self._seen[name].most_common(_MOST_TO_SUGGEST)
            nearest[name, value] = closest(value, [text for text, rows in common if rows >= FEWEST_SHARING])
        for position, rule in enumerate(self._rules if nearest else ()):
            conditions = filter(self._names_text, stored_conditions(rule.conditions))
            for name, value in dict.fromkeys((each.column, value) for each in conditions for value in each.values):
                if (name, value) in nearest:
                    yield Finding(
                        "unseen", position, conditions=[Condition(name, "==", value)], suggestion=nearest[name, value]
                    )

    def _names_text(self, condition: Condition) -> bool:
        return condition.op not in ORDERINGS and any(isinstance(value, str) for value in condition.values)

    def _add_rules(self, piece: Piece) -> None:
        rules, (fits, decides, alone) = self._rules, self._sums
        levels = rules.levels(piece.tables[0]) if isinstance(rules, Model) else None
        owners, lone_rows = _resting_on_one(rules, piece, levels)
        for lines, outcomes in _subjects(rules, piece):
            is_known = ~np.isnan(outcomes)
            summands = [piece.weights, piece.weights * is_known, piece.weights * np.where(is_known, outcomes, 0)]
            positions = lines[lines < len(rules)]
            fits[positions] += piece.sums(rules.take(positions), summands)
            for place, summand in enumerate(summands):
                alone[lines, place] += np.bincount(owners, summand[lone_rows], len(alone))[lines]
                if rules.ordered and levels is not None:
                    decides[lines, place] += np.bincount(levels, summand, len(decides))[lines]

    def _add_values(self, piece: Piece) -> None:
        for name in {name for name, _ in self._unseen}:
            column = piece.tables[0].column(name)
            if column.kind != "text":  # as for a date, which need not occur
                self._unseen -= {(name, value) for value in self._named[name]}
                continue
            rows = column.tally(None)
            held = {value for value in self._named[name] if (code := int(column.encode(value))) >= 0 and rows[code]}
            self._unseen -= {(name, value) for value in held}
            commonest = np.argsort(-rows, kind="stable")[:_MOST_TO_SUGGEST].tolist()
            self._seen[name].update({value_text(column.texts[code]): int(rows[code]) for code in commonest})


def _subjects(rules: RuleSet, piece: Piece) -> Iterator[tuple[Array, Array]]:
    """Some lines, and what their rates are of: for each row 1, 0 or a number, or NaN if that is not known."""
    lines = np.arange(line_count(rules))
    if piece.numbers is not None:
        yield lines, piece.numbers
    elif not isinstance(rules, Model):
        yield from ((positions, piece.holds(some[0].then)) for positions, some in by_then(rules))
    else:
        subjects = rules.subjects
        for subject in np.unique(subjects).tolist():
            yield lines[subjects == subject], np.where(piece.labelled, piece.labels == subject, np.nan)


def _resting_on_one(rules: RuleSet, piece: Piece, levels: Array | None) -> tuple[Array, Array]:
    """Pairs of a rule and a row that would lose its answer without it. For a policy with `flag`, that is its flag."""
    if not isinstance(rules, Model) or levels is None:
        pairs = [(np.zeros(0, np.intp), np.zeros(0, np.intp))]
        for positions, some in by_then(rules):
            first, second = first_two(piece.tables[0].coverage(some))
            rows = np.flatnonzero((first < len(some)) & (second == len(some)))
            pairs.append((positions[first[rows]], rows))
        return np.concatenate([each for each, _ in pairs]), np.concatenate([each for _, each in pairs])
    spare = rules.spare_levels(piece.tables[0], levels)
    before, after = rules.predictions_at(levels[spare.rows]), rules.predictions_at(spare.levels)
    is_lost = before != after
    if rules.gives_actions and rules.positive is not None:
        is_lost &= before == rules.classes.index(rules.positive)
    elif rules.ordered:
        outcomes = pd.factorize(np.array(rules.line_outcomes, object))[0]
        is_lost = outcomes[levels[spare.rows]] != outcomes[spare.levels]
    return spare.rules[is_lost], spare.rows[is_lost]
