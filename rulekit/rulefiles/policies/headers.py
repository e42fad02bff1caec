"""Finding a policy's header in a sheet, and what each of its columns is for."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rulekit.errors import InputError, did_you_mean, listed
from rulekit.reading.grid import SAMPLE_LINES
from rulekit.reading.options import spelled_as_in
from rulekit.rulefiles.policies.drafts import PolicyOptions
from rulekit.rulefiles.policies.feel import ANYTHING, looks_like_a_test

# For each role, headers without their spaces and signs. One on an earlier line is preferred.
_USUAL = {
    "action": (
        "action",
        "decision ruleaction",
        "then outcome result output verdict treatment recommendation",
    ),
    "condition": (
        "if",
        "condition conditions rulecondition",
        "when criteria criterion logic rulelogic expression ruleexpression predicate sql where",
    ),
    "id": (
        "id",
        "ruleid ruleno rulenumber rulenr rulecode ruleref rule# policyid identifier",
        "# no nr number code ref reference",
    ),
    "priority": (
        "priority rulepriority prio",
        "order ruleorder sequence seq rank precedence",
    ),
    "enabled": (
        "enabled active isactive isenabled on onoff live inuse disabled inactive retired off",
        "status state rulestatus",
    ),
}
_REMARKS = re.compile("name|owner|descr|note|comment|remark|reason|annotat|author|team|source|purpose|^rule$")
_SWITCHES_OFF = ("disabled", "inactive", "retired", "off")
_ON = {"yes", "y", "true", "1", "on", "x", "active", "enabled", "live", "✓", "✔"}
_OFF = {"no", "n", "false", "0", "off", "inactive", "disabled", "retired"}


class NoHeaderError(InputError):
    """These lines are no policy, or its headers have to be named."""


class Header(NamedTuple):
    """`roles`, `inputs` and `others` have positions in `cells`."""

    at: int
    cells: Sequence[str]
    roles: dict[str, int]
    inputs: list[int]
    """Of a decision table, which has no `condition`."""
    others: dict[int, str]
    """The name of each attribute."""

    def is_on(self, cell: str) -> bool | None:
        """None if the cell under `enabled` does not say."""
        says = True if cell.casefold() in _ON else False if cell.casefold() in _OFF else None
        is_reversed = (
            _plain(self.cells[self.roles["enabled"]]) in _SWITCHES_OFF and cell.casefold() not in _SWITCHES_OFF
        )
        return not says if is_reversed and says is not None else says

    def switch(self, is_on: bool, seen: Collection[str]) -> str:
        """A cell under `enabled`, spelled as one of those that the sheet has if any will do."""
        return next(cell for cell in (*seen, "yes", "no") if self.is_on(cell) is is_on)


def _plain(header: str) -> str:
    return re.sub(r"[^\w#]|_", "", header.casefold())


def find_header(rows: Sequence[Sequence[str]], options: PolicyOptions, names: Collection[str] | None) -> Header:
    """The first line that names the actions, and anything else. `names` are the columns of the data, if known."""
    for at, cells in enumerate(rows[:SAMPLE_LINES]):
        if sum(map(bool, cells)) > 1 and _candidates(cells, "action", options):
            below = [[row[place] if place < len(row) else "" for row in rows[at + 1 :]] for place in range(len(cells))]
            return _header(at, cells, below, options, names)
    widest = max(rows[:SAMPLE_LINES], key=lambda cells: sum(map(bool, cells)), default=[])
    wanted = repr(options.action) if options.action else "for the actions, such as 'action' or 'decision'"
    raise NoHeaderError(
        f"no line has a header {wanted}. The fullest has {listed(map(repr, filter(None, widest))) or 'nothing'}. "
        "Use the headers id, if and action, or name yours as 'action' and 'condition' of the source 'file'."
    )


def _candidates(cells: Sequence[str], role: str, options: PolicyOptions) -> list[int]:
    named = dict(options)[role]
    for usual in [[_plain(named)]] if named else map(str.split, _USUAL[role]):
        if found := [place for place, cell in enumerate(cells) if cell and _plain(cell) in usual]:
            return found
    return []


def _header(
    at: int, cells: Sequence[str], below: Sequence[Sequence[str]], options: PolicyOptions, names: Collection[str] | None
) -> Header:
    plain = list(map(_plain, cells))
    if {"rule", "if", "then"} <= set(plain) and {"covered", "rows", "points"} & set(plain) and not options.action:
        raise InputError("this is rulekit's report on some rules, which does not say how they decide. Read their JSON.")
    roles: dict[str, int] = {}
    for role in _USUAL:
        found, named = _candidates(cells, role, options), dict(options)[role]
        if named and not found:
            raise InputError(f"{role}: there is no header {named!r}.{did_you_mean(named, filter(None, cells))}")
        if not named and role in ("priority", "enabled"):
            is_table = "condition" not in roles
            found = [each for each in found if not (is_table and _is_an_input(cells[each], below[each], names))]
        if not named and role == "enabled":
            found = [each for each in found if any(cell.casefold() in _ON | _OFF for cell in below[each])]
        if len(found) > 1:
            raise InputError(
                f"both {cells[found[0]]!r} and {cells[found[1]]!r} could be the {role}. Name it as {role!r}."
            )
        roles |= dict.fromkeys([role], found[0]) if found else {}
    if "rule" in plain and plain.index("rule") not in roles.values():  # which people use for either
        held = [cell for cell in below[plain.index("rule")] if cell]
        if "condition" not in roles and any(re.search(r"[=<>]|\b(in|is|like)\b", cell) for cell in held):
            roles["condition"] = plain.index("rule")
        elif "id" not in roles and not any(" " in cell for cell in held):
            roles["id"] = plain.index("rule")
    rest = [place for place, cell in enumerate(cells) if cell and place not in roles.values()]
    if "condition" in roles and options.inputs:
        raise InputError(f"'inputs' is for a decision table, and this sheet has {cells[roles['condition']]!r}.")
    inputs = [] if "condition" in roles else _inputs(cells, rest, below, roles["action"], options, names)
    others: dict[int, str] = {}
    for place in (place for place in rest if place not in inputs):
        others[place] = cells[place]
        while others[place] in ("id", "action") or list(others.values()).count(others[place]) > 1:
            others[place] = f"input_{others[place]}"
    return Header(at, cells, roles, inputs, others)


def _is_an_input(header: str, cells: Sequence[str], names: Collection[str] | None) -> bool:
    return any(map(looks_like_a_test, cells)) or (names is not None and spelled_as_in(names, header) in names)


def _inputs(
    cells: Sequence[str],
    rest: Sequence[int],
    below: Sequence[Sequence[str]],
    action: int,
    options: PolicyOptions,
    names: Collection[str] | None,
) -> list[int]:
    """Any column before the action is one, unless it is headed as remarks are. So a misspelt one is not passed over.

    Any other is one if its cells show that.
    """
    if options.inputs:
        for name in options.inputs:
            if spelled_as_in(cells, name) not in cells:
                raise InputError(f"inputs: there is no header {name!r}.{did_you_mean(name, filter(None, cells))}")
        return sorted(cells.index(spelled_as_in(cells, name)) for name in options.inputs)
    if not any(_is_an_input(cells[place], below[place], names) for place in rest):
        raise NoHeaderError(
            f"it has {cells[action]!r}, but no header for the conditions, such as 'if' or 'condition'. Name it as "
            f"'condition' of the source 'file': {listed(repr(cells[place]) for place in rest)}. For a decision table, "
            "name its 'inputs'."
        )

    def is_input(place: int) -> bool:
        is_a_remark = _REMARKS.search(_plain(cells[place])) is not None
        if place < action and not is_a_remark:
            return True
        tests = [cell for cell in below[place] if cell != ANYTHING and looks_like_a_test(cell)]
        if place > action:  # where one text in quotes may be a further output
            tests = [cell for cell in tests if not re.fullmatch(r'"[^"]*"', cell)]
        may_be_a_column = not is_a_remark if names is None else spelled_as_in(names, cells[place]) in names
        return bool(tests) or (may_be_a_column and ANYTHING in below[place])

    return list(filter(is_input, rest))
