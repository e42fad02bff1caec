import contextlib
import os

import hypothesis
import pytest
from click.testing import CliRunner

from databases import ENGINES
from rulekit.cli import main

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def forget_what_is_registered(monkeypatch):
    """A registered kind of model, measure or reader is known to the whole process."""
    monkeypatch.setattr("rulekit.discovery.registry._registered_anywhere", {})


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture(
    scope="session", params=[pytest.param(name, marks=pytest.mark.xdist_group(name=name)) for name in ENGINES]
)
def database(request):
    """Each SQL engine in turn. Its tests share a process, so that Spark starts once."""
    with contextlib.closing(ENGINES[request.param]()) as engine:
        yield engine


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With RULEKIT_SKIP_NOTHING set, as in CI, a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("RULEKIT_SKIP_NOTHING"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report
