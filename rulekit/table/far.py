"""Where the usual values of a number end, and those that lie far from them begin.

A natural tail, however long, thins out: of the rows beyond some distance from the median, most lie within three times
that distance. Where hardly any do, those rows are of another kind, such as transplants among visits, or typing errors.
"""

import numpy as np

from rulekit.values import Array

_MOST_FAR = 1 / 8  # of the rows, at each end. More are a part of the usual picture
_STRETCH = 3.0  # times the distance of the last usual value
LONE_STRETCH = 11.0
"""The same for one row alone, or its root for several. Long natural tails leave such a gap in one table of 100."""
_MOST_NEAR = 0.2  # of the far rows, which may lie within that stretch, as those of a widely spread group do


def usual_range(values: Array, rows: Array) -> tuple[float, float]:
    """The least and the greatest usual value. `values` ascend, and `rows` says how many rows have each."""
    middle = _median_place(rows)
    distances, off_middle = np.abs(values - values[middle]), np.where(np.arange(len(rows)) == middle, 0, rows)
    if not off_middle.any():
        return float(values[middle]), float(values[middle])
    # Where most rows have one value, such as a cost of 0, the others show what is usual.
    by_distance = np.argsort(distances, kind="stable")
    width = 2 * float(distances[by_distance[_median_place(off_middle[by_distance])]])
    most = min(_MOST_FAR * rows.sum(), off_middle.sum() / 2)
    below = _last_usual(distances[middle::-1], rows[middle::-1], width, most)
    above = _last_usual(distances[middle:], rows[middle:], width, most)
    return float(values[middle - below]), float(values[middle + above])


def _median_place(rows: Array) -> int:
    return int(np.searchsorted(np.cumsum(rows), rows.sum() / 2))


def _last_usual(distances: Array, rows: Array, width: float, most: float) -> int:
    """Its position among ascending `distances`, which count as no less than `width`. At most `most` rows lie beyond."""
    up_to, last = np.cumsum(rows), len(rows) - 1
    first = int(np.searchsorted(up_to, up_to[-1] - most))
    distances = np.maximum(distances, width)
    while first < last:  # far values may come in several tiers, and the clearest is cut off first
        beyond = up_to[last] - up_to[first:last]
        stretches = np.maximum(LONE_STRETCH ** (1 / beyond), _STRETCH)
        ends = np.searchsorted(distances[: last + 1], stretches * distances[first:last]) - 1
        near = (up_to[ends] - up_to[first:last]) / beyond
        if near.min() > _MOST_NEAR:
            break
        # The nearest rows beyond that point may still be usual ones, so the cut goes in the widest gap among them.
        start = first + int(near.argmin())
        stop = int(np.searchsorted(up_to, up_to[start] + _MOST_NEAR * beyond[start - first], side="right"))
        last = start + int(np.diff(np.log(distances[start : stop + 1])).argmax())
    return last
