"""The seven hooks, and what each accepts. They only announce, so results never depend on installation order."""

import inspect
import pkgutil
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import pluggy

API_VERSION = 3

hookspec = pluggy.HookspecMarker("rulekit")
hookimpl = pluggy.HookimplMarker("rulekit")


@hookspec
def rulekit_sources() -> Iterable[type]:
    """Yield the plugin's subclasses of `Source`."""
    return ()


@hookspec
def rulekit_selectors() -> Iterable[type]:
    """Yield the plugin's subclasses of `Selector`."""
    return ()


@hookspec
def rulekit_reporters() -> Iterable[type]:
    """Yield the plugin's subclasses of `Reporter`."""
    return ()


@hookspec
def rulekit_models() -> Iterable[type]:
    """Yield the plugin's subclasses of `Model`."""
    return ()


@hookspec
def rulekit_measures() -> Iterable[object]:
    """Yield the plugin's instances of `Measure`."""
    return ()


@hookspec
def rulekit_readers() -> Iterable[type]:
    """Yield the plugin's subclasses of `Reader`."""
    return ()


@hookspec
def rulekit_commands() -> Iterable[object]:
    """Yield the plugin's click commands."""
    return ()


class Kind(NamedTuple):
    """What one hook announces. Classes and modules are given by name, since they belong to higher layers."""

    base: str
    is_class: bool = True
    """Whether the hook yields subclasses of `base`, and not instances."""
    built_in: str | None = None
    """The host's own module that implements the hook. It needs no entry point, and cannot be disabled."""
    reserved: str | None = None
    """A list of further names or suffixes that the host keeps for itself."""

    def reserves(self, claim: str) -> bool:
        return self.reserved is not None and claim in pkgutil.resolve_name(self.reserved)

    def accepts(self, component: object) -> bool:
        base = pkgutil.resolve_name(self.base.replace(".", ":"))
        if self.is_class:
            return inspect.isclass(component) and issubclass(component, base)
        return isinstance(component, base)


KINDS = {
    "source": Kind("rulekit.Source"),
    "selector": Kind("rulekit.Selector"),
    "reporter": Kind("rulekit.Reporter"),
    "model": Kind("rulekit.Model", built_in="rulekit.model.kinds"),
    "measure": Kind(
        "rulekit.Measure", is_class=False, built_in="rulekit.table.measures", reserved="rulekit.defaults:RULE_COLUMNS"
    ),
    "reader": Kind(
        "rulekit.Reader", built_in="rulekit.reading.files", reserved="rulekit.reading.files:RESERVED_SUFFIXES"
    ),
    "command": Kind("click.Command", is_class=False, built_in="rulekit.cli.commands"),
}
STEP_KINDS = ("source", "selector", "reporter")
"""The kinds that are steps of a chain."""
HOOKS = {f"rulekit_{kind}s": kind for kind in KINDS}


def kind_of(component: object) -> str | None:
    """The kind whose hook would accept it."""
    return next((kind for kind, about in KINDS.items() if about.accepts(component)), None)


def problem_with(component: Any, kind: str) -> str | None:
    """Why the hook of that kind cannot accept it."""
    about = KINDS[kind]
    if not about.accepts(component):
        relation = "a subclass" if about.is_class else "an instance"
        return f"rulekit_{kind}s gave {component!r}, which is not {relation} of {about.base}."
    name = getattr(component, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        if about.is_class:
            return f'{component.__name__} needs a lower-case name, such as: name: ClassVar[str] = "my-{kind}".'
        return f'the {kind} {name!r} needs a lower-case name with no spaces, such as "my-{kind}".'
    needed = getattr(component, "api_version", API_VERSION)
    if not isinstance(needed, int) or needed > API_VERSION:
        return f"{name!r} needs api_version {needed}, and this rulekit has {API_VERSION}. Upgrade rulekit."
    if inspect.isabstract(component):
        return f"{name!r} does not define {', '.join(sorted(component.__abstractmethods__))}."
    if kind == "reporter" and not component.writes():
        return f"{name!r} does not define report or draw."
    suffixes = getattr(component, "suffixes", ())
    if not isinstance(suffixes, tuple | list) or not all(map(_is_suffix, suffixes)):
        return f'the suffixes of {name!r} must be a tuple such as (".md",).'
    return None


def _is_suffix(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(r"\.\S+", text) is not None
