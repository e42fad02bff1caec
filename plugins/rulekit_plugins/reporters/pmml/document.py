"""What every form of model shares: the header, the fields that go in and come out, and their names."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement

import rulekit

_DAY = 86_400e6
_DATA_TYPES = {
    **dict.fromkeys(["text", "month", "quarter"], "string"),
    **dict.fromkeys(["number", "duration"], "double"),
    **{kind: kind for kind in ("boolean", "date", "time")},
}


class Document:
    """`types` has the PMML type of each tested column."""

    def __init__(self, run: rulekit.Run) -> None:
        self.table, self.target, self.columns = run.table, str(run.table.target), run.rules.tested
        self.types = {name: _data_type(run.table.column(name)) for name in self.columns}
        self.root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        self._header = SubElement(self.root, "Header")
        SubElement(self._header, "Application", name="rulekit")
        for note in filter(None, [run.proof, *run.notes, *rulekit.export_notes(run.rules)]):
            SubElement(self._header, "Annotation").text = note
        self._dictionary = SubElement(self.root, "DataDictionary")
        self._names = {*self.columns, self.target}

    def free_name(self, wanted: str) -> str:
        """A name for a new field. Inputs and outputs may not share one."""
        name = wanted
        while name in self._names:
            name += "_"
        self._names.add(name)
        if name != wanted:
            SubElement(self._header, "Annotation").text = f"{wanted!r} is taken, so the model's own is {name!r}."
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

    def _declare(self, name: str, column: rulekit.ColumnReading) -> None:
        data_type = self.types[name]
        is_categorical = column.kind in ("text", "boolean")
        optype = "categorical" if is_categorical else "ordinal" if data_type == "string" else "continuous"
        field = SubElement(self._dictionary, "DataField", name=name, optype=optype, dataType=data_type)
        gaps = {"string": ["", *column.missing], "double": list(map(repr, column.missing_numbers))}
        for gap in gaps.get(data_type, ()):
            SubElement(field, "Value", value=gap, property="missing")


def extension(name: str, value: str) -> Element:
    """A fact that no engine needs, by which the source `file` gets back the very same model."""
    return Element("Extension", extender="rulekit", name=name, value=value)


def label_type(classes: Iterable[rulekit.Value]) -> str:
    kinds = {type(label) for label in classes}
    if kinds in ({bool}, {int}):
        return "boolean" if bool in kinds else "integer"
    return "double" if kinds and kinds <= {int, float} else "string"


def text_of(value: rulekit.Value, data_type: str = "") -> str:
    if data_type == "dateTime" and "T" not in str(value):
        return f"{value}T00:00:00"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _data_type(column: rulekit.Column) -> str:
    return "dateTime" if column.kind == "date" and (column.distinct % _DAY).any() else _DATA_TYPES[column.kind]
