"""A command starts at once only if it imports no more than it needs."""

import gc
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT
from rulekit.discovery.registry import built_in

LOANS = ROOT / "examples/data/loans.csv"
OF_ROWS = {"numpy", "pandas", "pyarrow"}
OF_SEARCHES = {"numba", "cvxpy", "pyscipopt", "mlxtend", "sklearn", "joblib", "scipy.stats"}
OF_OTHER_DOORS = {"rich", "narwhals", "duckdb", "sqlglot", "jinja2", "python_calamine"}
COMMAND = "from rulekit.__main__ import main; main()"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(LOANS, "loans.csv")
    Path("rules.txt").write_text("IF age <= 29 THEN repaid = no\nELSE repaid = yes")


def imported(code, *arguments, exit_code=0):
    """The modules that a fresh process has when it ends, without the plugins of other distributions."""
    script = f"""if True:
        import atexit, importlib.metadata, os, pathlib, sys
        others = {{each.dist.name for each in importlib.metadata.entry_points(group="rulekit")}}
        os.environ["RULEKIT_DISABLE"] = ",".join(others - {{"rulekit-framework"}})
        atexit.register(lambda: pathlib.Path("modules").write_text(" ".join(sys.modules)))
        {code}
    """
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == exit_code, done.stderr
    return set(Path("modules").read_text().split())


def steps_in(modules):
    return {name.split(".")[2] for name in modules if name.startswith("rulekit_plugins.") and name.count(".") > 1}


def test_the_version_needs_not_even_the_options():
    assert not imported(COMMAND, "--version") & {"pydantic", *OF_ROWS, *OF_OTHER_DOORS}


def test_no_help_imports_a_library_of_rows():
    asked = [["--help"], *([entry.name, "--help"] for entry in built_in("command")), ["review", "--help"]]
    modules = imported(f"from rulekit.cli import main; [main(each, standalone_mode=False) for each in {asked}]")
    assert "rulekit.cli.commands" in modules
    assert steps_in(modules) == {"review"}
    assert not modules & {*OF_ROWS, *OF_OTHER_DOORS}


@pytest.mark.parametrize("arguments", [["rnu"], ["run", "--tagret", "y"], ["predict"]])
@pytest.mark.slow
def test_a_mistake_of_usage_imports_no_library_of_rows(arguments):
    modules = imported(COMMAND, *arguments, exit_code=2)
    assert steps_in(modules) <= {"review"}  # a command, which may be the one that was meant
    assert not modules & {*OF_ROWS, *OF_OTHER_DOORS}


@pytest.mark.parametrize("arguments", [["plugins"], ["plugins", "orl"]])
@pytest.mark.slow
def test_listing_plugins_imports_none_of_their_libraries(arguments):
    assert not imported(COMMAND, *arguments) & {"scipy", *OF_SEARCHES, *OF_OTHER_DOORS}


@pytest.mark.parametrize("name", ["predict", "match"])
@pytest.mark.slow
def test_scoring_imports_nothing_of_a_search(name):
    modules = imported(COMMAND, name, "rules.txt", "loans.csv")
    assert not modules & {"rulekit_plugins", "rulekit.host.chain", *OF_SEARCHES, *OF_OTHER_DOORS}


@pytest.mark.slow
def test_reading_and_predicting_in_python_import_no_command_and_no_search():
    modules = imported(
        "import rulekit; rulekit.read_table('loans.csv'); rulekit.load_rules('rules.txt').predict('loans.csv')"
    )
    assert not modules & {"rulekit_plugins", "click", "scipy", *OF_SEARCHES, *OF_OTHER_DOORS}


@pytest.mark.slow
def test_a_default_run_imports_only_its_own_steps():
    arguments = "run", "loans.csv", "--target", "repaid"
    imported(COMMAND, *arguments)  # which may have to compile
    modules = imported(COMMAND, *arguments)
    assert not modules & {"scipy.linalg", "scipy.special", "scipy.sparse", *(OF_SEARCHES - {"numba"}), *OF_OTHER_DOORS}
    assert steps_in(modules) == {"boost", "orl", "text"}


def test_the_collector_works_while_a_command_does(command, monkeypatch):
    """It is paused only for imports, or a long file's pieces could pile up."""
    seen = []
    monkeypatch.setattr("rulekit.cli.predict.predict", lambda **_: seen.append((gc.isenabled(), gc.get_freeze_count())))
    command("predict", "rules.txt", "loans.csv")
    assert seen == [(True, 0)]
