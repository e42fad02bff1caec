"""A full disk, a damaged cache or a signal gives at most one message, and leaves nothing behind."""

import errno
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from helpers import HEED_CTRL_C, python_after, random_frame

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's devices and signals")]

KERNEL = """
    from rulekit.compiled import kernel

    @kernel
    def double(number):
        return 2 * number

    print(double(21))
"""


def python(folder, code, *arguments, setup=None, **settings):
    (folder / "script.py").write_text(textwrap.dedent(code))
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [*python_after(setup), "script.py", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, **settings)


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_kernel_cache_is_compiled_again_and_mended(tmp_path, damaged):
    def again():
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.run(
            [sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    python(tmp_path, KERNEL)
    (file,) = (tmp_path / "cache").rglob(damaged)
    file.write_bytes(b"")
    first, second = again(), again()
    assert (first.stdout, "Compiling" in first.stderr, second.stdout, second.stderr) == ("42\n", True, "42\n", "")


def test_a_kernel_runs_when_its_cache_cannot_be_written(tmp_path):
    fill_the_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert python(tmp_path, KERNEL, setup=fill_the_disk).stdout == "42\n"


@pytest.mark.parametrize("arguments", [["predict", "rules.txt", "data.csv"], ["plugins"], ["--help"]])
def test_output_to_a_full_device(tmp_path, arguments):
    random_frame(0).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "rules.txt").write_text("IF size > 9 THEN y = b\nELSE y = a")
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "rulekit", *arguments]
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and os.strerror(errno.ENOSPC) in done.stderr


def test_ctrl_c_while_the_libraries_load(tmp_path):
    code = """
        import os, signal, sys
        from rulekit.__main__ import main

        def interrupt(event, about):
            if event == "import" and about[0] == "numpy":
                os.kill(os.getpid(), signal.SIGINT)

        sys.addaudithook(interrupt)
        main()
    """
    done = python(tmp_path, code, "plugins", setup=HEED_CTRL_C)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


ENDLESS = {
    "duckdb": "range(1e15::BIGINT) n(x)",
    "sqlite3": "(WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT x FROM n)",
}


@pytest.mark.parametrize(("kind", "sent"), [("duckdb", signal.SIGTERM), ("sqlite3", signal.SIGINT)])
def test_a_signal_stops_a_pass_that_would_never_end(kind, sent, tmp_path):
    code = f"""
        import logging, os, tempfile, threading, {kind}
        from rulekit.__main__ import main

        def signal_soon(record):
            if record.getMessage().startswith("Pass 1"):
                threading.Timer(0.3, os.kill, [os.getpid(), {sent:d}]).start()

        database = {kind}.connect("endless.db")
        database.execute("CREATE VIEW t AS SELECT x, x % 2 AS y FROM {ENDLESS[kind]}")
        database.close()
        tempfile.tempdir = "."
        logging.getLogger("rulekit.progress").addFilter(signal_soon)
        main()
    """
    done = python(tmp_path, code, "run", "endless.db", "--target", "y", setup=HEED_CTRL_C, timeout=120)
    assert (done.returncode, len(done.stderr.splitlines())) == (128 + sent, 1)
    assert {path.name for path in tmp_path.iterdir()} <= {"endless.db", "script.py", "cache"}


def test_sigterm_during_a_write(tmp_path):
    code = """
        import os, signal
        from rulekit.__main__ import main

        os.fsync = lambda file: os.kill(os.getpid(), signal.SIGTERM)
        main()
    """
    random_frame(0).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "rules.txt").write_text("IF size > 9 THEN y = b\nELSE y = a")
    (tmp_path / "out.csv").write_text("old")
    done = python(tmp_path, code, "predict", "rules.txt", "data.csv", "--out", "out.csv")
    assert (done.returncode, done.stderr, (tmp_path / "out.csv").read_text()) == (143, "Terminated.\n", "old")
    assert {path.name for path in tmp_path.iterdir()} == {"data.csv", "rules.txt", "out.csv", "script.py"}
