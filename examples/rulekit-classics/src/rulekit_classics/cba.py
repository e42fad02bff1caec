from collections.abc import Iterator
from typing import ClassVar

import numpy as np

import rulekit


class Cba(rulekit.Selector):
    """CBA's database-coverage pruning (Liu, Hsu and Ma): a list of the confident rules that still help."""

    name: ClassVar[str] = "cba"
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    gives_list: ClassVar[bool] = True

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        counts = table.coverage(rules).counts()
        ranked = rules.take(np.lexsort([rules.lengths, -counts.correct, -counts.measure("confidence")]))
        labels, classes = table.class_indices(ranked), len(table.classes)
        left, kept, errors = np.ones(len(table), bool), [], 0.0
        best = (table.total - table.class_totals.max(), 0, table.class_totals.argmax())
        for position, bits in enumerate(table.coverage(ranked).bits()):
            captured = rulekit.unpack_bits(bits, len(table)) & left
            by_class = table.tally(np.where(captured, table.labels, -1), classes)
            if by_class[labels[position]]:
                kept.append(position)
                left &= ~captured
                errors += by_class.sum() - by_class[labels[position]]
                rest = table.tally(np.where(left, table.labels, -1), classes)
                best = min(best, (errors + rest.sum() - rest.max(), len(kept), rest.argmax()))
        context.facts["training_errors"], size, default = best
        return ranked.take(kept[:size]).as_list(table.classes[default], table.target)


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Cba
