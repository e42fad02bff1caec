"""One run of `bands`: choose the columns, fit their curves, merge those into bands, and give the bands their points."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.deciding import Addends
from rulekit.helpers import TellingSample, mean_and_spread, pack_bits, plural
from rulekit_plugins.selectors.scorecard.bands.curves import Curve, Total
from rulekit_plugins.selectors.scorecard.bands.merging import Band, Block, block_of
from rulekit_plugins.selectors.scorecard.bands.slots import slots_of
from rulekit_plugins.selectors.scorecard.fitting import Cells, LogLoss, Loss, SquaredLoss, fit
from rulekit_plugins.selectors.scorecard.prices import ANY_EFFECT, MORE_EFFECTS, combined
from rulekit_plugins.selectors.scorecard.rounding import short_points, whole_points
from rulekit_plugins.selectors.scorecard.solving import with_floor

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard.bands import BandsSelector

_CLEAR_EFFECT = 0.003  # the chance that some column of pure noise counts as clear
_FIRST_PASSES, _LAST_PASSES = 2, 5  # over the clear columns, and then over all that are used. More rank no better
_LEAST_PRICE, _PRICE_SHARE = 0.05, 0.0009  # of a band: in nats, and as a share of what all curves gain
_PRICE_WITHOUT_WEAK = 0.5  # the least, where the table has shown that it has no weak effects
_BLOCK_PRICE = 4  # in bands, beyond its own
_DEARER = 1.15  # the step by which prices rise until the card is small enough
_LEAST_ROWS, _LEAST_SHARE = 10, 0.05  # of a band, whichever is less
_SMOOTHING = 0.8  # how far each row's outcome is moved towards the curves before the points are fitted
_SHRINKAGE = 0.05  # of those points. The smoothing does most of that work


def solve(
    options: "BandsSelector",
    rules: rulekit.RuleSet,
    table: rulekit.Table,
    whole: rulekit.Table,
    context: rulekit.Context,
) -> rulekit.Scorecard:
    """`table` is `whole`, or a sample of it."""
    odds, cutoff = (None, None) if whole.numbers is not None else options.scale(whole)
    if sample := TellingSample.of(table, context.rng):
        table = sample.table
    positive = 1 if odds is None else table.class_index(odds.positive)
    loss, tamed = _losses(table, positive)
    curves = [
        Curve(slots, slots.of_rows(table), loss.weights, options.shrinkage)
        for slots in slots_of(rules, table, raises_second=positive == 1)
    ]
    total = Total(tamed)
    used = _fitted(curves, total, options.rule_price is None, context)
    price = options.rule_price
    if price is None:
        least = _LEAST_PRICE if len(used) == len(curves) else _PRICE_WITHOUT_WEAK
        price = max(least, _PRICE_SHARE * sum(curve.gain for curve in used))
    blocks = _blocks(options, used, price, min(_LEAST_ROWS, _LEAST_SHARE * table.effective_rows), context)
    base, points = _points(blocks, _smoothed(loss, total, table), odds)
    ifs, amounts = [], []
    for block, bands in sorted(zip(blocks, points, strict=True), key=lambda pair: -_influence(*pair)):
        for band, amount in _printed(block, bands):
            ifs.append(rulekit.Rule(block.curve.slots.conditions(band), table.thens[1]))
            amounts.append(amount)
    chosen = rulekit.RuleSet.from_rules(ifs)
    card = rulekit.Scorecard(table.apart_from_codes(chosen) or chosen, amounts, base, str(table.target), odds, cutoff)
    return card if odds is not None else with_floor(card, whole, context)


def _losses(table: rulekit.Table, positive: int) -> tuple[Loss, Loss]:
    """That of the points, and that of the curves, for which far values are pulled in."""
    if table.numbers is None:
        loss = LogLoss(table.evidence, (table.labels == positive).astype(float), _SHRINKAGE)
        return loss, loss
    real, (mean, spread) = SquaredLoss.of(table, _SHRINKAGE), mean_and_spread(table.tamed_numbers, table.evidence)
    spread = spread or real.spread
    return real, dataclasses.replace(real, outcomes=(table.tamed_numbers - mean) / spread, mean=mean, spread=spread)


def _smoothed(loss: Loss, total: Total, table: rulekit.Table) -> Loss:
    """Far values keep their full size, so that the card's total is right."""
    tamed = total.loss
    errors = tamed.outcomes - tamed.expected(total.scores)[0]
    errors -= np.average(errors, weights=loss.weights) if table.numbers is not None else 0
    if isinstance(loss, SquaredLoss) and isinstance(tamed, SquaredLoss):
        unit = tamed.spread / loss.spread
        return dataclasses.replace(
            loss, outcomes=loss.outcomes - _SMOOTHING * unit * errors, noise=total.noise * unit**2
        )
    return dataclasses.replace(loss, outcomes=loss.outcomes - _SMOOTHING * errors)


def _fitted(curves: list[Curve], total: Total, tests_luck: bool, context: rulekit.Context) -> list[Curve]:
    """The curves that are worth having. Weak ones are used only if, together, they tell more than luck would."""

    def refit(passes: int) -> None:
        for _ in range(passes):
            context.progress(f"fitting {plural(len(used), 'column')}")
            total.refit(used)

    def p_values() -> dict[Curve, float]:
        others = [curve for curve in curves if curve not in used]
        total.measure(others)
        return {curve: curve.p_value() for curve in others}

    used = [curve for curve in curves if curve.slots.is_fixed or not tests_luck]
    for _ in range(_FIRST_PASSES):  # a second look finds the columns that the first ones hid
        found = p_values()
        used += sorted((curve for curve in found if found[curve] * len(curves) < _CLEAR_EFFECT), key=found.__getitem__)
        refit(1)
    found, has_clear = p_values(), any(not curve.slots.is_fixed for curve in used)
    if combined(list(found.values())) < (MORE_EFFECTS if has_clear else ANY_EFFECT):
        used += sorted(found, key=found.__getitem__)
    if curves and not used:
        context.warn("No column does better than chance could, so none is used. To use them anyway, set rule_price.")
    refit(_LAST_PASSES)
    return used


def _blocks(
    options: "BandsSelector", curves: list[Curve], price: float, least_rows: float, context: rulekit.Context
) -> list[Block]:
    """The price rises until all that pay keep to `max_rules`. At each price, those that gain most take the room that
    there is, and the card that gains most on the way is kept."""
    tried: list[tuple[float, float, list[Block]]] = []
    while True:
        blocks = [block_of(curve, price, least_rows) for curve in curves]
        fixed = [block for block in blocks if block.curve.slots.is_fixed]
        paying = (block for block in blocks if not block.curve.slots.is_fixed and block.gain > _BLOCK_PRICE * price)
        most = options.max_blocks or len(blocks)
        if len(fixed) > most or _size(fixed) > options.max_rules:
            raise rulekit.InputError(
                f"Your cuts make {plural(_size(fixed), 'band')} in {plural(len(fixed), 'block')}. Raise "
                f"{'max_blocks' if len(fixed) > most else 'max_rules'}, or give fewer."
            )
        blocks = [*fixed, *sorted(paying, key=lambda block: -block.gain)][:most]
        kept: list[Block] = []
        for block in blocks:
            if _size([*kept, block]) <= options.max_rules:
                kept.append(block)
        tried.append((sum(block.gain + price * (len(block.bands) - 1) for block in kept), price, kept))
        if len(kept) == len(blocks):
            _, price, kept = max(tried, key=lambda each: each[0])
            context.facts["rule_price"] = round(price, 3)
            return kept
        curves = [block.curve for block in blocks]
        price = max(price * _DEARER * _size(blocks) / max(options.max_rules, _size(blocks) / 2), _LEAST_PRICE)


def _size(blocks: Sequence[Block]) -> int:
    return sum(len(block.bands) for block in blocks)


def _points(blocks: Sequence[Block], loss: Loss, odds: rulekit.Odds | None) -> tuple[float, list[Array]]:
    """The base, and the points of each block's bands. Those of a block come to about 0 over all rows."""
    terms = [_terms(block) for block in blocks]
    bits = [
        pack_bits(np.isin(np.arange(len(block.curve.rows)), _slots_in(block, term))[block.curve.of_rows])
        for block, of_block in zip(blocks, terms, strict=True)
        for term in of_block.T
    ]
    words = len(pack_bits(np.ones(len(loss.weights), bool)))
    cells = Cells.of(np.array(bits, np.uint64).reshape(len(bits), words), loss.weights, loss.outcomes)
    ways = ([*block.ways, *[0] * (len(block.bands) - 1 - len(block.ways))] for block in blocks)
    signs = np.array([0, *itertools.chain(*ways)])
    fitted = fit(loss, cells, np.zeros(len(signs)), signs)
    if isinstance(loss, SquaredLoss):
        amounts = short_points(loss, fitted, signs)[0]
    else:
        assert odds is not None
        amounts = whole_points(loss, fitted, signs, odds)[0]
    places = Addends(float(amounts[0]), tuple(amounts[1:].tolist())).decimals
    base, points, start = float(amounts[0]), [], 1
    for block, of_block in zip(blocks, terms, strict=True):
        own = of_block @ amounts[start : start + of_block.shape[1]]
        middle = round(float(np.average(own, weights=_rows_of(block))), places)
        base, start = round(base + middle, places), start + of_block.shape[1]
        points.append((own - middle).round(places))
    return base, points


def _terms(block: Block) -> Array:
    """[band, term]. A band in an order adds a step to the one before it, so that a sign can keep it to its way."""
    terms, ordered = np.eye(len(block.bands)), len(block.ways) + 1
    terms[:ordered, :ordered] = np.tri(ordered)
    return terms[:, 1:]


def _slots_in(block: Block, is_in: Array) -> list[int]:
    return list(itertools.chain(*itertools.compress(block.bands, is_in)))


def _rows_of(block: Block) -> Array:
    return np.array([block.curve.rows[band].sum() for band in block.bands])


def _influence(block: Block, points: Array) -> float:
    return float(np.float32(np.average(np.abs(points), weights=_rows_of(block))))


def _printed(block: Block, points: Array) -> Iterator[tuple[Band, float]]:
    """Neighbours with the same points become one band, unless the user cut them. A block of one band says nothing."""
    slots, lines = block.curve.slots, list(zip(block.bands, points.tolist(), strict=True))
    usual = [line for line in lines if line[0][0] < slots.usual]
    others = lines[len(usual) :]
    if slots.cuts is None and not slots.direction:
        usual.sort(key=lambda line: line[1])
    if not slots.is_fixed:
        alike = itertools.groupby(usual, key=lambda line: line[1])
        usual = [(sorted(slot for band, _ in same for slot in band), amount) for amount, same in alike]
    if slots.is_fixed or np.ptp(points):
        yield from (*usual, *others)
