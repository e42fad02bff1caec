"""Finding components, and surviving the plugins that are broken."""

import inspect
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from rulekit.errors import InputError, did_you_mean
from rulekit.host import hooks
from rulekit.host.component import API_VERSION, Component
from rulekit.host.kinds import Reporter, Selector, Source

KINDS: dict[str, type[Component]] = {"source": Source, "selector": Selector, "reporter": Reporter}
LOCAL = "local"


@dataclass(frozen=True)
class Entry:
    """A component class and the distribution that provides it."""

    component: type[Any]
    provider: str = LOCAL
    version: str | None = None

    @property
    def full_name(self) -> str:
        return f"{self.provider}/{self.component.name}"


@dataclass(frozen=True)
class Failure:
    """Why a plugin, or one of its components, is not available."""

    provider: str
    plugin: str
    reason: str
    traceback: str = ""

    def __str__(self) -> str:
        return f"The plugin {self.plugin!r} of {self.provider} is not loaded: {self.reason}"


class Registry:
    """The components that chains can name. `disabled` holds distributions, or `distribution/name`."""

    def __init__(self, disabled: Iterable[str] = ()) -> None:
        self.entries: list[Entry] = []
        self.failures: list[Failure] = []
        self.skipped: set[str] = set()
        """Those of `disabled` that matched something."""
        self.disabled = {_normal(name) for name in disabled if name.strip()}

    @classmethod
    def discover(cls, disabled: Iterable[str] = ()) -> "Registry":
        """Load every installed plugin, but for those in `disabled` or in `RULEKIT_DISABLE`."""
        registry = cls([*disabled, *os.environ.get("RULEKIT_DISABLE", "").split(",")])
        found = [
            (_normal(point.dist.name), point.dist.version, point)
            for point in metadata.entry_points(group="rulekit")
            if point.dist
        ]
        for provider, version, point in sorted(found, key=lambda each: (each[0], each[2].name)):
            if registry._is_disabled(provider, point.name):
                continue
            try:
                registry._add(point.load(), point.name, provider, version)
            except (Exception, SystemExit) as error:
                reason = f"{type(error).__name__}: {error}"
                registry.failures.append(Failure(provider, point.name, reason, traceback.format_exc()))
        return registry

    def register(self, plugin: object, provider: str = LOCAL) -> None:
        """Add a module or object with hooks, or one component class.

        It replaces what the same provider registered under the same name, so a notebook cell can run again.
        """
        fresh, provider = Registry(self.disabled), _normal(provider)
        if inspect.isclass(plugin) and issubclass(plugin, Component):
            fresh._announce(plugin, getattr(plugin, "kind", "selector"), plugin.__name__, provider, None)
        else:
            fresh._add(plugin, getattr(plugin, "__name__", type(plugin).__name__), provider, None)
        if fresh.failures:
            raise InputError(str(fresh.failures[0]))
        replaced = {(entry.component.kind, entry.full_name) for entry in fresh.entries}
        self.entries = [e for e in self.entries if (e.component.kind, e.full_name) not in replaced] + fresh.entries

    def matching(self, name: str, kind: str | None = None) -> list[Entry]:
        """Every entry of that bare or full name. It is an error if there is none."""
        among = [entry for entry in self.entries if kind in (None, entry.component.kind)]
        found = [entry for entry in among if name == entry.component.name or _normal(name) == entry.full_name]
        if found:
            return found
        elsewhere = [entry.component.kind for entry in self.entries if entry.component.name == name]
        if elsewhere:
            raise InputError(f"{name!r} is a {elsewhere[0]}, not a {kind}.")
        names = [entry.full_name if "/" in name else entry.component.name for entry in among]
        disabled = f" Disabled: {', '.join(sorted(self.skipped))}." if self.skipped else ""
        failures = "".join(f" {failure}" for failure in self.failures)
        raise InputError(f"There is no {kind or 'component'} {name!r}.{did_you_mean(name, names)}{disabled}{failures}")

    def find(self, name: str, kind: str | None = None) -> Entry:
        found = self.matching(name, kind)
        if len(found) > 1:
            names = " and ".join(entry.full_name for entry in found)
            raise InputError(f"The name {name!r} is shared by {names}. Use one of those full names.")
        return found[0]

    def entry_of(self, component: Component) -> Entry:
        return next((entry for entry in self.entries if entry.component is type(component)), Entry(type(component)))

    def reporter_for(self, path: Path, drawing: bool = False) -> Entry:
        """The one reporter that claims the path's suffix. With `drawing`, among those that can draw a document."""
        reporters = [entry for entry in self.entries if entry.component.kind == "reporter"]
        able = [entry for entry in reporters if entry.component.draws() or not drawing]
        claims = [(suffix, entry) for entry in able for suffix in entry.component.suffixes]
        found = [entry for suffix, entry in claims if path.name.lower().endswith(suffix)]
        if not found:
            known = ", ".join(sorted({suffix for suffix, _ in claims}))
            raise InputError(f"No reporter writes {path.name!r}. Use one of {known}, or name one with --report.")
        if len(found) > 1:
            names = " and ".join(entry.full_name for entry in found)
            raise InputError(f'{names} both write {path.suffix} files. Choose with --report "NAME path={path}".')
        return found[0]

    def _is_disabled(self, provider: str, name: str) -> bool:
        matches = self.disabled & {provider, f"{provider}/{name}"}
        self.skipped |= matches
        return bool(matches)

    def _add(self, plugin: object, name: str, provider: str, version: str | None) -> None:
        manager = pluggy.PluginManager("rulekit")  # one each, so that no plugin can disturb another
        manager.add_hookspecs(hooks)
        manager.register(plugin() if inspect.isclass(plugin) else plugin)
        manager.check_pending()
        announced = [(kind, each) for kind in KINDS for each in _flattened(getattr(manager.hook, f"rulekit_{kind}s")())]
        if not announced:
            self.failures.append(Failure(provider, name, "it announces nothing. Mark its hook with @rulekit.hookimpl."))
        for kind, component in announced:
            self._announce(component, kind, name, provider, version)

    def _announce(self, component: Any, kind: str, plugin: str, provider: str, version: str | None) -> None:
        problem = problem_with(component, kind)
        entry = Entry(component, provider, version)
        if not problem and any((e.component.kind, e.full_name) == (kind, entry.full_name) for e in self.entries):
            problem = f"it announces a second {kind} named {component.name!r}."
        if problem:
            self.failures.append(Failure(provider, plugin, problem))
        elif not self._is_disabled(provider, component.name):
            self.entries.append(entry)


def _normal(name: str) -> str:
    """A distribution's name as packaging compares it, with any `/component` left alone."""
    provider, slash, component = name.strip().partition("/")
    return re.sub(r"[-_.]+", "-", provider).lower() + slash + component


def _flattened(results: list[Any]) -> Iterator[Any]:
    for result in results:
        yield from (result if isinstance(result, Iterable) and not isinstance(result, str | Component) else [result])


def problem_with(component: Any, kind: str) -> str | None:
    base = KINDS[kind]
    if not (inspect.isclass(component) and issubclass(component, base)):
        return f"rulekit_{kind}s gave {component!r}, which is not a subclass of rulekit.{base.__name__}."
    name = getattr(component, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        return f'{component.__name__} needs a lower-case name, such as: name: ClassVar[str] = "my-{kind}".'
    if not isinstance(component.api_version, int) or component.api_version > API_VERSION:
        return (
            f"{name!r} needs api_version {component.api_version}, and this rulekit has {API_VERSION}. Upgrade rulekit."
        )
    if inspect.isabstract(component):
        return f"{name!r} does not define {', '.join(sorted(component.__abstractmethods__))}."
    suffixes = getattr(component, "suffixes", ())
    if not isinstance(suffixes, tuple | list) or not all(re.fullmatch(r"\.\S+", str(each)) for each in suffixes):
        return f'the suffixes of {name!r} must be a tuple such as (".md",).'
    return None
