"""Cached kernels are those of the code that is installed now, and processes share them."""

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
WORK = "from plugin.outer import work; print(work(10))"


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "plugin"
    package.mkdir()
    for name, text in FILES.items():
        (package / name).write_text(text)
    return package


def start(package, code=WORK):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(package.parent / "cache")}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-B", "-c", code], cwd=package.parent, env=environment, text=True, **pipes)


def result(process):
    """What it printed, and whether it compiled."""
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return printed.strip(), "Compiling" in errors


def test_a_change_to_a_callee_or_a_constant_in_another_file_renews_a_kernel(package):
    assert [result(start(package)), result(start(package))] == [("22", True), ("22", False)]
    (package / "inner.py").write_text(FILES["inner.py"].replace("x + 1", "x + 5"))
    assert result(start(package)) == ("30", True)
    (package / "constants.py").write_text("FACTOR = 3")
    assert result(start(package)) == ("45", True)


def test_old_code_is_not_loaded_while_another_process_has_yet_to_replace_it(package):
    assert result(start(package)) == ("22", True)
    (file,) = (package.parent / "cache").rglob("*.nbc")
    old = file.read_bytes()
    (package / "constants.py").write_text("FACTOR = 3")
    assert result(start(package)) == ("33", True)
    file.write_bytes(old)
    assert result(start(package)) == ("33", True)


def test_two_processes_at_once_compile_a_kernel_once(package):
    code = "from plugin.outer import work; print(flush=True); input(); print(work(10))"
    both = [start(package, code), start(package, code)]
    for process in both:
        process.stdout.readline()
    for process in both:
        print(file=process.stdin, flush=True)
    assert sorted(map(result, both)) == [("22", False), ("22", True)]


UNUSUAL = """
import numpy as np
from rulekit.compiled import inner_kernel, kernel, lean_kernel

@inner_kernel
def is_even(x):
    if x < 2:
        return x == 0
    return is_even(x - 2)

@inner_kernel
def say(x):
    if x < 0:
        raise ValueError("negative")
    print("even:", is_even(x))

@lean_kernel
def lean(x):
    say(x)

@kernel
def work(x):
    say(len(np.zeros(x)))
"""


def test_an_inner_kernel_may_print_raise_and_recurse_both_when_compiled_and_when_loaded(package):
    (package / "outer.py").write_text(UNUSUAL)
    code = "from plugin.outer import *\nwork(10); lean(7)\ntry: lean(-1)\nexcept ValueError as error: print(error)"
    printed = "even: True\neven: False\nnegative"
    assert [result(start(package, code)), result(start(package, code))] == [(printed, True), (printed, False)]
