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
MOST_FOR_ALL_SETS = 8  # codes. Of more, the sets that are tried are those of the riskiest values, and single changes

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
    forms: Array  # [rule, column]: a bit for each form of test that may be added
    prices: Array  # by kind
    value_price: float  # for each value after the first that a set gains or loses
    pool_prices: Array


class Aim(NamedTuple):
    max_flagged: float
    max_alarms: float
    min_precision: float
    band: float  # the width of a band of volume. With 0, every move is kept
    volume_price: float  # what a flagged row is taken to cost, to choose within a band
    tries_all_sets: bool


class _Place(NamedTuple):
    """What the moves of one test have in common."""

    kind: int
    rule: int
    place: int
    form: int
    paid: float


@kernel
def weigh_moves(
    rows: Rows, offers: Offers, aim: Aim, bits: Array, tests: Array, base: Array, paid: float, kept: Array
) -> int:
    """Fill `kept`, whose merits start at minus infinity, and return how many of its places are in use.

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
    now, others, after = np.zeros(3), np.zeros(3), np.zeros(3)
    free, some = np.zeros(words, np.uint64), np.zeros(words, np.uint64)
    by_code, order = np.zeros((len(offers.sizes), max(offers.sizes.max(), 64), 3)), np.zeros(64, np.int64)
    count = np.full(1, FIRST_BAND)
    _add_rows(rows, once, 1.0, now)

    for rule in range(len(tests)):
        if not _length(tests[rule]):
            continue
        for word in range(words):
            free[word] = rows.reach[rule, word] & ~(twice[word] | once[word] & ~covers[rule, word])
            some[word] = free[word] & covers[rule, word]
        _copy(now, others)
        _add_rows(rows, some, -1.0, others)
        _offer(
            aim, _Place(DROP_RULE, rule, 0, FIXED, paid + offers.prices[DROP_RULE]), 0, False, 0.0, others, kept, count
        )
        if aim.band == 0 or others[HITS] + others[ALARMS] < now[HITS] + now[ALARMS]:
            _new_tests(rows, offers, aim, rule, some, paid, others, by_code, order, after, kept, count)
        for place in range(tests.shape[1]):
            if tests[rule, place].may_drop or tests[rule, place].form != FIXED:
                _meeting(free, bits, tests[rule], place, some)
                _changes(
                    rows,
                    offers,
                    aim,
                    bits,
                    tests[rule],
                    rule,
                    place,
                    some,
                    paid,
                    others,
                    by_code[0],
                    order,
                    after,
                    kept,
                    count,
                )

    for candidate in range(len(rows.pool)):
        for word in range(words):
            some[word] = rows.pool[candidate, word] & ~once[word]
        _copy(now, after)
        _add_rows(rows, some, 1.0, after)
        if after[HITS] > now[HITS] or aim.band == 0:
            _offer(
                aim,
                _Place(ADD_RULE, candidate, 0, FIXED, paid + offers.pool_prices[candidate]),
                0,
                False,
                0.0,
                after,
                kept,
                count,
            )
    return int(count[0]) if aim.band == 0 else len(kept)


@inner_kernel
def _new_tests(
    rows: Rows, offers: Offers, aim: Aim, rule: int, alone: Array, paid: float, others: Array, by_code: Array,
    order: Array, after: Array, kept: Array, count: Array,
) -> None:  # fmt: skip
    """Each condition that could be added to a rule, which flags the rows `alone`."""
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
        size, held = offers.sizes[column], offers.held[column]
        for form in range(KEEPS_LOW, MEMBERS + 1):
            if offers.forms[rule, column] >> form & 1:
                where = _Place(ADD_CONDITION, rule, column, form, paid + offers.prices[ADD_CONDITION])
                if form == MEMBERS:
                    _sets(
                        aim, where, offers.value_price, by_code[column], held, held, others, order, after, kept, count
                    )
                else:
                    for or_missing in range(held + 1):
                        _bounds(
                            aim, where, by_code[column], size, 1, size - 2, or_missing == 1, others, after, kept, count
                        )


@inner_kernel
def _changes(
    rows: Rows, offers: Offers, aim: Aim, bits: Array, tests: Array, rule: int, place: int, rest: Array, paid: float,
    others: Array, by_code: Array, order: Array, after: Array, kept: Array, count: Array,
) -> None:  # fmt: skip
    """Dropping one test, and each other threshold or set for it. `rest` are the free rows that meet the other tests."""
    test = tests[place]
    if test.may_drop and _length(tests) > 1:
        _copy(others, after)
        _add_rows(rows, rest, 1.0, after)
        _offer(
            aim,
            _Place(DROP_CONDITION, rule, place, FIXED, paid + offers.prices[DROP_CONDITION]),
            0,
            False,
            0.0,
            after,
            kept,
            count,
        )
    if test.form == FIXED:
        return
    size, passing = offers.sizes[test.column], bits[test.bits]
    _clear(by_code, size)
    for word in range(len(rest)):
        left = rest[word]
        while left:
            bit = lowest_bit(left)
            left &= left - np.uint64(1)
            code = np.int64(rows.codes[64 * word + bit, test.column])
            if code == MISSING or (test.form == MEMBERS and not test.allowed >> code & 1):  # these fare as they do now
                if passing[word] >> np.uint64(bit) & np.uint64(1):
                    _add(rows.sums[64 * word + bit], 1.0, by_code[MISSING])
            else:
                _add(rows.sums[64 * word + bit], 1.0, by_code[code])
    where = _Place(CHANGE, rule, place, test.form, paid + offers.prices[CHANGE])
    if test.form == MEMBERS:
        _sets(aim, where, offers.value_price, by_code, test.allowed, test.members, others, order, after, kept, count)
    else:
        _bounds(aim, where, by_code, size, test.first, test.last, True, others, after, kept, count)


@inner_kernel
def _bounds(
    aim: Aim, where: _Place, by_code: Array, size: int, first: int, last: int, or_missing: bool, others: Array,
    after: Array, kept: Array, count: Array,
) -> None:  # fmt: skip
    """From the narrowest to the widest. Of thresholds that flag the same rows, the middle one has the widest margin."""
    _copy(others, after)
    if or_missing:
        _add(by_code[MISSING], 1.0, after)
    keeps_low, step = where.form == KEEPS_LOW, 1
    while step < size - 1:
        _add(by_code[step if keeps_low else size - step], 1.0, after)
        start = step
        step += 1
        while aim.band > 0 and step < size - 1 and _is_empty(by_code[step if keeps_low else size - step]):
            step += 1
        low, high = (start, step - 1) if keeps_low else (size - step, size - 1 - start)
        low, high = max(low, first), min(high, last)
        if low <= high:
            _offer(aim, where, (low + high) // 2, or_missing, 0.0, after, kept, count)


@inner_kernel
def _sets(
    aim: Aim, where: _Place, value_price: float, by_code: Array, allowed: int, members: int, others: Array,
    order: Array, after: Array, kept: Array, count: Array,
) -> None:  # fmt: skip
    """Other masks of the `allowed` codes than `members`. A code that no row at stake has stays as it is."""
    size, unused = 0, members
    for code in range(63):
        if allowed >> code & 1 and (aim.band == 0 or not _is_empty(by_code[code])):
            unused &= ~(1 << code)
            at = size
            while at and _rate(by_code[order[at - 1]]) < _rate(by_code[code]):
                order[at] = order[at - 1]
                at -= 1
            order[at], size = code, size + 1
    tries_all = aim.tries_all_sets and size <= MOST_FOR_ALL_SETS
    for number in range(1 << size if tries_all else 4 * size):
        mask, way, at = unused, number // size if size else 0, number % size if size else 0
        for rank in range(size):
            if tries_all:
                is_in = number >> rank & 1 == 1
            elif way == 0:  # the riskiest
                is_in = rank <= at
            elif way == 1:  # one more or one less
                is_in = (members >> order[rank] & 1 == 1) != (rank == at)
            else:  # one alone, or all but one
                is_in = (rank == at) == (way == 2)
            mask |= is_in << order[rank]
        if not tries_all and way == 2:
            mask &= ~unused
        changed = popcount(np.uint64(mask ^ members))
        if changed and mask:
            _copy(others, after)
            for code in range(63):
                if mask >> code & 1 or (code == MISSING and where.kind == CHANGE):
                    _add(by_code[code], 1.0, after)
            named = min(changed, popcount(np.uint64(mask))) if where.kind == ADD_CONDITION else changed
            _offer(aim, where, mask, False, value_price * (named - 1), after, kept, count)


@inner_kernel
def _offer(
    aim: Aim, where: _Place, choice: int, or_missing: bool, surcharge: float, sums: Array, kept: Array, count: Array
) -> None:
    paid, flagged = where.paid + surcharge, sums[HITS] + sums[ALARMS]
    excess = max(flagged - aim.max_flagged, sums[ALARMS] - aim.max_alarms, 0.0)
    excess += max(aim.min_precision - sums[HITS] / flagged, 0.0) * 1e6 if flagged > 0 else 0.0
    for target in range(FIRST_BAND + 1):
        place, merit = target, sums[GAIN] - paid - (aim.volume_price if target == FIRST_BAND else 1e-9) * flagged
        if target == NEAREST:
            merit = -excess
        elif target == BEST and excess > 0:
            continue
        elif target == FIRST_BAND and aim.band == 0:
            place = count[0]
            count[0] += 1
        elif target == FIRST_BAND:
            place += int(flagged / aim.band)
        if place < len(kept) and merit > kept[place].merit:
            move = kept[place]
            move.merit, move.paid, move.choice, move.or_missing = merit, paid, choice, or_missing
            move.kind, move.rule, move.place, move.form = where.kind, where.rule, where.place, where.form
            _copy(sums, move.sums)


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
        for word in range(np.uint64(len(some))):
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
