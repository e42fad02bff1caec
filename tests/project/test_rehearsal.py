"""While a run compiles, a second process compiles the kernels of its later stages."""

import os
import subprocess
import sys
import time

import pytest

from helpers import REGISTRY
from rulekit.host.rehearsal import rehearse

pytestmark = pytest.mark.slow

PATIENCE = 60  # seconds, after which a process is taken never to come or go
STAGES = f"""
import os, time
from pathlib import Path

import pandas as pd
import rulekit
from rulekit.compiled import kernel

@kernel
def early(x):
    return x + 1

@kernel
def late(x):
    return x + 2

class Early(rulekit.Source):
    name = "early"

    def generate(self, table, context):
        early(1)
        until = time.monotonic() + float(os.environ["WAIT"])
        while not Path("rehearsed").exists() and time.monotonic() < until:
            time.sleep(0.05)
        if os.environ.get("DIE"):
            os._exit(0)
        return table.bind(rulekit.parse_rules("IF x > 1 THEN y = a"))

class Late(rulekit.Selector):
    name = "late"

    def select(self, rules, table, context):
        print(late(1), "loaded" if late.stats.cache_hits else "compiled")
        return rules

    @classmethod
    def rehearse(cls, rules, table, context):
        if not os.environ.get("FAIL"):
            late(1)
        Path("pid").write_text(str(os.getpid()))
        Path("pid").rename("rehearsed")
        if os.environ.get("FAIL"):
            raise ValueError("a fault of the rehearsal alone")
        time.sleep({2 * PATIENCE})

def main():
    rows = pd.DataFrame({{"x": [1, 2, 3, 4], "y": list("abab")}})
    rulekit.Chain([Early()], [Late()]).run(rows, "y", quiet=True, validate=False)
"""


@pytest.fixture
def run_in(tmp_path):
    (tmp_path / "stages.py").write_text(STAGES)

    def run(**settings):
        usual = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "RULEKIT_THREADS": "2", "WAIT": str(PATIENCE)}
        command = [sys.executable, "-c", "import stages; stages.main()"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | usual | settings, capture_output=True, text=True)
        assert done.returncode == 0 and "a fault" not in done.stderr, done.stderr
        return done.stdout.strip()

    return run


def is_running(rehearsed):
    status = subprocess.run(["ps", "-o", "stat=", "-p", rehearsed.read_text()], capture_output=True, text=True)
    return status.stdout.strip()[:1] not in ("", "Z")


def test_a_later_stage_finds_its_kernel_compiled_and_the_process_ends_with_the_run(run_in, tmp_path):
    assert run_in() == "3 loaded"
    assert not is_running(tmp_path / "rehearsed")


def test_a_run_that_compiles_nothing_starts_no_process(run_in, tmp_path):
    run_in()
    (tmp_path / "rehearsed").unlink()
    assert run_in(WAIT="4") == "3 loaded"
    assert not (tmp_path / "rehearsed").exists()


def test_one_thread_means_one_process(run_in, tmp_path):
    assert run_in(RULEKIT_THREADS="1", WAIT="4") == "3 compiled"
    assert not (tmp_path / "rehearsed").exists()


def test_a_failed_rehearsal_leaves_the_run_to_compile(run_in, tmp_path):
    assert run_in(FAIL="1") == "3 compiled"
    assert (tmp_path / "rehearsed").exists()


def test_the_process_does_not_outlive_a_run_that_is_killed(run_in, tmp_path):
    run_in(DIE="1")
    until = time.monotonic() + PATIENCE
    while is_running(tmp_path / "rehearsed") and time.monotonic() < until:
        time.sleep(0.1)
    assert not is_running(tmp_path / "rehearsed")


@pytest.mark.parametrize("name", ["alerts", "boost", "eclat", "orl", "risk", "scorecard"])
def test_a_bundled_rehearsal_runs_to_its_end_in_silence(name, capsys):
    """Nothing else would show its failure, since the process ignores errors."""
    stage = REGISTRY.find(name).component
    assert stage.rehearses()
    rehearse(stage)
    assert capsys.readouterr().out == ""
