"""What a model adds to a rules file is its record: fields of the file, and under `rules`, fields of each rule."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
import pydantic
from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr

from rulekit.deciding import AnyRule, Combiner, FirstRule, Lookup, Readout, Sum
from rulekit.errors import InputError, did_you_mean, listed
from rulekit.values import Array

Record: TypeAlias = dict[str, Any]
Checked = TypeVar("Checked", bound=pydantic.BaseModel)

SavedValue = StrictBool | StrictInt | StrictFloat | StrictStr
SavedNumber = Annotated[StrictFloat, Field(allow_inf_nan=False)]
SavedCounts = list[Annotated[StrictFloat, Field(ge=0, lt=1e300)]]

_TYPE_NAMES = ("bool", "int", "float", "str")  # which pydantic adds to the place of an error in a union
_BY_LINE = {"values": ("value", "default"), "probabilities": ("probabilities", "default_probabilities")}


class Counted(pydantic.BaseModel):
    """The fields that lists and alerts share."""

    target: StrictStr
    default: SavedValue = Field(description="The outcome of a row that no rule covers.")
    default_captured: SavedCounts | None = Field(None, description="The training rows left to the default, by class.")
    row_weight: float = Field(1, gt=0, allow_inf_nan=False, description="How much of captured is one row's evidence.")


class CountedRule(pydantic.BaseModel):
    """A rule of a list."""

    captured: SavedCounts | None = Field(None, description="The training rows that it decided, by class.")


def validated(kind: type[Checked], fields: Any, known: Iterable[str] = ()) -> Checked:
    """The first fault is told in a sentence. `known` are names to suggest for a field that is misspelled."""
    try:
        return kind.model_validate(fields)
    except pydantic.ValidationError as error:
        detail = error.errors()[0]
    location, rule = list(detail["loc"]), ""
    if location[:1] == ["rules"] and location[1:]:
        location, rule = location[2:], f"rule {int(location[1]) + 1}: "
    place = [part for part in location if isinstance(part, str) and part not in _TYPE_NAMES]
    where = " in ".join(f'"{part}"' for part in reversed(place))
    if detail["type"] == "missing" or (detail["input"] is None and place):
        raise InputError(f"{rule}{where} is required.")
    if detail["type"] == "extra_forbidden":
        raise InputError(f"{rule}there is no field {where}.{did_you_mean(place[-1], [*kind.model_fields, *known])}")
    problem = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    raise InputError(rule + f"{where} {problem}.".lstrip())


def by_rule(rules: int, **columns: Sequence[Any]) -> list[Record]:
    """The `rules` of a record. Each column has a value for each rule, and any more are left out."""
    return [{name: column[position] for name, column in columns.items()} for position in range(rules)]


def list_counts(record: Record, classes: int) -> Array | None:
    """The training rows of each rule of a list and then of its default, if the record has them."""
    rules = enumerate(record["rules"], 1)
    counts = {f'rule {number}: "captured"': entry.get("captured") for number, entry in rules}
    return checked_counts(counts | {'"default_captured"': record.get("default_captured")}, classes)


def checked_counts(counts: Mapping[str, Any], classes: int) -> Array | None:
    """`counts` are by their place in the file, and as it has them, so that whole ones stay whole."""
    if all(line is None for line in counts.values()):
        return None
    for where, line in counts.items():
        if line is None or len(line) != classes:
            raise InputError(f"{where} needs a count for each of the {classes} classes.")
    return np.array(list(counts.values()))


def record_of_parts(combine: Combiner, readout: Readout, rules: int) -> Record:
    """The record of a kind that is nothing but its combiner and readout."""
    record: Record = {"readout": readout.name}
    fields: Sequence[dataclasses.Field[Any]] = dataclasses.fields(readout) if dataclasses.is_dataclass(readout) else ()
    for field in fields:
        if (value := vars(readout)[field.name]) != field.default:
            record[field.name] = value
    columns = {}
    if combine.points is not None:
        record["base"], columns["points"] = combine.default_level(rules)[0].tolist(), combine.points.tolist()
    elif combine.ordered and isinstance(readout, Lookup):
        for name, (of_rule, of_default) in _BY_LINE.items():
            if name in record:
                *columns[of_rule], record[of_default] = record.pop(name)
    return record | {"rules": by_rule(rules, **columns)}


def parts_of_record(record: Record, readouts: Sequence[type[Readout]]) -> tuple[Combiner, Readout]:
    kinds = {each.name: each for each in readouts}
    if not isinstance(record.get("readout"), str) or record["readout"] not in kinds:
        raise InputError(f'"readout" must be one of {listed(kinds)}, not {record.get("readout")!r}.')
    kind: Any = kinds[record["readout"]]
    try:
        combine, fields = _combiner_of(record), dict(record)
        if combine.ordered and issubclass(kind, Lookup):
            for name, (of_rule, of_default) in _BY_LINE.items():
                if of_default in record or any(of_rule in entry for entry in record["rules"]):
                    fields[name] = [*_each(record, of_rule), record[of_default]]
        names = [field.name for field in dataclasses.fields(kind)]
        return combine, kind(**{name: _with_tuples(fields[name]) for name in names if name in fields})
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f'"{error.args[0]}" is required.') from None
    except (TypeError, ValueError) as error:
        raise InputError(f"its combiner or readout cannot be made from these fields: {error}.") from None


def is_same_readout(first: Readout, second: Readout) -> bool:
    """JSON does not tell a list from a tuple, so nor does this."""
    return first == second or (type(first) is type(second) and _with_tuples(vars(first)) == _with_tuples(vars(second)))


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_tuples(each) for name, each in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list | tuple) else value


def _combiner_of(record: Record) -> Combiner:
    if record["decides"] == Sum.name:
        base = np.array(record["base"])
        return Sum(_each(record, "points") or np.zeros((0, *base.shape), base.dtype), base)
    for kind in (FirstRule, AnyRule):
        if record["decides"] == kind.name:
            return kind()
    raise InputError(f'"decides" must be first, any or sum, not {record["decides"]!r}.')


def _each(record: Record, name: str) -> list[Any]:
    for number, entry in enumerate(record["rules"], 1):
        if entry.get(name) is None:
            raise InputError(f'rule {number}: "{name}" is required.')
    return [entry[name] for entry in record["rules"]]
