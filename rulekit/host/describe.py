"""Components in words, from their docstrings, traits and options."""

import inspect
import json
from importlib import metadata

from rulekit.defaults import DISTRIBUTION
from rulekit.discovery.hooks import STEP_KINDS
from rulekit.discovery.registry import Entry

_TRAITS = {
    "needs_target": "needs a target",
    "honours_weights": "honours row weights",
    "honours_monotone": "honours monotone",
    "takes_numbers": "takes a numeric target",
    "gives_list": "gives a rule list",
    "gives_model": "gives a model",
    "keeps_model": "keeps the model that it is given",
    "restates_then": "goes by IF alone",
    "rewrites": "may generalise rules",
    "needs_list": "needs a rule list",
    "needs_number": "needs a numeric target",
    "lower_is_better": "lower is better",
    "has_types": "keeps the file's own types",
    "unpacks": "reads compressed files",
}


def own_origin() -> str:
    return f"{DISTRIBUTION} {metadata.version(DISTRIBUTION)}"


def description(entry: Entry) -> str:
    """A measure's meaning, a command's help, or a class's own docstring."""
    if entry.kind == "measure":
        return str(entry.component.meaning)
    text = entry.component.help if entry.kind == "command" else entry.component.__doc__
    return inspect.cleandoc(text or "").partition("\f")[0]  # click hides what follows that mark


def summary(entry: Entry) -> str:
    return description(entry).partition("\n")[0]


def traits(entry: Entry) -> list[str]:
    found = [words for trait, words in _TRAITS.items() if getattr(entry.component, trait, False)]
    if entry.suffixes:
        found.append(f"{'reads' if entry.kind == 'reader' else 'writes'} {', '.join(entry.suffixes)}")
    if entry.kind == "reader" and entry.component.takes_options:
        found.append(f"takes the data options {', '.join(entry.component.takes_options)}")
    return found


def options(entry: Entry) -> list[tuple[str, str, str]]:
    """The name, default and description of each option of a step."""
    rows = []
    for name, field in entry.component.model_fields.items() if entry.kind in STEP_KINDS else ():
        default = field.get_default(call_default_factory=True)
        shown = "required" if field.is_required() else "none" if default is None else json.dumps(default, default=str)
        remark = " Python only." if entry.component.is_python_only(name) else ""
        rows.append((name, shown, (field.description or "") + remark))
    return rows
