"""The program that `rulekit.rehearsing` starts. Its arguments are the id of the run's process, and the stages."""

import contextlib
import os
import pkgutil
import sys
import threading
import time
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rulekit.host.context import Context
from rulekit.host.kinds import RuleStep
from rulekit.model.items import Items
from rulekit.table.table import Table

_ROWS = 400  # enough for a few rules to stand out from chance
_WATCH = 0.2  # seconds between looks at whether the run is still there


def rehearse(stage: type[RuleStep]) -> None:
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice(["a", "b", "c"], _ROWS) for name in ("first", "second", "third")})
    chance = 0.05 + 0.5 * (rows["first"] == "a") + 0.4 * (rows["second"] == "a")
    table = Table(rows.assign(target=np.where(rng.random(_ROWS) < chance, "yes", "no")), "target")
    items = Items.of(table)
    antecedents, labels = np.divmod(np.arange(len(items) * len(table.classes)), len(table.classes))
    stage.rehearse(items.class_rules(antecedents[:, None], labels), table, Context(quiet=True))


def _end_with(run: int) -> None:
    """A run that is killed outright cannot end this process. On Windows, which gives no sign, it runs to its end."""
    while sys.platform == "win32" or os.getppid() == run:
        time.sleep(_WATCH)
    os._exit(1)


def _main(run: int, stages: Iterable[str]) -> None:
    threading.Thread(target=_end_with, args=(run,), daemon=True).start()
    for stage in stages:
        with contextlib.suppress(Exception):  # the run will meet any fault that matters, and report it
            rehearse(pkgutil.resolve_name(stage))


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2:])
