"""A sheet with a rule on each line, or a decision table with a column for each input. `grids.py` stores its cells."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from rulekit.errors import InputError
from rulekit.model.policies import Action
from rulekit.reading.number_text import parse_number
from rulekit.reading.options import spelled_as_in
from rulekit.rulefiles.policies import feel
from rulekit.rulefiles.policies.drafts import Changes, Entry, Form, PolicyOptions, Step
from rulekit.rulefiles.policies.grids import Grid, NewRow
from rulekit.rulefiles.policies.headers import Header, NoHeaderError, find_header
from rulekit.rulefiles.policies.wording import SheetConditions, reworded, straightened
from rulekit.rules.condition import canonical
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Way
from rulekit.rules.sql import parse_formula
from rulekit.rules.words import NUMBER
from rulekit.values import Value, value_text

_DEFAULTS = ("else", "otherwise", "default")
_PRIORITY_STEP = 10


class Sheet(Form):
    """`grids` are the ways to see the file: its sheets, or its separators. The first that has a header is read."""

    def __init__(
        self, content: bytes, options: PolicyOptions, names: Collection[str] | None, grids: Iterator[Grid]
    ) -> None:
        super().__init__(content, options, names)
        self._grid, self._header = self._first_with_a_header(grids)
        self._roles = self._header.roles
        self._lines = [at for at in range(self._header.at + 1, len(self._grid.rows)) if self._is_a_rule(at)]
        self._conditions = SheetConditions((self._cell(at, "condition") for at in self._lines), names)
        self._inputs = {place: self._input(self._header.cells[place]) for place in self._header.inputs}
        self._actions = _actions([self._cell(at, "action") for at in self._lines])
        self._priorities: dict[int, float] = {}
        self.draft.decision = self._header.cells[self._roles["action"]]
        self.draft.inputs = list(self._inputs.values())
        self._read_lines()

    def _first_with_a_header(self, grids: Iterator[Grid]) -> tuple[Grid, Header]:
        found, refusals = list[tuple[Grid, Header]](), list[tuple[int, InputError]]()
        for grid in grids:
            try:
                found.append((grid, find_header(grid.rows, self.options, self.names)))
            except NoHeaderError as error:
                refusals.append((max(map(len, grid.rows), default=0), error))
            except InputError:
                if not found:
                    raise
            if found and grid.name is None:
                break
        if not found:
            raise max(refusals, key=lambda refusal: refusal[0], default=(0, InputError("it has no cells.")))[1]
        if len(found) > 1:
            self.draft.notes.append(f"{len(found)} sheets hold rules, and {found[0][0].name!r} is read. See 'sheet'.")
        return found[0]

    def _cell(self, at: int, column: int | str) -> str:
        """By its position, or by its role."""
        row, place = self._grid.rows[at], self._roles.get(column) if isinstance(column, str) else column
        return row[place] if place is not None and place < len(row) else ""

    def _is_a_rule(self, at: int) -> bool:
        """A line with one cell is a heading or a remark, unless that cell is a test or an action."""
        row = self._grid.rows[at]
        tests = [self._cell(at, place) for place in self._header.inputs]
        has_a_part = self._cell(at, "condition") or self._cell(at, "action") or any(map(feel.looks_like_a_test, tests))
        return list(row) != list(self._header.cells) and bool(has_a_part or sum(map(bool, row)) > 1)

    def _input(self, header: str) -> str:
        """A header that names no column may be a formula."""
        is_a_name = self.names is not None and spelled_as_in(self.names, header) in self.names
        if is_a_name or not re.search(r"\s[-+*/]\s" if self.names is None else r"[-+*/]|\w\(", header):
            return header
        try:
            return Derived(parse_formula(header))
        except InputError:
            return header

    # Reading

    def _read_lines(self) -> None:
        draft, switches = self.draft, [self._cell(at, "enabled") for at in self._lines]
        is_blank_on = "enabled" not in self._roles or not any(map(self._header.is_on, filter(None, switches)))
        for at, switch in zip(self._lines, switches, strict=True):
            try:
                is_on = self._header.is_on(switch) if switch else is_blank_on or None
                if is_on is None:
                    raise InputError(f"under {self._header.cells[self._roles['enabled']]!r}, write yes or no.")
                draft.entries += [self._entry(at)] if is_on else []
            except InputError as error:
                draft.fault(self._grid.numbers[at], self._cell(at, "id") or None, error)
        if off := len(self._lines) - len(draft.entries) - len(draft.faults):
            draft.notes.append(f"The sheet switches off {off:,} of its {len(self._lines):,} lines.")
        if self._priorities:
            draft.entries.sort(key=lambda entry: (self._priorities[entry.at], entry.conditions is None))
        if self._inputs and draft.entries and draft.entries[-1].conditions == ():
            draft.entries[-1] = draft.entries[-1]._replace(conditions=None)

    def _entry(self, at: int) -> Entry:
        if self._grid.name is None and any(self._grid.rows[at][len(self._header.cells) :]):
            raise InputError("it has more cells than the header. Put a cell that holds the separator in double quotes.")
        conditions = self._conditions_at(at)
        if not self._cell(at, "action"):
            raise InputError("it has no action.")
        if "priority" in self._roles:
            self._priorities[at] = self._priority(at, is_default=not conditions)
        said = {"id": self._cell(at, "id")} | {
            name: self._cell(at, place) for place, name in self._header.others.items()
        }
        attributes = {name: cell for name, cell in said.items() if cell}
        return Entry(conditions, self._actions[self._cell(at, "action")], attributes, at, self._grid.numbers[at])

    def _conditions_at(self, at: int) -> Way | None:
        cells = [self._cell(at, place) for place in self._inputs] or [self._cell(at, "condition")]
        if next(filter(None, cells), "").casefold() in _DEFAULTS and sum(map(bool, cells)) == 1:
            return None
        if self._inputs:
            return canonical(each for place in self._inputs for each in self._tests(at, place))
        if not cells[0]:
            raise InputError("it has no condition. For the default, write ELSE.")
        return self._conditions.read(cells[0])

    def _tests(self, at: int, place: int) -> Way:
        try:
            return feel.parse_tests(self._inputs[place], straightened(self._cell(at, place)), takes_bare_text=True)
        except InputError as error:
            raise InputError(f"under {self._header.cells[place]!r}, {error}") from None

    def _priority(self, at: int, is_default: bool) -> float:
        cell = self._cell(at, "priority")
        if not cell and is_default:
            return math.inf
        if (number := parse_number(cell.replace(",", "."), ".")) is None or not math.isfinite(number):
            raise InputError(f"its priority must be a number, and is {cell!r}." if cell else "it has no priority.")
        return number

    # Writing

    def rewritten(self, changes: Changes) -> bytes:
        """A dropped rule is switched off, if the sheet can say that."""
        switches = [self._cell(at, "enabled") for at in self._lines]
        kept = {step.old.at for step in changes.steps if step.old is not None}
        dropped = {entry.at for entry in self.draft.entries if entry.at not in kept}
        staying = dropped if "enabled" in self._roles else set()
        entries = [entry for entry in self.draft.entries if entry.at not in staying]
        priorities, rows = self._new_priorities(changes.steps), list[NewRow]()
        for each in changes.arranged(range(len(self._grid.rows)), entries):
            if isinstance(each, int):
                cells: dict[int, Value] = {}
                if each in staying:
                    cells[self._roles["enabled"]] = self._header.switch(False, switches)
                rows.append(NewRow(each, cells))
                continue
            cells = self._changed_cells(each, changes)
            if id(each) in priorities:
                cells[self._roles["priority"]] = priorities[id(each)]
            if each.old is None and "enabled" in self._roles:
                cells[self._roles["enabled"]] = self._header.switch(True, switches)
            rows.append(NewRow(None if each.old is None else each.old.at, cells))
        return self._grid.rewritten(rows, len(self._header.cells), like=next(iter(self._lines), None))

    def _changed_cells(self, step: Step, changes: Changes) -> dict[int, Value]:
        old, new, cells = step.old, step.new, dict[int, Value]()
        if new.action is None:
            raise InputError("a line of a sheet needs an action, and a rule has none.")
        if old is None or old.action != new.action:
            cells[self._roles["action"]] = new.action
        columns = self._header.others | ({self._roles["id"]: "id"} if "id" in self._roles else {})
        for place, name in columns.items():
            if new.attributes.get(name) != (old and old.attributes.get(name)):
                cells[place] = new.attributes.get(name, "")
        if old is None or old.conditions != new.conditions:
            cells |= self._table_cells(step, changes) if self._inputs else self._condition_cell(step, changes)
        return cells

    def _condition_cell(self, step: Step, changes: Changes) -> dict[int, Value]:
        def read(text: str) -> Way:
            return changes.fit(self._conditions.read(text))

        text = "ELSE"
        if step.new.conditions is not None:
            before = "" if step.old is None else self._cell(step.old.at, "condition")
            text = reworded(before, step.new.conditions, read, self._conditions.write)
        return {self._roles["condition"]: text}

    def _table_cells(self, step: Step, changes: Changes) -> dict[int, Value]:
        columns = list(self._inputs.values())
        after = dict[int, Value](zip(self._inputs, feel.cells_for(step.new.conditions or (), columns), strict=True))
        if step.old is None:
            return after
        before = feel.cells_for(changes.fit(step.old.conditions or ()), columns)
        return {place: cell for (place, cell), was in zip(after.items(), before, strict=True) if cell != was}

    def _new_priorities(self, steps: Sequence[Step]) -> dict[int, Value]:
        """For each step that is not in place, by its `id`: one between those of its neighbours."""
        if "priority" not in self._roles:
            return {}
        fixed = [self._priorities[step.old.at] if step.old and step.is_in_place else None for step in steps]
        found: dict[int, Value] = {}
        low, waiting = None, list[Step]()
        for step, high in zip([*steps, None], [*fixed, math.inf], strict=True):
            if high is None and step is not None:
                waiting.append(step)
                continue
            assert high is not None
            for each, number in zip(waiting, _between(low, high, len(waiting)), strict=True):
                found[id(each)] = int(number) if number.is_integer() else number
            low, waiting = high, []
        return found


def _between(low: float | None, high: float, count: int) -> list[float]:
    """So many numbers from `low` to `high`, as round as the room allows."""
    if low is None:
        low = min(0.0, high - count - 1) if high <= count else 0.0
    step = float(_PRIORITY_STEP)
    while low < high and low + count * step >= high:
        step /= 10
    return [round(low + step * place, 12) if low < high else low for place in range(1, count + 1)]


def _actions(cells: Sequence[str]) -> dict[str, Action]:
    """What each cell means. Quotes are left off, and of spellings that differ in letter case the commonest serves."""
    texts = {cell: re.sub(r"""^(["'])(.*)\1$""", r"\2", straightened(cell)) for cell in cells if cell}
    if all(NUMBER.fullmatch(cell) for cell in texts):
        return {cell: int(cell) if cell.lstrip("+-").isdecimal() else float(cell) for cell in texts}
    uses = Counter(texts[cell] for cell in cells if cell)
    usual = {text.casefold(): text for text, _ in reversed(uses.most_common())}
    return {cell: value_text(usual[text.casefold()]) for cell, text in texts.items()}
