"""A new plugin package, from the templates beside this file."""

import keyword
import re
import string
import sys
from importlib.util import find_spec
from pathlib import Path

from rulekit.discovery.hooks import KINDS
from rulekit.discovery.registry import current_registry
from rulekit.errors import InputError

_RESERVED = ("rulekit", "rulekit_plugins", "rulekit_framework", "tests")
_USAGE = {
    "source": "run data.csv --target y --source {}",
    "selector": "run data.csv --target y --select {}",
    "reporter": "run data.csv --target y --report {}",
    "model": "run data.csv --target y --select {}",
    "measure": 'run data.csv --target y --select "filter top=10 by={}"',
    "reader": "run data.{} --target y",
    "command": "{} model.json data.csv",
}
_SYMBOLS = {"measure": "MEASURE", "command": "command"}  # the other kinds are classes


def write_plugin(directory: Path, kind: str, name: str) -> str:
    """Write the package `name` into an empty or new folder. Returns the name of its component."""
    package = name.lower().replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", package) or keyword.iskeyword(package):
        raise InputError(
            f"{name!r} is not a valid package name. Start with a letter, and use letters, digits, - and _."
        )
    distribution = package.replace("_", "-")
    if _is_taken(package):
        raise InputError(
            f"The package name {name!r} is taken by Python or an installed package. Choose another, with --name."
        )
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not an empty folder, so nothing was written.")
    component = distribution.removeprefix("rulekit-")
    if _is_bundled(component, kind):
        raise InputError(f"rulekit has its own use for the name {component!r}. Choose another, with --name.")
    class_name = re.sub(r"^\d+|-", "", component.title()) + kind.title()
    fields = {
        "distribution": distribution,
        "package": package,
        "component": component,
        "kind": kind,
        "class_name": class_name,
        "symbol": _SYMBOLS.get(kind, class_name),
        "label": component.replace("-", " ").capitalize(),
        "usage": _USAGE[kind].format(component),
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{package}/__init__.py": f"{kind}.py",
        "tests/test_conformance.py": "conformance.py",
    }
    try:
        for target, template in files.items():
            text = (Path(__file__).parent / f"{template}.template").read_text(encoding="utf-8")
            (directory / target).parent.mkdir(parents=True, exist_ok=True)
            (directory / target).write_text(string.Template(text).substitute(fields), encoding="utf-8")
        (directory / "src" / package / "py.typed").touch()
    except OSError as error:
        raise InputError(f"Cannot write {directory}: {error.strerror}.") from None
    return component


def _is_taken(package: str) -> bool:
    """A mere folder of that name, which Python would import as an empty package, is no obstacle."""
    if package in {*sys.stdlib_module_names, *_RESERVED}:
        return True
    spec = find_spec(package)
    return spec is not None and spec.origin is not None


def _is_bundled(name: str, kind: str) -> bool:
    """Whether its README's command would reach one of rulekit's own. A model comes with a selector of its name."""
    kinds, suffix = (kind, "selector") if kind == "model" else (kind,), f".{name}"
    bundled = [entry for entry in current_registry().of_kind(*kinds) if entry.is_bundled]
    if kind == "reader" and (KINDS[kind].reserves(suffix) or any(entry.claims(suffix) for entry in bundled)):
        return True
    return KINDS[kind].reserves(name) or any(entry.name == name for entry in bundled)
