"""The rules of a sample that are worth counting on all rows, so that a selector can choose among them exactly."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from rulekit.errors import InputError
from rulekit.host.run import Interrupted
from rulekit.model.sets import RuleSet
from rulekit.table.table import Table

Found = TypeVar("Found", bound=RuleSet)
Measure: TypeAlias = Callable[[Found, Table], Mapping[str, float | None]]

_MOST_SEARCHES = 4
_SMALL_SAMPLE, _QUICK_TO_COUNT = 100_000, 5_000_000  # rows
_RUNNERS_UP = 24  # each makes more groups for the rows to fall into
_ROUNDING = 1e-10


def finalists(
    limits: Mapping[str, float],
    search: Callable[[dict[str, float]], Found],
    measure: Measure[Found],
    sample: Table,
    whole: Table,
    amounts: Sequence[str] = (),
    runners_up: Callable[[int], RuleSet] | None = None,
    has_time: Callable[[], bool] = lambda: True,
) -> tuple[RuleSet, Table]:
    """Rules among which to choose exactly, and `whole.grouped` for them and `amounts`. Each search costs a pass.

    The sample is searched at these limits, and then at tighter ones until some result keeps to them on the whole.
    Limits are shares, and one whose name starts with `min_` is a floor. `measure` gives the figure that each is about,
    or None where the rules leave it undefined. A small sample cannot tell close rivals apart, so there `runners_up`
    is asked for up to so many more rules. No search but the first begins unless it `has_time`.
    """
    asked = dict(limits)
    found = [search(dict(limits))]
    wants_more = len(found[0]) > 0 and len(sample) < _SMALL_SAMPLE and whole.effective_rows <= _QUICK_TO_COUNT
    try:
        others = [runners_up(_RUNNERS_UP)] if runners_up is not None and wants_more and has_time() else []
    except Interrupted:  # with the runners-up so far, which are no result
        raise Interrupted(found[0]) from None
    while True:
        pool = RuleSet.pool([*found, *others])
        grouped = whole.grouped(pool, amounts)
        reached = _as_caps(measure(found[-1], grouped)) if limits else {}
        caps = _as_caps(limits)
        broken = [name for name, figure in reached.items() if figure > caps[name] + _ROUNDING * limits[name]]
        if not broken or len(found) == _MOST_SEARCHES or not has_time():
            return pool, grouped
        in_sample = _as_caps(asked) | _as_caps(measure(found[-1], sample))
        for name in broken:
            # Scale the limit by how far it was missed, less a margin for chance that doubles with each search.
            chance = math.sqrt(caps[name] * (1 - caps[name]) / len(sample)) * 2 ** len(found)
            asked |= _as_caps({name: max(in_sample[name] * caps[name] / reached[name] - chance, 0)})
        try:
            found.append(search(asked))
        except InputError:  # nothing in the sample meets the tighter ones
            return pool, grouped


def _as_caps(figures: Mapping[str, float | None]) -> dict[str, float]:
    """A floor is a cap on the rest. The same turns them back."""
    return {name: 1 - each if name.startswith("min_") else each for name, each in figures.items() if each is not None}
