"""The host imports no plugin, and plugins use only the host's public names and never one another."""

import ast
import importlib
import re

import pytest

from helpers import ROOT

PUBLIC_MODULES = ("rulekit", "rulekit.compiled", "rulekit.mip", "rulekit.testing")
PLUGIN_FILES = [*(ROOT / "plugins").rglob("*.py"), *(ROOT / "examples/rulekit-classics/src").rglob("*.py")]


def dotted_names(path):
    """What a file imports, and every `rulekit.x` that it mentions."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in PUBLIC_MODULES:
            yield ast.unparse(node)


def test_the_host_never_names_the_plugins_package():
    for path in (ROOT / "rulekit").rglob("*.py"):
        assert not any(name.startswith("rulekit_plugins") for name in dotted_names(path)), path


@pytest.mark.parametrize("package", ["rulekit", "rulekit_plugins"])
def test_plugins_use_only_public_names_and_their_own_modules(package):
    for path in PLUGIN_FILES:
        own = ".".join(path.with_suffix("").parts[len(ROOT.parts) + 1 :][:3])
        for name in (name for name in dotted_names(path) if name.split(".")[0] == package):
            module, _, member = name.rpartition(".")
            public = name in PUBLIC_MODULES or (
                module in PUBLIC_MODULES and member in importlib.import_module(module).__all__
            )
            assert public or name.startswith(f"{own}."), f"{path} uses {name}"


def test_plugins_touch_no_private_attribute_of_others():
    for path in PLUGIN_FILES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and re.fullmatch(r"_(?!_|replace$).*", node.attr):
                assert ast.unparse(node.value) == "self", f"{path} uses {ast.unparse(node)}"


def test_bundled_plugins_arrive_by_entry_points_alone():
    import rulekit

    assert rulekit.Registry.discover().entries
    assert all(
        entry.provider != "rulekit-framework" for entry in rulekit.Registry.discover(["rulekit-framework"]).entries
    )
