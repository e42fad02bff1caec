"""Generated customers whose true chances are known."""

import numpy as np
import pandas as pd

from helpers import component, run, select


def customers(seed, chance, rows=6000, switched_on=lambda frame: 0.4):
    """`chance` and `switched_on` give each row's probability of staying, and of having `lever` on."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "segment": rng.choice(["household", "business", "student"], rows, p=[0.3, 0.45, 0.25]),
            "wealth": rng.normal(size=rows).round(2),
            "age": rng.integers(18, 80, rows),
            "coin": rng.choice(["heads", "tails"], rows),
            "tier": rng.choice(["basic", "silver", "gold"], rows),
            "hours": rng.integers(0, 60, rows),
        }
    )
    frame["lever"] = np.where(rng.random(rows) < switched_on(frame), "on", "off")
    return frame.assign(stays=np.where(rng.random(rows) < chance(frame), "yes", "no"))


def is_on(frame):
    return frame["lever"] == "on"


def for_households(frame, base=0.3):
    return base + 0.2 * (is_on(frame) & (frame["segment"] == "household"))


def actions(frame, changeable="lever", ifs=None, *, domain=None, data=None, **options):
    """The run of achievability on the default source, or on rules with these IFs."""
    domain = domain or {"columns": dict.fromkeys(changeable.split(), "actionable")}
    selector = component("achievability", domain=domain, positive="yes", **options)
    if ifs is None:
        return run(frame, "stays", None, selector, **data or {})
    return select(frame, "stays", "\n".join(f"IF {each} THEN stays = yes" for each in ifs), selector, **data or {})
