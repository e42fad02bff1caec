"""Cached kernels are those of the code that is installed now."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

FILES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2",
    "inner.py": "from rulekit.compiled import inner_kernel\n@inner_kernel\ndef shifted(x):\n    return x + 1",
    "outer.py": "from rulekit.compiled import kernel\nfrom . import constants\nfrom .inner import shifted\n"
    "@kernel\ndef work(x):\n    return constants.FACTOR * shifted(x)",
}


def test_a_change_to_a_callee_or_a_constant_in_another_file_renews_a_kernel(tmp_path):
    def run():
        command = [sys.executable, "-B", "-c", "from plugin.outer import work; print(work(10))"]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        return int(done.stdout), "Compiling" in done.stderr

    package = tmp_path / "plugin"
    package.mkdir()
    for name, text in FILES.items():
        (package / name).write_text(text)
    assert [run(), run()] == [(22, True), (22, False)]
    (package / "inner.py").write_text(FILES["inner.py"].replace("x + 1", "x + 5"))
    assert run() == (30, True)
    (package / "constants.py").write_text("FACTOR = 3")
    assert run() == (45, True)
