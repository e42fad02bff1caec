"""Writing rules as a policy: into the file that they came from, or else into an empty one."""

import functools
import io
from collections.abc import Callable, Sequence

import pandas as pd

from rulekit.errors import InputError
from rulekit.model.exporting import portable
from rulekit.model.models import Model
from rulekit.model.pairing import partners
from rulekit.model.policies import written_lines
from rulekit.model.sets import RuleSet
from rulekit.rulefiles.policies.drafts import Changes, Draft, Entry, PolicyOptions, Step
from rulekit.rulefiles.policies.forms import CSV, SQL, WORKBOOK, opened
from rulekit.rulefiles.spreadsheet import spreadsheet_csv
from rulekit.rules.array import unmoved
from rulekit.rules.condition import Condition, canonical
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Way, refitted
from rulekit.table.table import Table
from rulekit.values import value_text


def written_back(rules: RuleSet, table: Table, content: bytes, form: str, options: PolicyOptions) -> bytes:
    """The file with whatever it takes to hold these rules. A plain set leaves its default as it is."""
    file, fit = opened(content, form, options, table.names), _fitting(table)
    file.draft.check(None)
    changes = Changes(_steps(file.draft, _entries(rules), fit, keeps_default=not isinstance(rules, Model)), fit)
    if [(step.old, step.new, step.is_in_place) for step in changes.steps] == [(e, e, True) for e in file.draft.entries]:
        return content
    result = file.rewritten(changes)
    _check(opened(result, form, options, table.names).draft, changes)
    return result


def _entries(rules: RuleSet) -> list[Entry]:
    """A threshold on ordered text becomes a list of values, since a file would order it by the alphabet."""
    readings = rules.tested

    def listed(condition: Condition) -> Condition:
        name = condition.column
        if isinstance(name, Derived):
            return Condition(refitted(name, listed), condition.op, condition.value, condition.or_missing)
        return portable(condition, readings[name]) if readings[name].order else condition

    return [
        Entry(None if conditions is None else canonical(map(listed, conditions)), action, attributes)
        for conditions, action, attributes in written_lines(rules)
    ]


def _fitting(table: Table) -> Callable[[Way], Way]:
    """Spells conditions as the table does, as those of a run are."""

    @functools.cache
    def fitted(condition: Condition) -> Condition:
        try:
            return table.fitted(condition)
        except InputError:  # its rule no longer suits the rows, and so has changed or gone
            return condition

    return lambda way: canonical(map(fitted, way))


def _steps(draft: Draft, wanted: Sequence[Entry], fit: Callable[[Way], Way], keeps_default: bool) -> list[Step]:
    olds, news = draft.rules, [entry for entry in wanted if entry.conditions is not None]
    held = {each for entry in news for each in entry.conditions or ()}
    fitted = [
        old if held.issuperset(old.conditions or ()) else old._replace(conditions=fit(old.conditions or ()))
        for old in olds
    ]
    partner_of = partners(*(Draft([_by_text(each) for each in some]).policy() for some in (fitted, news)))
    in_place = unmoved([partner_of[place] for place in sorted(partner_of)])
    steps = []
    for place, new in enumerate(news):
        at = partner_of.get(place)
        if at is not None and new.conditions == fitted[at].conditions:
            new = new._replace(conditions=olds[at].conditions)
        steps.append(_step(None if at is None else olds[at], new, at in in_place))
    old_default = next((entry for entry in draft.entries if entry.conditions is None), None)
    new_default = old_default if keeps_default else next((entry for entry in wanted if entry.conditions is None), None)
    if new_default is not None and (new_default.action is not None or (old_default and old_default.action is None)):
        steps.append(_step(old_default, new_default, old_default is not None))
    return steps


def _by_text(entry: Entry) -> Entry:
    return entry._replace(action=None if entry.action is None else value_text(entry.action).casefold())


def _step(old: Entry | None, new: Entry, is_in_place: bool) -> Step:
    """What the new rule does not say stays as it was. Nor is an action changed for being spelled as a class is."""
    if old is None:
        return Step(None, new, False)
    action = old.action if _by_text(old).action == _by_text(new).action else new.action
    attributes = {name: new.attributes.get(name, value) for name, value in old.attributes.items()}
    attributes |= {name: value for name, value in new.attributes.items() if name not in old.attributes}
    return Step(old, old._replace(conditions=new.conditions, action=action, attributes=attributes), is_in_place)


def _check(again: Draft, changes: Changes) -> None:
    """A policy runs a business, so a file that would not read back as these rules is never written."""
    try:
        again.check(None)
    except InputError as error:
        raise InputError(f"these rules cannot be written in this form: as a file, {error}") from None

    def meaning(entry: Entry) -> object:
        return _written_out(changes.fit(entry.conditions or ())), _by_text(entry).action

    for place, step in enumerate(changes.steps):
        found = again.entries[place] if len(again.entries) == len(changes.steps) else None
        is_same = found is not None and (found[:2] == step.new[:2] or meaning(found) == meaning(step.new))
        if not is_same:
            name = step.new.attributes.get("id", place + 1)
            raise InputError(f"the rule {name} would not read back as it is from this form. Write a sheet, or JSON.")


def _written_out(way: Way) -> Way:
    from rulekit.rules.sql import format_sql, parse_sql  # which loads sqlglot

    return parse_sql(format_sql(way))


def written_afresh(rules: RuleSet, table: Table, form: str) -> bytes:
    """As a sheet with the headers id, if and action, or as a CASE."""
    entries = _entries(rules)
    others = dict.fromkeys(name for entry in entries for name in entry.attributes if name != "id")
    header = [*(["id"] if any("id" in entry.attributes for entry in entries) else []), "if", "action", *others]
    options = PolicyOptions() if form == SQL else PolicyOptions(condition="if", action="action")
    file = opened(_empty(form, header), form, options, table.names)
    steps = [Step(None, each, False) for each in entries if each.conditions is not None or each.action is not None]
    result = file.rewritten(changes := Changes(steps, _fitting(table)))
    _check(opened(result, form, options, table.names).draft, changes)
    return result


def _empty(form: str, header: Sequence[str]) -> bytes:
    if form == SQL:
        return b"CASE\n    WHEN 1 = 0 THEN NULL\nEND\n"
    if form == CSV:
        return "".join(spreadsheet_csv([pd.DataFrame(columns=list(header))])).encode()
    assert form == WORKBOOK
    import openpyxl
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Policy", "A2"
    for number, name in enumerate(header, 1):
        cell = sheet.cell(1, number, name)
        cell.data_type, cell.font = "s", Font(bold=True)
        sheet.column_dimensions[get_column_letter(number)].width = 90 if name == "if" else 20
    book.save(content := io.BytesIO())
    return content.getvalue()
