"""Which of a model's rules fire on each row."""

from typing import Any

from rulekit.deciding import arrays
from rulekit.rules.array import RuleArray
from rulekit.table.table import Table


class Firing:
    @staticmethod
    def of(rules: RuleArray[Any], table: Table) -> arrays.Firing:
        return arrays.Firing.of(table.coverage(rules))
