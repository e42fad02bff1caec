import sys
import textwrap

import pytest

import rulekit
from helpers import random_frame


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a distribution of one module visible, as an installer would. Its rows are in data.csv."""
    random_frame(0).to_csv(tmp_path / "data.csv", index=False)
    modules = []

    def installed(distribution, code):
        modules.append(module := distribution.replace("-", "_"))
        folder = tmp_path / module / f"{module}-1.2.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.2\n")
        (folder / "entry_points.txt").write_text(f"[rulekit]\nmine = {module}\n")
        (folder.parent / f"{module}.py").write_text(textwrap.dedent(code), encoding="utf-8")
        monkeypatch.syspath_prepend(folder.parent)
        return folder.parent

    yield installed
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def registry(monkeypatch):
    """One whose kinds of model, measures and readers the process forgets after the test."""
    monkeypatch.setattr("rulekit.discovery.registry._registered_anywhere", {})
    return rulekit.Registry.discover()
