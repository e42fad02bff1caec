"""What many tests need: shared data, random tables, and plain definitions to check the product against."""

import operator
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rulekit

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("RULEKIT_DATA", ROOT.parent / "shared" / "data"))
REGISTRY = rulekit.Registry.discover()
PUBLIC_MODULES = [
    "rulekit",
    *(f"rulekit.{name}" for name in ("compiled", "deciding", "formats", "helpers", "mip", "optimising", "proving")),
    "rulekit.flagging",
    "rulekit.testing",
]

COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda cell, values: cell in values,
    "not in": lambda cell, values: cell not in values,
    "is missing": lambda cell, _: False,
    "is present": lambda cell, _: True,
}


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs the public data set {name}; point RULEKIT_DATA at its folder")
    return SHARED / name


def run(data, target=None, sources=None, selectors=None, **options):
    return rulekit.Chain(sources, selectors, registry=REGISTRY).run(data, target, quiet=True, **options)


class Given(rulekit.Source):
    """A source of fixed rules."""

    name = "given"
    honours_weights = True
    takes_numbers = True
    rules: object

    def generate(self, table, context):
        return rulekit.parse_rules(self.rules) if isinstance(self.rules, str) else self.rules


def select(data, target, rules, *selectors, **options):
    return run(data, target, [Given(rules=rules)], list(selectors), **options)


def fitted(folder, data, **options):
    """The default list for the target `y`, saved as model.json and read back."""
    run(data, "y", **options).save(folder / "model.json")
    return rulekit.load_rules(folder / "model.json")


def component(name, **options):
    return REGISTRY.find(name).component(**options)


def satisfies(row, conditions):
    """The definition of coverage, one cell at a time."""
    return all(
        c.or_missing or c.op == "is missing" if pd.isna(row[c.column]) else COMPARE[c.op](row[c.column], c.value)
        for c in conditions
    )


def covered(frame, conditions):
    return np.array([satisfies(row, conditions) for row in frame.to_dict("records")], bool)


def random_frame(seed, rows=60, classes=2, missing=0.1):
    """Nominal, numeric and 0/1 columns with gaps, and a target `y` that depends on them."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "colour": rng.choice(["red", "green", "blue"], rows).astype(object),
            "shape": rng.choice(["round", "square"], rows).astype(object),
            "size": rng.integers(0, 12, rows).astype(float),
            "ratio": rng.normal(size=rows).round(2),
            "flag": rng.integers(0, 2, rows).astype(float),
        }
    )
    signal = (frame["colour"] == "red") * 1 + (frame["size"] > 5) + (frame["ratio"] > 0) * frame["flag"]
    labels = np.where(rng.random(rows) < 0.25, rng.integers(0, classes, rows), signal.astype(int) % classes)
    labels[:classes] = range(classes)
    return frame.mask(rng.random(frame.shape) < missing).assign(y=np.array(["a", "b", "c", "d"])[labels])


HEED_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)"


def python_after(setup=None):
    """The start of a command that runs Python in a process which the code `setup` has prepared.

    subprocess's own `preexec_fn` would fork the test process, which Linux refuses once that has reserved much memory.
    """
    if setup is None:
        return [sys.executable]
    return [sys.executable, "-c", f"{setup}\nimport os, sys; os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"]


def cli(*arguments, code=0, setup=None, **options):
    """Run the real command in its own process."""
    command = [*python_after(setup), "-m", "rulekit", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == code, done.stderr
    return done


class TellsItsProcess(rulekit.Selector):
    """Here, where other processes can import it. To them, `tests` is the package that wittgenstein installs."""

    name = "tells"

    def select(self, rules, table, context):
        context.warn(f"process {os.getpid()}")
        return rules
