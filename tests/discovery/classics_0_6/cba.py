from collections.abc import Iterator
from typing import ClassVar

import numpy as np

import rulekit


class Cba(rulekit.Selector):
    """CBA's database-coverage pruning (Liu, Hsu and Ma): a list of the confident rules that still help."""

    name: ClassVar[str] = "cba"
    api_version: ClassVar[int] = 2
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    gives_list: ClassVar[bool] = True

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        counts = table.coverage(rules).counts()
        ranked = rules.take(np.lexsort([rules.lengths, -counts.correct, -counts.measure("confidence")]))
        labels, classes = table.class_indices(ranked), len(table.classes)
        left, kept, errors = np.ones(len(table), bool), [], 0.0
        curve = [table.total - table.class_totals.max()]
        best = (curve[0], 0, table.class_totals.argmax())
        for position, bits in enumerate(table.coverage(ranked).bits()):
            captured = rulekit.unpack_bits(bits, len(table)) & left
            by_class = table.tally(np.where(captured, table.labels, -1), classes)
            if by_class[labels[position]]:
                kept.append(position)
                left &= ~captured
                errors += by_class.sum() - by_class[labels[position]]
                rest = table.tally(np.where(left, table.labels, -1), classes)
                curve.append(errors + rest.sum() - rest.max())
                best = min(best, (curve[-1], len(kept), rest.argmax()))
        context.facts["training_errors"], size, default = best
        context.facts["errors_by_size"] = curve
        context.describe_column("rank", "Rank", "The rule's place among all candidates, by confidence.")
        ranked = ranked.with_columns(rank=np.arange(len(ranked)) + 1)
        return ranked.take(kept[:size]).as_list(table.classes[default], table.target)

    def report_sections(self, run: rulekit.Run, stage: rulekit.Stage) -> Iterator[rulekit.Section]:
        curve = stage.facts["errors_by_size"]
        sizes = np.unique(np.r_[np.linspace(0, len(curve) - 1, 8).astype(int), stage.rules_out]).tolist()
        bars = [rulekit.Bar(rulekit.plural(size, "rule"), [curve[size]]) for size in sizes]
        text = f"Training errors as the list grows. It is cut where they are fewest, after rule {stage.rules_out}."
        yield rulekit.Section("Where CBA cut the list", [rulekit.Paragraph(text), rulekit.Bars(bars)])


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Cba
