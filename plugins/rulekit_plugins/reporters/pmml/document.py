"""What every form of PMML model shares: the header, and the fields that go in, are worked out and come out."""

import contextlib
import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import rulekit
from rulekit import helpers
from rulekit.helpers import MISSING_WORDS, Column, ColumnReading, export_notes, stored_conditions, written_cells
from rulekit_plugins.reporters.pmml.elements import extension, label_type, text_of

_DAY = 86_400e6
_DATA_TYPES = {
    **dict.fromkeys(["text", "month", "quarter"], "string"),
    **dict.fromkeys(["number", "duration"], "double"),
    **{kind: kind for kind in ("boolean", "date", "time")},
}


class PmmlDocument:
    """`types` has the PMML type of each tested column, and of each derived field."""

    def __init__(self, run: rulekit.Run) -> None:
        self.table, self.target, self.columns = run.table, str(run.table.target), run.rules.tested
        self.types = {name: _data_type(run.table.column(name)) for name in self.columns}
        self.root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        self._header = SubElement(self.root, "Header")
        SubElement(self._header, "Application", name="rulekit")
        for note in filter(None, [run.proof, *run.notes, *export_notes(run.rules)]):
            self.annotate(note)
        for name in (name for name, data_type in self.types.items() if data_type == "date"):
            self.annotate(f"{name!r} must be a date with no time of day.")
        self._dictionary = SubElement(self.root, "DataDictionary")
        self._names = {*self.columns, self.target}
        self._transformations = Element("TransformationDictionary")
        self._derived: dict[bytes, str] = {}
        if any(map(self._needs_times, stored_conditions(run.rules.conditions_used()))):
            self._bar_pypmml()

    def annotate(self, note: str) -> None:
        SubElement(self._header, "Annotation").text = note

    def free_name(self, wanted: str) -> str:
        """A name for a new field. Inputs and outputs may not share one."""
        name = wanted
        while name in self._names:
            name += "_"
        self._names.add(name)
        if name != wanted:
            self.annotate(f"{wanted!r} is taken, so the model's own is {name!r}.")
        return name

    def model(self, tag: str, target: str, classes: Sequence[rulekit.Value] | None, /, **extensions: str) -> Element:
        """Start the model, with its fields. Without `classes` it predicts a number."""
        model = SubElement(self.root, tag, functionName="regression" if classes is None else "classification")
        model.extend([extension(name, value) for name, value in extensions.items()])
        schema = SubElement(model, "MiningSchema")
        for name, column in self.columns.items():
            self._declare(name, column)
            SubElement(schema, "MiningField", name=name, invalidValueTreatment="asIs")
        if classes is None:
            SubElement(self._dictionary, "DataField", name=target, optype="continuous", dataType="double")
        else:
            field = SubElement(
                self._dictionary, "DataField", name=target, optype="categorical", dataType=label_type(classes)
            )
            field.extend([Element("Value", value=text_of(label)) for label in classes])
        SubElement(schema, "MiningField", name=target, usageType="target")
        return model

    def output(self, name: str, data_type: str, feature: str | Element, **attributes: str) -> Element:
        """An OutputField that gives a standard feature of the result, or the value of an expression."""
        optype = "continuous" if data_type == "double" else "categorical"
        field = Element("OutputField", {"name": self.free_name(name), "optype": optype, "dataType": data_type})
        field.attrib |= {"feature": feature if isinstance(feature, str) else "transformedValue", **attributes}
        if not isinstance(feature, str):
            field.append(feature)
        return field

    def derived(self, expression: Element, data_type: str) -> str:
        """The name of a DerivedField that has the value of an expression."""
        written = tostring(expression)
        if written not in self._derived:
            if not self._derived:
                self.root.insert(list(self.root).index(self._dictionary) + 1, self._transformations)
            name = self._derived[written] = self.free_name(f"formula_{len(self._derived) + 1}")
            optype = "continuous" if data_type == "double" else "categorical"
            definition = SubElement(self._transformations, "DerivedField", name=name, optype=optype, dataType=data_type)
            definition.append(expression)
            self.types[name] = data_type
        return self._derived[written]

    def portable(self, condition: rulekit.Condition) -> rulekit.Condition:
        """The same test, with constants of the field's own type."""
        name = condition.column
        if name not in self.columns:
            return condition
        if self.types[name] == "date":
            return _on_whole_days(condition, self.table.column(name))
        return helpers.portable(condition, self.columns[name])

    def _needs_times(self, condition: rulekit.Condition) -> bool:
        kind = self.columns[condition.column].kind
        return kind in ("date", "time") or (kind in ("month", "quarter") and condition.op[0] in "<>")

    def _bar_pypmml(self) -> None:
        """It would compare times as NaN, and say nothing. It stops at this unused field, and shows why."""
        name = self.free_name("needs_times")
        field = SubElement(self._dictionary, "DataField", name=name, optype="categorical", dataType="boolean")
        SubElement(field, "Value", value="pypmml cannot compare dates, times, months or quarters", property="missing")

    def _declare(self, name: str, column: ColumnReading) -> None:
        data_type = self.types[name]
        is_categorical = column.kind in ("text", "boolean")
        optype = "categorical" if is_categorical else "ordinal" if data_type == "string" else "continuous"
        field = SubElement(self._dictionary, "DataField", name=name, optype=optype, dataType=data_type)
        if column.kind == "boolean" and not self._had_written_gaps(name):
            return  # pypmml cannot load a boolean field that lists any
        for gap in _gaps(self.table.column(name), column, data_type):
            SubElement(field, "Value", value=gap, property="missing")

    def _had_written_gaps(self, name: str) -> bool:
        return self.table.baskets is None and any(map(math.isnan, written_cells(self.table, name).values()))


def _data_type(column: Column) -> str:
    return "dateTime" if column.kind == "date" and (column.distinct % _DAY).any() else _DATA_TYPES[column.kind]


def _gaps(column: Column, reading: ColumnReading, data_type: str) -> list[str]:
    """The spellings of a missing cell. An engine knows no letter case, so each word has its usual ones."""
    gaps = ["", *reading.missing]
    if column.kind == "text":
        return gaps
    if column.kind == "number":
        gaps += map(repr, reading.missing_numbers)
    for gap in reading.missing if column.kind not in ("number", "boolean") else ():
        with contextlib.suppress(rulekit.InputError):  # a word, or the gap of another column
            is_gap = rulekit.Condition(column.name, "==", column.decode(column.encode(gap)))
            gaps.append(text_of(helpers.portable(is_gap, reading).value, data_type))
    for word in sorted(MISSING_WORDS):
        gaps += [word.upper()] if word.startswith("#") else [word, word.upper(), word.title()]
    return list(dict.fromkeys([*gaps, "NaN"]))


def _on_whole_days(condition: rulekit.Condition, column: Column) -> rulekit.Condition:
    """An engine cannot compare a date with a time, so `< 2024-01-03T12:00` becomes `<= 2024-01-03`."""
    op, days = condition.op, [value for value in condition.values if not column.encode(value) % _DAY]
    if len(days) == len(condition.values):
        return condition
    if op[0] in "<>":
        day = column.decode(column.encode(condition.value) // _DAY * _DAY)
        return rulekit.Condition(column.name, "<=" if op[0] == "<" else ">", day, condition.or_missing)
    return rulekit.Condition(column.name, "in" if op in ("==", "in") else "not in", days, condition.or_missing)
