"""A rule's conditions, from its structure. Nothing here looks inside printed text."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import rulekit
from rulekit.helpers import format_conditions


class Choice(NamedTuple):
    """What a reader can filter by. A rule passes if it has `all` of these places in the vocabulary, or else any."""

    ids: list[int]
    all: bool = True


def printed_ifs(rules: rulekit.RuleSet) -> list[list[str]]:
    """Each rule's conditions as text, a range being one."""
    grouped = _grouped_ifs(rules)
    texts = {group: _text(rules, group) for group in set(itertools.chain.from_iterable(grouped))}
    return [[texts[group] for group in groups] or ["TRUE"] for groups in grouped]


def printed_thens(rules: rulekit.RuleSet) -> list[str]:
    return [_text(rules, [index for index in ids if index >= 0]) for ids in rules.then_ids.tolist()]


def if_choices(rules: rulekit.RuleSet) -> dict[str, Choice]:
    """A range can be chosen whole, or by either end."""
    ranges = {group for groups in _grouped_ifs(rules) for group in groups if len(group) > 1}
    return _choices(rules, rules.if_ids) | {_text(rules, ends): Choice(list(ends)) for ends in sorted(ranges)}


def then_choices(rules: rulekit.RuleSet) -> dict[str, Choice]:
    return _choices(rules, rules.then_ids)


def _choices(rules: rulekit.RuleSet, side: rulekit.Array) -> dict[str, Choice]:
    """Each condition in use and, where a column has several, the column itself."""
    by_column = defaultdict(list)
    for index in sorted(set(side[side >= 0].tolist())):
        by_column[rules.vocabulary[index].column].append(index)
    choices = {}
    for column, ids in by_column.items():
        if len(ids) > 1:
            choices[column] = Choice(ids, all=False)
        choices |= {_text(rules, [index]): Choice([index]) for index in ids}
    return choices


def _grouped_ifs(rules: rulekit.RuleSet) -> list[list[tuple[int, ...]]]:
    """For each rule, its places in the vocabulary: one to a group, or the two ends of a range."""
    result = []
    for ids, range_ends in zip(rules.if_ids.tolist(), rules.range_ends().tolist(), strict=True):
        groups: list[tuple[int, ...]] = []
        for index, ends_a_range in zip(ids, range_ends, strict=True):
            if ends_a_range:
                groups[-1] += (index,)
            elif index >= 0:
                groups.append((index,))
        result.append(groups)
    return result


def _text(rules: rulekit.RuleSet, ids: Sequence[int]) -> str:
    return format_conditions([rules.vocabulary[index] for index in ids])
