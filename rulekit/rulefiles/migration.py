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


def _from_version_2(document: Document) -> Document:
    """It did not name the kind of model, which shows in how it decides and in the fields that it has."""
    decides, entries = document.get("decides"), document.get("rules")
    if decides not in ("first", "any", "sum", None):
        raise InputError(f'"decides" should be first, any, sum or null, not {decides!r}.')
    if decides in ("sum", None) and document.get("default") is not None:
        raise InputError('a list needs both "decides": "first" and a "default".')
    if decides != "sum" and document.get("base") is not None:
        raise InputError('a scorecard needs both "decides": "sum" and a "base".')
    has_rates = document.get("default_rates") is not None
    has_rates |= isinstance(entries, list) and any(isinstance(each, dict) and "rates" in each for each in entries)
    of_a_list = "mean-list" if document.get("numeric") else "risk-list" if has_rates else "rule-list"
    return document | {"kind": {"first": of_a_list, "any": "alert-set", "sum": "score-card"}.get(str(decides))}


_STEPS: dict[int, Callable[[Document], Document]] = {1: _from_version_1, 2: _from_version_2}
