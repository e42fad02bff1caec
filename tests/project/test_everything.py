"""The benchmark of every feature leaves none out, and goes on past a case that is too slow."""

import re
import runpy
import subprocess
import sys

import pytest

import rulekit
from helpers import ROOT

BENCHMARK = ROOT / "examples/benchmarks/everything.py"


def test_every_bundled_step_and_command_has_a_case(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK.parent)
    cases = runpy.run_path(str(BENCHMARK))["CASES"]
    commands = [case.command for case in cases if case.command]
    flags = {"source": '--source "', "selector": '--select "', "reporter": '--report "', "command": "^"}
    lacking = [
        entry.name
        for entry in rulekit.Registry.discover().of_kind(*flags)
        if entry.is_bundled
        and not any(re.search(rf'{flags[entry.kind]}{entry.name}( |"|$)', each) for each in commands)
    ]
    assert not lacking
    assert len({case.name for case in cases}) == len(cases)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads peak memory from /proc")
def test_it_times_both_interfaces_and_shows_what_it_stopped():
    def printed(*options):
        command = [sys.executable, BENCHMARK, *options, "--grow"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "0 of 2 timings failed" in printed("--only", "^predict$", "--through", "python", "command")
    stopped = printed("--only", "^(plugins|check)", "--limit", "0.001")
    assert "plugins, small, command: too slow" in stopped and "check, small, command: too slow" in stopped
