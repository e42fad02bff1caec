"""Making limits hold on all rows, when a search sees only a sample."""

import math
from collections.abc import Callable, Mapping
from typing import TypeVar

from rulekit.errors import InputError
from rulekit.model.rulesets import RuleSet
from rulekit.table.table import Table

Found = TypeVar("Found", bound=RuleSet)

_MOST_SEARCHES = 6  # the margin doubles each time, so the last is 16 times the first
_ROUNDING = 1e-10


def within_limits(
    limits: Mapping[str, float],
    search: Callable[[dict[str, float]], Found],
    measure: Callable[[Found, Table], Mapping[str, float | None]],
    sample: Table,
    whole: Table,
) -> Found:
    """Search the sample at these limits, and then at tighter ones until the result keeps to them on the whole.

    Limits are shares, and one whose name starts with `min_` is a floor. `measure` gives the figure that each is about,
    or None where the rules leave it undefined. Each search costs a pass over the rows.
    """
    asked = dict(limits)
    rules = search(asked)
    for attempt in range(_MOST_SEARCHES):
        reached = measure(rules, whole.grouped(rules)) if limits else {}
        excess = {name: _sign(name) * (figure - limits[name]) for name, figure in reached.items() if figure is not None}
        if not (broken := [name for name in excess if excess[name] > _ROUNDING * limits[name]]):
            return rules
        in_sample = measure(rules, sample)
        for name in broken:
            figure = asked[name] if (own := in_sample[name]) is None else own
            chance = math.sqrt(limits[name] * (1 - limits[name]) / len(sample))
            asked[name] = min(max(figure - _sign(name) * (excess[name] + chance) * 2**attempt, 0), 1)
        try:
            rules = search(asked)
        except InputError:  # nothing meets the tighter ones
            break
    name = broken[0]
    raise InputError(
        f"what meets {name}={limits[name]:g} in the sample reaches {reached[name]:.4g} on all rows, and nothing "
        "was found that meets it there. Loosen it."
    )


def _sign(name: str) -> int:
    return -1 if name.startswith("min_") else 1
