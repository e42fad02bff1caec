"""rulekit and plugins, installed with pip outside the checkout.

Each environment borrows the dependencies of this one, so that nothing is downloaded.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from helpers import ROOT
from rulekit.discovery.hooks import KINDS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="uses Unix paths"),
    pytest.mark.xdist_group("installed"),
]
OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]


class Environment:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env", symlinks=True)
        (site,) = (folder / "env").glob("lib/*/site-packages")
        (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def __call__(self, program, *arguments, code=0):
        clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "PYTHONPATH"))}
        done = subprocess.run(
            [self.folder / "env/bin" / program, *arguments], cwd=self.folder, env=clean, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def pip(self, command, *arguments):
        return self("python", "-m", "pip", command, *OFFLINE, *arguments)

    def files(self):
        (site,) = (self.folder / "env").glob("lib/*/site-packages")
        paths = [path for package in ("rulekit", "rulekit_plugins") for path in (site / package).rglob("*")]
        return {path.relative_to(site) for path in paths if "__pycache__" not in path.parts}

    def runs_the_main_job(self):
        assert self("python", "-c", "import rulekit; print(rulekit.__file__)").startswith(str(self.folder))
        shutil.copy(ROOT / "examples/data/tic-tac-toe.csv", self.folder)
        printed = self(
            "rulekit", "run", "tic-tac-toe.csv", "--target", "x_wins", "--out", "model.json", "--out", "model.html"
        )
        predicted = self("rulekit", "predict", "model.json", "tic-tac-toe.csv")
        return "8 rules" in printed and predicted.count("yes,yes,") == 626


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in ("rulekit", "plugins"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("wheel"))
    environment.pip("wheel", source)
    environment.pip("install", *environment.folder.glob("rulekit_framework*.whl"))
    return environment


def test_the_main_job_runs_from_a_wheel(installed):
    assert installed.runs_the_main_job()


def test_a_git_url_installs_what_the_wheel_does(source, installed, tmp_path):
    if not shutil.which("git"):
        pytest.skip("needs git")
    for arguments in ("init -q", "add .", "-c user.name=test -c user.email=test@example.invalid commit -qm test"):
        subprocess.run(["git", *arguments.split()], cwd=source, check=True)
    environment = Environment(tmp_path)
    environment.pip("install", f"git+{source.as_uri()}")
    assert environment.files() == installed.files() != set()
    assert "scorecard" in environment("rulekit", "plugins")


def test_scaffolded_and_example_plugins_pass_their_tests_and_mix_with_ours(installed):
    folder = installed.folder
    shutil.copytree(ROOT / "examples/rulekit-classics", folder / "classics")
    shutil.copy(ROOT / "examples/data/loans.csv", folder)
    packages = ["./classics"]
    for kind in KINDS:
        installed("rulekit", "new-plugin", f"rulekit-my-{kind}", "--kind", kind)
        packages.append(f"./rulekit-my-{kind}")
    installed.pip("install", *packages)
    listed = installed("rulekit", "plugins")
    classics = ("oner", "cba", "markdown", "weighted-vote", "pessimistic", "fixed-width", "overlap")
    assert all(name in listed for name in (*classics, *(f"my-{kind}" for kind in KINDS)))
    assert "Not loaded" not in listed and "Clashes" not in listed
    assert "passed" in installed("python", "-m", "pytest", "--import-mode=importlib", "--rootdir=.", *packages)
    without_pytest = (
        "import sys; sys.modules['pytest'] = None; from rulekit.cli import main; main(['check', 'my-selector'])"
    )
    assert "checks passed" in installed("python", "-c", without_pytest)

    sources, selectors = ["oner", "my-source", "eclat"], ["filter", "cba", "my-selector"]
    flags = [
        word
        for flag, names in (("--source", sources), ("--select", selectors))
        for name in names
        for word in (flag, name)
    ]
    printed = installed(
        "rulekit",
        "run",
        "loans.csv",
        "--target",
        "repaid",
        *flags,
        "--out",
        "a.md",
        "--out",
        "a.json",
        "--report",
        "my-reporter",
    )
    steps = "".join(
        f'[[{kind}]]\nuse = "{name}"\n'
        for kind, names in (("source", sources), ("select", selectors))
        for name in names
    )
    (folder / "chain.toml").write_text(
        f'[data]\npath = "loans.csv"\ntarget = "repaid"\n{steps}[[report]]\nuse = "markdown"\npath = "b.md"'
    )
    installed("rulekit", "run", "--chain", "chain.toml")
    installed(
        "python", "-c", f"import rulekit; rulekit.Chain({sources}, {selectors}).run('loans.csv', 'repaid').save('c.md')"
    )
    assert re.search(r"^- .*\bIF .*repaid = ", printed, re.M)
    assert len({(folder / name).read_text() for name in ("a.md", "b.md", "c.md")}) == 1
    assert len({stage["provider"] for stage in json.loads((folder / "a.json").read_text())["stages"]}) == 4

    rows = pd.read_csv(folder / "loans.csv", dtype=str, keep_default_na=False)
    (folder / "loans.my-reader").write_text("".join("::".join(row) + "\n" for row in [rows.columns, *rows.to_numpy()]))
    steps = ["--target", "repaid", "--source", "oner columns=3", "--select", "filter top=4 by=my-measure"]
    installed("rulekit", "run", "loans.my-reader", *steps, "--out", "few.json")
    counted = json.loads(installed("rulekit", "my-command", "few.json", "loans.csv", "--report", "json"))
    saved = [rule["measures"] for rule in json.loads((folder / "few.json").read_text())["rules"]]
    assert counted["covered"] == [each["covered"] for each in saved] and all("my-measure" in each for each in saved)


def tutorial_files():
    text = (ROOT / "docs/plugin-tutorial.md").read_text(encoding="utf-8")
    return dict(re.findall(r"`([\w./]+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL))


def test_the_tutorial_ends_in_a_conforming_wheel(installed):
    files, project = tutorial_files(), Path(installed.folder / "tutorial")
    project.mkdir()
    for name, content in files.items():
        (project / name).write_text(content)
    assert len(files["rulekit_shortest.py"].splitlines()) <= 25
    installed.pip("wheel", project)
    installed.pip("install", *installed.folder.glob("rulekit_shortest*.whl"))
    assert "passed" in installed("python", "-m", "pytest", "--rootdir=.", project)
    loans = ROOT / "examples/data/loans.csv"
    assert "3 rules" in installed(
        "rulekit", "run", loans, "--target", "repaid", "--source", "eclat", "--select", "shortest count=3"
    )


def test_a_type_checker_sees_the_annotations(installed):
    pytest.importorskip("mypy", reason="needs mypy, of the extra 'dev'")
    (installed.folder / "typed.py").write_text(
        tutorial_files()["rulekit_shortest.py"] + "count: int = rulekit.parse_rules('')\n"
    )
    said = installed("python", "-m", "mypy", "--strict", "typed.py", code=1)
    assert 'expression has type "RuleSet"' in said and "Found 1 error" in said
