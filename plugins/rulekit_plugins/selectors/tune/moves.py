"""The kernel that weighs every single edit of one policy.

A rule matters only on its *free* rows, which no other rule flags. Summing those by the codes of a column gives what it
would catch under every threshold or set of that column at once.
"""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inlined_kernel, inner_kernel, kernel, lowest_bit, popcount
from rulekit_plugins.selectors.tune.columns import MISSING
from rulekit_plugins.selectors.tune.roles import ADD_CONDITION, ADD_RULE, CHANGE, DROP_CONDITION, DROP_RULE

FIXED, KEEPS_LOW, KEEPS_HIGH, MEMBERS = range(4)
"""The forms of a test. A fixed one cannot be changed, only dropped."""
GAIN, HITS, ALARMS = range(3)
"""The sums that are kept of any rows."""
BEST, NEAREST, FIRST_BAND = range(3)
"""Places among the moves that are kept: the best within the limits, the nearest to them, and the best by volume."""
MOST_FOR_ALL_SETS = 8  # codes, which have 256 sets
_RISKIEST, _ONE_CHANGED, _ONE_ALONE, _ALL_BUT_ONE = _FAMILIES = range(4)
"""Of more codes, only these sets are tried: a family has one for each code."""
_FAMILY_COUNT = len(_FAMILIES)
_MOST_CODES = 63  # of a set
_TIE_BREAK = 1e-9  # for each flagged row, so that of equal moves the one with less volume wins

TEST = np.dtype(
    [
        ("bits", "i8"),  # its row among the bitsets, or -1 if the rule has no test here
        ("form", "i8"),
        ("column", "i8"),
        ("may_drop", "?"),
        ("first", "i8"),  # the splits that a bound may move to
        ("last", "i8"),
        ("members", "i8"),  # the codes that a set has
        ("allowed", "i8"),  # and those that it may have
    ],
    align=True,
)
MOVE = np.dtype(
    [
        ("merit", "f8"),
        ("sums", "f8", 3),  # of all flagged rows, after it
        ("paid", "f8"),  # for all edits so far
        ("kind", "i8"),
        ("rule", "i8"),  # among the editable ones, or in the pool
        ("place", "i8"),  # of the test in its rule or, for a new one, its column
        ("form", "i8"),
        ("choice", "i8"),  # a split, or a mask
        ("or_missing", "?"),
    ],
    align=True,
)


class Rows(NamedTuple):
    codes: Array  # [row, column]
    sums: Array  # [row, GAIN or HITS or ALARMS]
    are_plain: bool  # whether each row counts once, so that bits can be counted
    positives: Array  # a bitset
    reach: Array  # [rule]: the rows that it would flag, if it fitted them
    pool: Array  # [candidate]: the same of those that it fits


class Offers(NamedTuple):
    """What may be added, and what each edit costs."""

    sizes: Array  # [column]: its codes
    held: Array  # [column]: the codes that some row has, if its values are named, and else whether any is missing
    forms: Array  # [column]: a bit for each form of test that may be added
    prices: Array  # by kind
    value_price: float  # for each value after the first that a set gains or loses
    pool_prices: Array  # beside that of their kind


class Aim(NamedTuple):
    max_flagged: float
    max_alarms: float
    min_precision: float
    volume: float  # the most that the limits could allow
    band: float  # the width of a band of volume. With 0, every move is kept
    volume_price: float  # what a flagged row is taken to cost, to choose within a band
    tries_all_sets: bool


class _Work(NamedTuple):
    """What all moves of one policy share."""

    aim: Aim
    offers: Offers
    paid: float
    kept: Array
    used: Array  # its one entry is the places of `kept` that are taken, if every move is kept
    others: Array  # the sums of the rows that are flagged without the rule at hand
    after: Array  # those after the move at hand
    by_code: Array  # [column, code, sum]
    order: Array  # of codes


class _Site(NamedTuple):
    """The fields of `MOVE` that say where it is made."""

    kind: int
    rule: int
    place: int
    form: int
    or_missing: bool


@kernel
def weigh_moves(
    rows: Rows, offers: Offers, aim: Aim, bits: Array, tests: Array, base: Array, paid: float, kept: Array
) -> None:
    """Fill `kept`, whose merits start at minus infinity. Of equal moves, the first stays.

    `tests` is [rule, place], and a dropped rule has none. `base` has the rows that are flagged whatever the rules do.
    """
    words = len(base)
    covers, once, twice = np.zeros((len(tests), words), np.uint64), base.copy(), base.copy()
    for rule in range(len(tests)):
        if _length(tests[rule]):
            _meeting(rows.reach[rule], bits, tests[rule], -1, covers[rule])
            for word in range(words):
                twice[word] |= once[word] & covers[rule, word]
                once[word] |= covers[rule, word]
    by_code, order = np.zeros((len(offers.sizes), offers.sizes.max(), 3)), np.zeros(_MOST_CODES, np.int64)
    work = _Work(aim, offers, paid, kept, np.full(1, FIRST_BAND), np.zeros(3), np.zeros(3), by_code, order)
    now, free, alone, some = np.zeros(3), np.zeros_like(base), np.zeros_like(base), np.zeros_like(base)
    _add_rows(rows, once, 1.0, now)

    for rule in range(len(tests)):
        if not _length(tests[rule]):
            continue
        for word in range(words):
            free[word] = rows.reach[rule, word] & ~(twice[word] | once[word] & ~covers[rule, word])
            alone[word] = free[word] & covers[rule, word]
        _copy(now, work.others)
        _add_rows(rows, alone, -1.0, work.others)
        _copy(work.others, work.after)
        _offer(work, _Site(DROP_RULE, rule, 0, FIXED, False), 0, 0.0)
        for place in range(tests.shape[1]):
            if tests[rule, place].may_drop or tests[rule, place].form != FIXED:
                _meeting(free, bits, tests[rule], place, some)
                _changes(work, rows, bits, tests[rule], rule, place, some)
        if aim.band == 0 or work.others[HITS] + work.others[ALARMS] < now[HITS] + now[ALARMS]:
            _new_tests(work, rows, rule, alone)

    for candidate in range(len(rows.pool)):
        for word in range(words):
            some[word] = rows.pool[candidate, word] & ~once[word]
        _copy(now, work.after)
        _add_rows(rows, some, 1.0, work.after)
        if aim.band == 0 or work.after[HITS] > now[HITS]:
            _offer(work, _Site(ADD_RULE, candidate, 0, FIXED, False), 0, offers.pool_prices[candidate])


@inner_kernel
def _changes(work: _Work, rows: Rows, bits: Array, tests: Array, rule: int, place: int, rest: Array) -> None:
    """Dropping one test, and each other threshold or set for it. `rest` are the free rows that meet the other tests."""
    test = tests[place]
    if test.may_drop and _length(tests) > 1:
        _copy(work.others, work.after)
        _add_rows(rows, rest, 1.0, work.after)
        _offer(work, _Site(DROP_CONDITION, rule, place, FIXED, False), 0, 0.0)
    if test.form == FIXED:
        return
    by_code, passing = work.by_code[test.column], bits[test.bits]
    _clear(by_code, work.offers.sizes[test.column])
    for word in range(len(rest)):
        left = rest[word]
        while left:
            bit = lowest_bit(left)
            left &= left - np.uint64(1)
            code = np.int64(rows.codes[64 * word + bit, test.column])
            if code != MISSING and (test.form != MEMBERS or test.allowed >> code & 1):
                _add(rows.sums[64 * word + bit], 1.0, by_code[code])
            elif passing[word] >> np.uint64(bit) & np.uint64(1):  # no change bears on it, so it passes as it does now
                _add(rows.sums[64 * word + bit], 1.0, by_code[MISSING])
    site = _Site(CHANGE, rule, place, test.form, True)
    if test.form == MEMBERS:
        _sets(work, site, test.column, test.allowed, test.members)
    else:
        _bounds(work, site, test.column, test.first, test.last)


@inner_kernel
def _new_tests(work: _Work, rows: Rows, rule: int, alone: Array) -> None:
    """Each condition that could be added to a rule, which flags the rows `alone`."""
    offers, by_code = work.offers, work.by_code
    for column in range(len(offers.sizes)):
        _clear(by_code[column], offers.sizes[column])
    for word in range(len(alone)):
        left = alone[word]
        while left:
            row = 64 * word + lowest_bit(left)
            left &= left - np.uint64(1)
            for column in range(len(offers.sizes)):
                _add(rows.sums[row], 1.0, by_code[column, rows.codes[row, column]])
    for column in range(len(offers.sizes)):
        held = offers.held[column]
        if offers.forms[column] >> MEMBERS & 1:
            _sets(work, _Site(ADD_CONDITION, rule, column, MEMBERS, False), column, held, held)
        for form in (KEEPS_LOW, KEEPS_HIGH):
            for or_missing in range(held + 1 if offers.forms[column] >> form & 1 else 0):
                site = _Site(ADD_CONDITION, rule, column, form, or_missing == 1)
                _bounds(work, site, column, 1, offers.sizes[column] - 2)


@inner_kernel
def _bounds(work: _Work, site: _Site, column: int, first: int, last: int) -> None:
    """From the narrowest to the widest. Of thresholds that flag the same rows, the middle one has the widest margin."""
    by_code, size, keeps_low = work.by_code[column], work.offers.sizes[column], site.form == KEEPS_LOW
    _copy(work.others, work.after)
    if site.or_missing:
        _add(by_code[MISSING], 1.0, work.after)
    step = 1  # the codes that pass, and so the next one from that side
    while step < size - 1:
        _add(by_code[step if keeps_low else size - step], 1.0, work.after)
        start = step
        step += 1
        while work.aim.band > 0 and step < size - 1 and _is_empty(by_code[step if keeps_low else size - step]):
            step += 1
        low, high = (start, step - 1) if keeps_low else (size - step, size - 1 - start)
        low, high = max(low, first), min(high, last)
        if low <= high:
            _offer(work, site, (low + high) // 2, 0.0)


@inner_kernel
def _sets(work: _Work, site: _Site, column: int, allowed: int, members: int) -> None:
    """Other masks of the `allowed` codes than `members`. A code that no row at stake has stays as it is."""
    by_code, codes, order = work.by_code[column], work.offers.sizes[column], work.order
    size, idle = 0, members
    for code in range(codes):  # into `order`, the riskiest first
        if allowed >> code & 1 and (work.aim.band == 0 or not _is_empty(by_code[code])):
            idle &= ~(1 << code)
            rank = size
            while rank and _rate(by_code[order[rank - 1]]) < _rate(by_code[code]):
                order[rank] = order[rank - 1]
                rank -= 1
            order[rank], size = code, size + 1
    tries_all = work.aim.tries_all_sets and size <= MOST_FOR_ALL_SETS
    for number in range(1 << size if tries_all else _FAMILY_COUNT * size):
        family, pivot = divmod(number, max(size, 1))
        mask = 0 if family == _ONE_ALONE and not tries_all else idle
        _copy(work.others, work.after)
        if site.or_missing:
            _add(by_code[MISSING], 1.0, work.after)
        for rank in range(size):
            if tries_all:
                is_in = number >> rank & 1 == 1
            elif family == _RISKIEST:
                is_in = rank <= pivot
            elif family == _ONE_CHANGED:
                is_in = (members >> order[rank] & 1 == 1) != (rank == pivot)
            else:
                is_in = (rank == pivot) == (family == _ONE_ALONE)
            if is_in:
                mask |= 1 << order[rank]
                _add(by_code[order[rank]], 1.0, work.after)
        changed = popcount(np.uint64(mask ^ members))
        if changed and mask:
            named = min(changed, popcount(np.uint64(mask))) if site.kind == ADD_CONDITION else changed
            _offer(work, site, mask, work.offers.value_price * (named - 1))


@inlined_kernel
def _offer(work: _Work, site: _Site, choice: int, surcharge: float) -> None:
    """The move whose sums are in `work.after`."""
    aim, sums = work.aim, work.after
    paid, flagged = work.paid + work.offers.prices[site.kind] + surcharge, sums[HITS] + sums[ALARMS]
    excess = max(flagged - aim.max_flagged, 0.0) + max(sums[ALARMS] - aim.max_alarms, 0.0)
    if sums[HITS] < aim.min_precision * flagged:  # in rows too, to be of a size with the others
        excess += (aim.min_precision - sums[HITS] / flagged) * aim.volume
    if excess == 0:
        _keep(work, BEST, sums[GAIN] - paid - _TIE_BREAK * flagged, site, choice, paid)
    _keep(work, NEAREST, -excess, site, choice, paid)
    place = work.used[0] if aim.band == 0 else FIRST_BAND + int(flagged / aim.band)
    work.used[0] += 1
    if place < len(work.kept):
        _keep(work, place, sums[GAIN] - paid - aim.volume_price * flagged, site, choice, paid)


@inlined_kernel
def _keep(work: _Work, place: int, merit: float, site: _Site, choice: int, paid: float) -> None:
    move = work.kept[place]
    if merit > move.merit:
        move.merit, move.paid, move.choice, move.or_missing = merit, paid, choice, site.or_missing
        move.kind, move.rule, move.place, move.form = site.kind, site.rule, site.place, site.form
        _copy(work.after, move.sums)


@inner_kernel
def _meeting(within: Array, bits: Array, tests: Array, left_out: int, result: Array) -> None:
    for word in range(len(within)):
        result[word] = within[word]
    for place in range(len(tests)):
        if place != left_out and tests[place].bits >= 0:
            passing = bits[tests[place].bits]
            for word in range(len(within)):
                result[word] &= passing[word]


@inner_kernel
def _add_rows(rows: Rows, some: Array, sign: float, sums: Array) -> None:
    if rows.are_plain:
        flagged = hits = 0
        for word in range(np.uint64(len(some))):  # unsigned indices let the loop vectorise
            flagged += popcount(some[word])
            hits += popcount(some[word] & rows.positives[word])
        sums[GAIN] += sign * hits
        sums[HITS] += sign * hits
        sums[ALARMS] += sign * (flagged - hits)
        return
    for word in range(len(some)):
        left = some[word]
        while left:
            _add(rows.sums[64 * word + lowest_bit(left)], sign, sums)
            left &= left - np.uint64(1)


@inner_kernel
def _length(tests: Array) -> int:
    length = 0
    for place in range(len(tests)):
        length += tests[place].bits >= 0
    return length


@inlined_kernel
def _clear(by_code: Array, size: int) -> None:
    for code in range(size):
        by_code[code, GAIN] = by_code[code, HITS] = by_code[code, ALARMS] = 0.0


@inlined_kernel
def _add(sums: Array, sign: float, to: Array) -> None:
    for each in range(3):
        to[each] += sign * sums[each]


@inlined_kernel
def _copy(sums: Array, to: Array) -> None:
    for each in range(3):
        to[each] = sums[each]


@inlined_kernel
def _is_empty(sums: Array) -> bool:
    return bool(sums[HITS] + sums[ALARMS] == 0)


@inlined_kernel
def _rate(sums: Array) -> float:
    return float(sums[GAIN] / (sums[HITS] + sums[ALARMS])) if not _is_empty(sums) else 0.0
