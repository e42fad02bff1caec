"""What a DataField and its MiningField declare of a column, which changes how an engine tests its cells."""

import contextlib
import math
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array, Condition, InputError
from rulekit_plugins.sources.file.pmml.elements import attribute, number
from rulekit_plugins.sources.file.spelling import cell_value

_HARMLESS = {"outliers": ("asIs",), "invalidValueTreatment": ("asIs", "returnInvalid"), "missingValueReplacement": ()}


class Declaration:
    """Making one refuses a column whose cells an engine would replace or reject."""

    def __init__(self, name: str, declared: Element | None, mined: Element | None, table: rulekit.Table) -> None:
        self._table, self._column = table, table.column(name)
        self._field = Element("DataField") if declared is None else declared
        treatments = {} if mined is None else mined.attrib
        for treatment, harmless in _HARMLESS.items():
            if treatments.get(treatment) not in (None, *harmless):
                raise InputError(f"{treatment} on the field {name!r} is not supported.")
        for gap in self._listed("missing"):
            if self._holding([gap]).any():
                raise InputError(f"the model takes {gap!r} in {name!r} as missing. List it under 'missing'.")
        if treatments.get("invalidValueTreatment") != "asIs":
            self._refuse_invalid_cells()

    def condition(self, op: str, texts: list[str], or_missing: bool = False) -> Condition:
        """The test of this field against these constants."""
        name, values = self._column.name, [self._value(text) for text in texts]
        if op[0] in "<>" and self._field.get("optype") == "ordinal" and (order := self._listed("valid")):
            ranked = [self._value(text) for text in order]
            if values[0] not in ranked:
                raise InputError(f"{texts[0]!r} is not among the Values of the ordinal field {name!r}.")
            place = ranked.index(values[0])
            passing = ranked[: place + (op == "<=")] if op[0] == "<" else ranked[place + (op == ">") :]
            return Condition(name, "in", passing, or_missing)
        self._check_spelling(op, texts)
        return Condition(name, op, values if op.endswith("in") else next(iter(values), None), or_missing)

    def _value(self, text: str) -> rulekit.Value:
        column = self._column
        if column.kind == "duration" and math.isfinite(seconds := number(text)):  # as PMML holds it
            return column.decode(round(seconds * 1e6))
        return text if column.kind == "text" else cell_value(column, text)

    def _listed(self, kind: str) -> list[str]:
        values = self._field.findall("Value")
        return [attribute(value, "value") for value in values if value.get("property", "valid") == kind]

    def _holding(self, texts: list[str]) -> Array:
        """Which cells are one of these."""
        values = []
        for text in texts:
            with contextlib.suppress(InputError):  # a word, in a column of numbers
                values.append(self._value(text))
        return self._column.test(Condition(self._column.name, "in", values))

    def _refuse_invalid_cells(self) -> None:
        """An engine gives such a row no result."""
        column, intervals, listed = self._column, self._field.findall("Interval"), self._listed("valid")
        valid = self._holding(listed) if listed or intervals else np.ones(len(column.data), bool)
        for interval in intervals if column.kind == "number" else ():
            closure = attribute(interval, "closure")
            low, high = number(interval.get("leftMargin", "-inf")), number(interval.get("rightMargin", "inf"))
            above = column.data >= low if closure.startswith("closed") else column.data > low
            valid |= above & (column.data <= high if closure.endswith("Closed") else column.data < high)
        invalid = (~valid | self._holding(self._listed("invalid"))) & ~column.missing
        if invalid.any():
            raise InputError(
                f"the {'Interval' if intervals else 'Values'} of the field {column.name!r} make its cell "
                f"{column.decode(column.data[invalid.argmax()])!r} invalid, so an engine gives that row no result. "
                'To test such cells as they are, put invalidValueTreatment="asIs" on its MiningField.'
            )

    def _check_spelling(self, op: str, texts: list[str]) -> None:
        """As text, 1.1 and 1.10 differ and 10 is below 9. As numbers, they do not and it is not."""
        column, data_type = self._column, self._field.get("dataType")
        if data_type == "string" and column.kind == "number" and texts:
            if op[0] in "<>":
                raise InputError(
                    f"the string field {column.name!r} is compared by the alphabet, which rules cannot do."
                )
            cells = self._table.frame[column.name][self._holding(texts)]
            is_respelled = any(isinstance(cell, str) and cell.strip() not in texts for cell in cells.unique())
            are_whole = all(text.removeprefix("-").isdecimal() for text in texts)
            if is_respelled or not (are_whole or column.nominal):
                raise InputError(
                    f"the field {column.name!r} has dataType string, and the table reads it as numbers, which would "
                    "take 1.1 and 1.10 for one code. List it under 'nominal'."
                )
        if data_type in ("double", "float", "integer") and column.kind == "text" and not column.order:
            numbers = pd.to_numeric(pd.Series(column.texts, dtype=object), errors="coerce")
            equal = {column.texts[at] for at in np.flatnonzero(numbers.isin([number(text) for text in texts]))}
            if others := equal - set(texts):
                raise InputError(
                    f"the field {column.name!r} has dataType {data_type}, and the table reads cells such as "
                    f"{min(others)!r} as text. Take it out of 'nominal', or correct the cells that are not numbers."
                )
