"""Making the edits, and counting what each does with the one evaluator, apart from the search."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import rulekit
from rulekit import Array, Rule, RuleSet
from rulekit.flagging import Catch, FlaggingOptions, Stakes
from rulekit.helpers import format_conditions, pack_bits, unpack_bits
from rulekit_plugins.selectors.tune.roles import ADD_CONDITION, ADD_RULE, DROP_CONDITION, DROP_RULE, Edit, Roles


class Recount:
    """Edits in their order, on all rows of a table, which may be in an engine. `catches` starts with today's."""

    def __init__(
        self, roles: Roles, pool: RuleSet, edits: Sequence[Edit], options: FlaggingOptions, table: rulekit.Table
    ) -> None:
        self._roles, self._pool, self._edits, policy = roles, pool, edits, roles.policy
        self._ifs: dict[int, tuple[rulekit.Condition, ...]] = dict(enumerate(roles.ifs))  # by place in the list
        self._about = dict(enumerate(map(policy.about, range(len(policy)))))
        self._names = dict(enumerate(policy.rule_names))
        versions, self._places = [dict(self._ifs)], list[int]()
        for edit in edits:
            self._places.append(self._make(edit))
            versions.append(dict(self._ifs))
        forms = list(dict.fromkeys(conditions for version in versions for conditions in version.values()))
        rules = RuleSet.from_rules(Rule(each, table.thens[0]) for each in forms).with_reading(policy.reading)
        rows = table.grouped(rules, [] if options.value is None else [options.value])
        self.stakes = Stakes(options, rows)
        covers = dict(zip(forms, rows.coverage(rules).bits(), strict=True))
        self.catches = [self._catch({place: covers[each] for place, each in version.items()}) for version in versions]

    def policy(self) -> rulekit.Policy:
        old, then = self._roles.policy, self.stakes.table.thens[0]
        rules = RuleSet.from_rules(Rule(conditions, then) for conditions in self._ifs.values()).with_reading(
            old.reading
        )
        said = [self._about[place] for place in self._ifs]
        names = dict.fromkeys([*old.attributes, "action", *(name for each in said for name in each)])
        rules = rules.with_attributes({name: [each.get(name) for each in said] for name in names})
        rules.original = old.original
        return old.with_rules(rules)

    def steps(self) -> Iterator[dict[str, Any]]:
        """Each edit in words, with what it changes after those before it. Rows are by their own weights."""
        scale = self.stakes.table.total / self.stakes.total
        for edit, place, (before, after) in zip(
            self._edits, self._places, itertools.pairwise(self.catches), strict=True
        ):
            gain, hits, alarms = np.subtract(after, before).tolist()
            step = {"rule": self._names[place], **self._in_words(edit, place)}
            step |= {"rows": round((hits + alarms) * scale, 6), "positives": round(hits * scale, 6)}
            yield step if self.stakes.values is None else step | {"value_share": gain / self.stakes.positives}

    def _make(self, edit: Edit) -> int:
        """It gives the place of the rule."""
        if edit.kind == ADD_RULE:
            return self._add_rule(edit.rule)
        if edit.kind == DROP_RULE:
            del self._ifs[edit.rule]
        else:
            kept = [each for each in self._ifs[edit.rule] if each != edit.old]
            self._ifs[edit.rule] = (*kept, *([] if edit.new is None else [edit.new]))
        return edit.rule

    def _add_rule(self, candidate: int) -> int:
        policy, about, place = self._roles.policy, self._pool.about(candidate), len(self._about)
        taken = {*self._names.values(), policy.default_name}
        names = itertools.chain([about.get("id")], (f"NEW{number}" for number in itertools.count(1)))
        self._names[place] = str(next(name for name in names if name is not None and name not in taken))
        about["action"] = about["action"] if about.get("action") in policy.flag else policy.flag[0]
        about |= {"id": self._names[place]} if any(policy.ids) else {}
        self._ifs[place], self._about[place] = self._pool[candidate].conditions, about
        return place

    def _catch(self, covers: dict[int, Array]) -> Catch:
        flags, rows = self._roles.flags, len(self.stakes.weights)
        left = pack_bits(np.ones(rows, bool))
        flagged = np.zeros_like(left)
        for place, cover in covers.items():
            if place >= len(flags) - 1 or flags[place]:
                flagged |= cover & left
            left &= ~cover
        return self.stakes.catch(unpack_bits(flagged | left if flags[-1] else flagged, rows))

    def _in_words(self, edit: Edit, place: int) -> dict[str, str]:
        old, new = edit.old, edit.new
        if edit.kind == ADD_RULE:
            rule = f"IF {format_conditions(self._pool[edit.rule].conditions)} THEN {self._about[place]['action']}"
            return {"edit": "add rule", "text": f"add the rule {rule}"}
        if edit.kind == DROP_RULE:
            return {"edit": "drop rule", "text": f"drop the rule IF {format_conditions(self._roles.ifs[place])}"}
        if edit.kind == ADD_CONDITION:
            return {"edit": "add condition", "text": f"add the condition {new}"}
        if edit.kind == DROP_CONDITION:
            return {"edit": "drop condition", "text": f"drop the condition {old}"}
        assert old is not None
        return {"edit": "move threshold" if old.op[0] in "<>" else "change values", "text": f"change {old} to {new}"}
