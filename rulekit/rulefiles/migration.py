"""Earlier versions of the rules file, each brought to the next. A released version is never dropped."""

from collections.abc import Callable
from typing import Any

from rulekit.errors import InputError
from rulekit.rulefiles.schema import VERSION

Document = dict[str, Any]


def to_present_version(document: Any) -> Document:
    if not isinstance(document, dict) or document.get("format") != "rulekit":
        raise InputError('this is not a rules file: it lacks "format": "rulekit".')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f'"version" must be a whole number, not {version!r}.')
    if version > VERSION:
        raise InputError(f"it has format version {version}, and this rulekit reads up to {VERSION}. Upgrade rulekit.")
    for step in range(version, VERSION):
        document = _STEPS[step](document) | {"version": step + 1}
    return dict(document)


def _from_version_1(document: Document) -> Document:
    """It knew one kind of model, and kept a column's kind but, of its spelling, only what the data options say.

    Its thresholds may lie between a decimal and that decimal's 32-bit float, so such cells stay as they are.
    """
    data, columns = document.get("data", {}), document.get("columns", {})
    is_list = document.get("ordered", "default" in document)
    result = document | ({"decides": "first"} if is_list else {"decides": None, "default": None})
    if isinstance(data, dict) and isinstance(columns, dict):  # else the schema will say what is wrong
        missing = data.get("missing", [])
        spellings = {
            "number": {"decimal": data.get("decimal"), "separator": data.get("separator"), "float32_as_stored": True},
            "date": {"date_order": data.get("date_order")},
        }
        result["reading"] = {
            name: {"missing": missing, **spellings.get(str(kind), {})} for name, kind in columns.items()
        }
    return result


_STEPS: dict[int, Callable[[Document], Document]] = {1: _from_version_1}
