"""The local search's kernels: drop a few rules, insert the best ones, prune, and accept or not.

A list is an array of moves with its default class after the last. Its *marks* are bitsets: row 0 holds
the rows that it gets wrong and, under limits, row 1 holds the false positives and negatives.
"""

import numpy as np

from rulekit.compiled import Array, inner_kernel, kernel, lowest_bit, popcount
from rulekit_plugins.selectors.orl.search.lanes import LANES, common, load, store, zeros
from rulekit_plugins.selectors.orl.search.problem import NEVER, Pool, Rows, write_bits

_PRICING_WORDS = 128
EVEN = 4
"""The tilt at which a row put right counts as much as a row put wrong."""
_TILTS = (1, 1, 2, 4, 4, 4, 4, 6, 8, 12, 20)


@inner_kernel
def _random(state: Array, count: int) -> int:
    """A number below `count`, by splitmix64: the same on every machine."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed >> np.uint64(33)) % count  # type: ignore[return-value]


@inner_kernel
def _decide(rows: Rows, covered: Array, label: int, marks: Array) -> None:
    """Update `marks` for the `covered` rows being given the class `label`."""
    for kind in range(len(marks)):
        for actual in range(len(rows.starts) - 1):
            is_mistake = actual != label if kind == 0 else (actual == rows.positive) != (label == rows.positive)
            fill = -1 if is_mistake else 0
            for word in range(np.uint64(rows.starts[actual]), np.uint64(rows.starts[actual + 1])):
                marks[kind, word] = marks[kind, word] & ~covered[word] | covered[word] & fill


@inner_kernel
def _mark(rows: Rows, covers: Array, moves: Array, size: int, marks: Array) -> None:
    classes = len(rows.starts) - 1
    _decide(rows, rows.present, moves[size], marks)
    for position in range(size - 1, -1, -1):
        _decide(rows, covers[moves[position] // classes], moves[position] % classes, marks)


@inner_kernel
def _reach(rows: Rows, covers: Array, moves: Array, position: int, reaching: Array) -> None:
    """Fill `reaching[p]` with the rows that reach place p, up to `position`."""
    _copy(rows.present, reaching[0], len(rows.present))
    for above in range(position):
        covered, before, after = (covers[moves[above] // (len(rows.starts) - 1)], reaching[above], reaching[above + 1])
        for word in range(len(covered)):
            after[word] = before[word] & ~covered[word]


@inner_kernel
def _weigh(rows: Rows, bits: Array, start: int, stop: int) -> int:
    total = 0
    for word in range(np.uint64(start), np.uint64(stop)):
        total += popcount(bits[word]) * rows.weights[word]
    return total


@inner_kernel
def _mistakes(rows: Rows, marks: Array) -> tuple[float, float]:
    false_positives = false_negatives = 0.0
    for actual in range(len(rows.starts) - 1 if rows.positive >= 0 else 0):
        count = _weigh(rows, marks[1], rows.starts[actual], rows.starts[actual + 1]) * rows.rows_a_unit[actual]
        if actual == rows.positive:
            false_negatives = count
        else:
            false_positives += count
    return false_positives, false_negatives


@inner_kernel
def _excess(rows: Rows, false_positives: float, false_negatives: float) -> float:
    """By how many rows the limits are broken."""
    if rows.positive < 0:
        return 0.0
    return float(max(false_positives - rows.allowed[0], 0.0) + max(false_negatives - rows.allowed[1], 0.0))


@inner_kernel
def _cost(rows: Rows, pool: Pool, moves: Array, size: int, marks: Array, uses: Array) -> tuple[int, float]:
    """The list's objective and its excess. It leaves in `uses` how many rules use each priced column."""
    classes = len(rows.starts) - 1
    cost = _weigh(rows, marks[0], 0, len(rows.weights)) + rows.length_costs[size]
    for column in range(len(uses)):
        uses[column] = 0
    for position in range(size):
        antecedent = moves[position] // classes
        cost += pool.costs[antecedent // LANES, moves[position] % classes, antecedent % LANES]
        for column in pool.columns[antecedent]:
            if column >= 0:
                cost += rows.column_costs[column] * (uses[column] == 0)
                uses[column] += 1
    false_positives, false_negatives = _mistakes(rows, marks)
    return cost, _excess(rows, false_positives, false_negatives)


@inner_kernel
def _count(
    rows: Rows, bits: Array, first: int, start: int, stop: int, reaching: Array, marked: Array, counts: Array
) -> None:
    """For one block and each class, weigh the reaching rows that each lane covers: marked, then unmarked.

    It reads words `start` to `stop`, the block's word 0 being vector number `first` of `bits`.
    """
    for actual in range(len(rows.starts) - 1):
        every, wrong = zeros(), zeros()
        for word in range(np.uint64(max(rows.starts[actual], start)), np.uint64(min(rows.starts[actual + 1], stop))):
            covered = load(bits, first + np.int64(word)) & reaching[word]
            every = every + common(covered, -1) * rows.weights[word]
            wrong = wrong + common(covered, marked[word]) * rows.weights[word]
        store(counts, 2 * actual, wrong)
        store(counts, 2 * actual + 1, every - wrong)


@inner_kernel
def _best_move(
    rows: Rows,
    pool: Pool,
    reaching: Array,
    marks: Array,
    uses: Array,
    tilt: int,
    banned: int,
    price: float,
    counts: Array,
) -> int:
    """The move that gains most if inserted where the `reaching` rows arrive, or -1 if there is none."""
    classes, words = len(rows.starts) - 1, len(rows.weights)
    false_positives, false_negatives = _mistakes(rows, marks)
    excess = _excess(rows, false_positives, false_negatives)
    most_relief = int(min(EVEN * price * excess, NEVER / 2))
    best, best_gain = -1, -NEVER
    for block in range(len(pool.bits)):
        _count(rows, pool.bits, block * words, 0, words, reaching, marks[0], counts[0])
        right, counted = zeros(), False
        for actual in range(classes):
            right = right + load(counts, 2 * actual + 1)
        for label in range(classes):
            gains = load(counts, 2 * label) * tilt - (right - load(counts, 2 * label + 1)) * EVEN
            gains = gains - load(pool.costs, block * classes + label) * min(tilt, EVEN)
            hopeful = best_gain - most_relief < gains
            if hopeful:
                store(counts[2], 0, gains)
            while hopeful:
                lane = lowest_bit(hopeful)
                hopeful &= hopeful - 1
                antecedent, gain = block * LANES + lane, counts[2, 0, lane]
                if pool.costs[block, label, lane] == NEVER or antecedent == banned:
                    continue
                for column in pool.columns[antecedent]:
                    gain -= EVEN * rows.column_costs[column] if column >= 0 and uses[column] == 0 else 0
                if rows.positive >= 0:
                    if not counted:
                        _count(rows, pool.bits, block * words, 0, words, reaching, marks[1], counts[1])
                        counted = True
                    after = _excess_after(rows, counts[1], lane, label, false_positives, false_negatives)
                    gain += int(max(min(EVEN * price * (excess - after), NEVER / 2), -NEVER / 2))
                if gain > best_gain:
                    best, best_gain = antecedent * classes + label, gain
    return best


@inner_kernel
def _excess_after(
    rows: Rows, counts: Array, lane: int, label: int, false_positives: float, false_negatives: float
) -> float:
    for actual in range(len(rows.starts) - 1):
        mends = (actual == rows.positive) == (label == rows.positive)
        change = (-counts[2 * actual, lane] if mends else counts[2 * actual + 1, lane]) * rows.rows_a_unit[actual]
        if actual == rows.positive:
            false_negatives += change
        else:
            false_positives += change
    return _excess(rows, false_positives, false_negatives)


@inner_kernel
def _copy(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@inner_kernel
def _insert(moves: Array, size: int, position: int, move: int) -> None:
    for index in range(size, position - 1, -1):
        moves[index + 1] = moves[index]
    moves[position] = move


@inner_kernel
def _remove(moves: Array, size: int, position: int) -> int:
    move: int = moves[position]
    for index in range(position, size):
        moves[index] = moves[index + 1]
    return move


@inner_kernel
def _prune(
    rows: Rows,
    pool: Pool,
    covers: Array,
    moves: Array,
    size: int,
    price: float,
    work: Array,
    reaching: Array,
    uses: Array,
) -> int:
    """From the bottom up, drop each rule that does not pay for itself. Returns the new size."""
    classes, kinds = len(rows.starts) - 1, work.shape[1]
    marks, below, without = work[0], work[1], work[2]
    _reach(rows, covers, moves, size, reaching)
    _mark(rows, covers, moves, size, marks)
    _decide(rows, rows.present, moves[size], below)
    cost, excess = _cost(rows, pool, moves, size, marks, uses)
    for position in range(size - 1, -1, -1):
        for kind in range(kinds):
            for word in range(len(rows.weights)):
                here = reaching[position, word]
                without[kind, word] = marks[kind, word] & ~here | below[kind, word] & here
        move = _remove(moves, size, position)
        new_cost, new_excess = _cost(rows, pool, moves, size - 1, without, uses)
        if new_cost - cost <= price * (excess - new_excess):
            size, cost, excess, marks, without = size - 1, new_cost, new_excess, without, marks
        else:
            _insert(moves, size - 1, position, move)
            _decide(rows, covers[move // classes], move % classes, below)
    return size


@inner_kernel
def _ruin(moves: Array, size: int, classes: int, state: Array) -> tuple[int, int, int]:
    """Drop a few rules, or now and then many. Returns how many, the place of the last, and its antecedent."""
    if size > 1 and _random(state, 4) == 0:
        move = _remove(moves, size, _random(state, size))
        _insert(moves, size - 1, _random(state, size), move)
    if classes > 2 and _random(state, 20) == 0:
        moves[size] = _random(state, classes)
    dropped = min(_random(state, 4) if _random(state, 8) else _random(state, 16), size)
    position, antecedent = size, -1
    for left in range(size, size - dropped, -1):
        position = _random(state, left)
        antecedent = _remove(moves, left, position) // classes
    return dropped, position, antecedent


@kernel
def anneal(
    rows: Rows,
    pool: Pool,
    covers: Array,
    start: Array,
    steps: int,
    heat: float,
    price: float,
    state: Array,
    stop: Array,
) -> tuple[Array, Array, int]:
    """Improve the list `start`, cooling from `heat` to 0. A row beyond the limits costs `price`.

    `covers` has each antecedent's bitset. Returns the last list, the best that meets the limits, and its cost.
    """
    classes, longest = len(rows.starts) - 1, len(rows.length_costs) - 1
    current, trial, best = (
        np.empty(longest + 2, np.int64),
        np.empty(longest + 2, np.int64),
        np.empty(longest + 2, np.int64),
    )
    work = np.zeros((3, 2 if rows.positive >= 0 else 1, len(rows.weights)), np.int64)
    marks, reaching = work[0], np.empty((longest + 1, len(rows.weights)), np.int64)
    uses, counts = np.zeros(len(rows.column_costs), np.int64), np.empty((3, 2 * classes, LANES), np.int64)
    _copy(start, current, len(start))
    current_size, current_value, best_size, best_cost = len(start) - 1, np.inf, -1, NEVER
    for step in range(steps + 1):
        size = current_size
        _copy(current, trial, size + 1)
        if step:
            if stop[0]:
                break
            dropped, position, banned = _ruin(trial, size, classes, state)
            size, banned = size - dropped, banned if _random(state, 2) else -1
            # A low tilt rebuilds from pure rules. A high one picks a broad rule, for exceptions to go above.
            tilt = _TILTS[_random(state, len(_TILTS))]
            for inserted in range(min(dropped + _random(state, 2) + (tilt > EVEN), longest - size)):
                if inserted == 1 and tilt > EVEN:
                    position, tilt = _random(state, position + 1), EVEN
                elif inserted or _random(state, 2):
                    position = min(_random(state, size + 1 + size // 3), size)
                _mark(rows, covers, trial, size, marks)
                _cost(rows, pool, trial, size, marks, uses)
                _reach(rows, covers, trial, position, reaching)
                move = _best_move(rows, pool, reaching[position], marks, uses, tilt, banned, price, counts)
                if move >= 0:
                    _insert(trial, size, position, move)
                    size += 1
            size = _prune(rows, pool, covers, trial, size, price, work, reaching, uses)
        _mark(rows, covers, trial, size, marks)
        cost, excess = _cost(rows, pool, trial, size, marks, uses)
        if excess == 0 and cost < best_cost:
            best_size, best_cost = size, cost
            _copy(trial, best, size + 1)
        if cost + price * excess <= current_value + heat * (1 - step / steps) * _random(state, 1024) / 1024:
            current, trial, current_size, current_value = trial, current, size, cost + price * excess
    return current[: current_size + 1], best[: best_size + 1], best_cost


@kernel
def situation(rows: Rows, covers: Array, moves: Array, position: int) -> Array:
    """The rows that reach `position` of a list, and the rows that the list gets wrong."""
    result = np.zeros((position + 2, len(rows.weights)), np.int64)
    _reach(rows, covers, moves, position, result)
    _mark(rows, covers, moves, len(moves) - 1, result[-1:])
    return result[-2:]


@kernel
def appraise(rows: Rows, conditions: Array, ids: Array, situations: Array, tilts: Array) -> Array:
    """The gain before penalties of each antecedent in `ids`: [situation, block, class, lane].

    Bitsets are made a tile at a time, so the pool may be far larger than memory.
    """
    classes, words, blocks = len(rows.starts) - 1, len(rows.weights), -(-len(ids) // LANES)
    gains = np.zeros((len(situations), blocks, classes, LANES), np.int64)
    bits, counts = np.empty((1, _PRICING_WORDS, LANES), np.int64), np.empty((2 * classes, LANES), np.int64)
    for start in range(0, words, _PRICING_WORDS):
        for block in range(blocks):
            write_bits(conditions, ids[block * LANES : (block + 1) * LANES], start, bits)
            _add_gains(rows, bits, start, situations, tilts, counts, gains, block)
    return gains


@inner_kernel
def _add_gains(
    rows: Rows, bits: Array, start: int, situations: Array, tilts: Array, counts: Array, gains: Array, block: int
) -> None:
    classes = len(rows.starts) - 1
    for index in range(len(situations)):
        _count(rows, bits, -start, start, start + _PRICING_WORDS, situations[index, 0], situations[index, 1], counts)
        right = zeros()
        for actual in range(classes):
            right = right + load(counts, 2 * actual + 1)
        for label in range(classes):
            place = (index * gains.shape[1] + block) * classes + label
            gain = load(counts, 2 * label) * tilts[index] - (right - load(counts, 2 * label + 1)) * EVEN
            store(gains, place, load(gains, place) + gain)
