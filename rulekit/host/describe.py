"""Components in words, from their docstrings, traits and options."""

import json

from rulekit.host.component import Component

_TRAITS = {
    "needs_target": "needs a target",
    "honours_weights": "honours row weights",
    "honours_monotone": "honours monotone",
    "takes_numbers": "takes a numeric target",
    "gives_list": "gives a rule list",
    "gives_model": "gives a model",
    "restates_then": "goes by IF alone",
    "rewrites": "may generalise rules",
    "needs_list": "needs a rule list",
}


def traits(component: type[Component]) -> list[str]:
    found = [words for trait, words in _TRAITS.items() if getattr(component, trait, False)]
    suffixes = getattr(component, "suffixes", ())
    return [*found, f"writes {', '.join(suffixes)}"] if suffixes else found


def options(component: type[Component]) -> list[tuple[str, str, str]]:
    """Each option's name, default and description."""
    rows = []
    for name, field in component.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "required" if field.is_required() else "none" if default is None else json.dumps(default, default=str)
        remark = " Python only." if component.is_python_only(name) else ""
        rows.append((name, shown, (field.description or "") + remark))
    return rows
