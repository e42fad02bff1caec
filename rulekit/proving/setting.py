"""What some sets of rules take for granted about their rows: the columns, their kinds, and any declared values."""

import dataclasses
import functools
from collections.abc import Sequence

from rulekit.model.new_rows import tested_columns
from rulekit.model.sets import RuleSet
from rulekit.reading.saved import Reading
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import refitted, stored_names


class Setting:
    """Only what all the sets promise is taken for granted."""

    def __init__(self, rule_sets: Sequence[RuleSet], trusts_promises: bool) -> None:
        self._counted = {
            name for rules in rule_sets for name, each in rules.remembered.items() if each.had_missing is not None
        }
        self._spellings = {name.casefold(): name for name in sorted(self._counted)}
        self.spelled = functools.cache(self._spelled)
        self.conditions = list({self.spelled(each): None for rules in rule_sets for each in rules.conditions_used()})
        known = [
            Reading({self.name(name): each}, rules.reading.options)
            for rules in rule_sets
            for name, each in rules.remembered.items()
        ]
        self.readings = tested_columns(
            self.conditions, Reading.merged([Reading({}, rule_sets[0].reading.options), *known])
        )
        """How each stored column is read."""
        promises = [rules.promises for rules in rule_sets] if trusts_promises else []
        declared = [[self.spelled(each) for way in one.declared for each in way] for one in promises] or [[]]
        self.declared = [
            each
            for each in declared[0]
            if all(each in other for other in declared) and self.readings.keys() >= {*stored_names([each.column])}
        ]
        self.whole = set.intersection(*[set(map(self.name, one.whole)) for one in promises] or [set()])

    def _spelled(self, condition: Condition) -> Condition:
        name = condition.column
        own = refitted(name, self.spelled) if isinstance(name, Derived) else self.name(name)
        return condition if own is name else dataclasses.replace(condition, column=own)

    def name(self, name: str) -> str:
        """`AGE` and `age` are one column, as they are in SQL, unless the rules were counted on a table with both."""
        return name if name in self._counted else self._spellings.setdefault(name.casefold(), name)
