"""The host survives its plugins, and names the one at fault with its distribution."""

import json
import sys
import textwrap

import pytest

import rulekit
from helpers import random_frame


def selector(name, body="return rules.take([0])", extra="", gives="Mine"):
    return textwrap.dedent(f"""
        import rulekit

        class Mine(rulekit.Selector):
            "Keep the first rule."
            name = {name!r}
            {extra}
            def select(self, rules, table, context):
                {body}

        @rulekit.hookimpl
        def rulekit_selectors():
            yield {gives}
    """)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a distribution of one module visible, as an installer would."""
    random_frame(0).to_csv(tmp_path / "data.csv", index=False)
    modules = []

    def installed(distribution, code):
        modules.append(module := distribution.replace("-", "_"))
        folder = tmp_path / module / f"{module}-1.2.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.2\n")
        (folder / "entry_points.txt").write_text(f"[rulekit]\nmine = {module}\n")
        (folder.parent / f"{module}.py").write_text(code)
        monkeypatch.syspath_prepend(folder.parent)

    yield installed
    for module in modules:
        sys.modules.pop(module, None)


RUN = ["run", "data.csv", "--target", "y"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "announces nothing"),
        (selector("a", gives="42"), "not a subclass of rulekit.Selector"),
        (selector("a", gives="Mine()"), "not a subclass"),
        (selector("a").replace("rulekit_selectors", "rulekit_sources"), "not a subclass of rulekit.Source"),
        (selector("a").replace("rulekit_selectors", "rulekit_selector"), "unknown hook"),
        (selector("a").replace("def select", "def choose"), "does not define select"),
        (selector("a", gives="from (Mine, Mine)"), "a second selector"),
        (selector("a", extra="api_version = 99"), "needs api_version 99"),
    ],
    ids=range(10),
)
def test_a_plugin_that_cannot_load_is_named_and_the_others_work(install, command, code, reason):
    install("a-broken", code)
    install("b-sound", selector("first"))
    assert reason in " ".join(command("plugins").stdout.partition("a-broken/mine")[2].split())
    result = command(*RUN, "--select", "first")
    assert "of a-broken is not loaded" in result.stderr and "Traceback" not in result.stderr
    assert "IF " in result.stdout


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("1 / 0", "failed with ZeroDivisionError"),
        ("return []", "returned list"),
        ("context.facts['x'] = print; return rules", "left facts"),
    ],
)
def test_a_plugin_that_fails_while_running_is_named(install, command, body, reason):
    install("moody", selector("moody", body))
    said = command(*RUN, "--select", "moody", code=1).stderr
    assert f"The selector 'moody' (moody 1.2) {reason}" in said and "Traceback" not in said
    assert "Traceback" in command(*RUN, "--select", "moody", "--debug", code=1).stderr
    assert "FAIL" in command("check", "moody", code=1).stdout


def test_debug_shows_why_an_import_failed(install, command):
    install("broken", "import no_such_module")
    assert "import no_such_module" in command("--debug", "plugins").stderr


def test_a_repeated_name_needs_its_distribution_and_cannot_replace_a_bundled_one(install, command):
    install("rival", selector("orl"))
    install("one", selector("first"))
    install("two", selector("first"))
    assert all(name in command("plugins").stdout for name in ("rival/orl", "one/first", "two/first"))
    assert "one/first and two/first" in command(*RUN, "--select", "first", code=1).stderr
    bundled = "rulekit-framework"
    for steps, provider in ((["--select", "rival/orl"], "rival"), (["--select", "orl"], bundled), ([], bundled)):
        assert json.loads(command(*RUN, *steps, "--report", "json").stdout)["stages"][-1]["provider"] == provider


def test_a_plugin_can_be_disabled_without_being_imported(install, command, monkeypatch):
    install("rival", selector("orl"))
    assert "ELSE" in command(*RUN, "--select", "orl", "--disable", "rival").stdout
    assert "rival" not in sys.modules
    monkeypatch.setenv("RULEKIT_DISABLE", "rival/orl,rulekit-framework/rrs")
    assert "ELSE" in command(*RUN, "--select", "orl").stdout
    assert "Disabled: " in command(*RUN, "--select", "rrs", code=1).stderr


def test_a_suffix_that_two_reporters_claim_is_settled_by_report(install, command, tmp_path):
    code = selector("notes", "return 'mine'", "suffixes = ('.txt',)").replace(
        "select(self, rules, table, context)", "report(self, run)"
    )
    code = code.replace("Selector", "Reporter").replace("selectors", "reporters")
    install("rival", code)
    command(*RUN, "--out", "a.txt")
    assert "IF " in (tmp_path / "a.txt").read_text()
    command(*RUN, "--out", "b.txt", "--report", "notes")
    assert (tmp_path / "b.txt").read_text() == "mine"
    for distribution in ("one", "two"):
        install(distribution, code.replace(".txt", ".note"))
    assert "both write .note" in command(*RUN, "--out", "a.note", code=1).stderr


def test_a_plugin_from_a_notebook_cell_runs_and_can_be_run_again():
    registry = rulekit.Registry.discover()
    for count in (1, 2):
        cell = type(sys)("__main__")
        exec(selector("first", f"return rules.take(range({count}))"), cell.__dict__)
        registry.register(cell if count == 1 else cell.Mine)
        assert len(rulekit.Chain("eclat", "first", registry=registry).run(random_frame(0), "y").rules) == count
    with pytest.raises(rulekit.InputError, match="no selector 'first'"):
        rulekit.Chain("eclat", "first")


def test_new_plugin_refuses_a_full_folder_and_a_bad_name(command, tmp_path):
    (tmp_path / "full").mkdir()
    (tmp_path / "full/keep.txt").touch()
    assert "not an empty folder" in command("new-plugin", "full", code=1).stderr
    for name in ("1st", "two words", "class", "a.b"):
        assert "not a valid package name" in command("new-plugin", name, code=1).stderr
    for name in ("json", "numpy", "rulekit"):
        assert "is taken" in command("new-plugin", name, code=1).stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["full", "keep.txt"]
