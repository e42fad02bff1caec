"""The questions that the quick search leaves, put to Z3.

Formulas are in exact arithmetic, as they are on SQL's decimals. An amount is a fraction, so that a ratio set against
a number stays a linear problem. A text is a number too, its place in the alphabet, and whether it fits a pattern is a
truth of its own. `texts` then looks for such a text, and Z3 is told if there is none.

Questions are written as SMT-LIB, which Z3 reads far faster than it builds terms.
"""

import bisect
import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import z3

from rulekit.proving.boxes import Box, Space, Undecided
from rulekit.proving.texts import text_for
from rulekit.proving.variables import MISSING, Row, Variable, runs_of
from rulekit.reading.times import TIME_KINDS
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Cell, Constant, Like
from rulekit.table.calculating import COMPARISONS, Calculator
from rulekit.values import Value, value_text

_ONE = "1.0"
_GRIDS = (Fraction(1), Fraction(1, 100), Fraction(1, 1024))  # on which floats mostly come to the exact result
_SECONDS_FOR_A_GRID = 0.25  # since whole numbers can make an easy question a hard one
_TIMER_SLACK = 0.1  # seconds, far more than Z3 ever stops short of a time limit
_OPERATORS = {"==": "=", "!=": "distinct"}


class _Term(NamedTuple):
    """A cell. A truth has only `top`. `bottom` is positive."""

    top: str
    bottom: str = _ONE
    missing: str = "false"


def rows_outside(space: Space, box: Box, others: Sequence[Box], deadline: float) -> Iterator[Row]:
    """No row if the others cover the box. Otherwise one, and then rounder ones in case floats misplace that."""
    script = _Script(space, [box, *others])
    claims = [script.inside(box), *(f"(not {script.inside(other)})" for other in others)]
    solver = z3.SimpleSolver(ctx=_context(threading.get_ident()))
    solver.from_string("\n".join([*script.lines, *script.on_named_texts(), *(f"(assert {claim})" for claim in claims)]))

    def next_row(end: float) -> Row | None:
        while _is_possible(solver, end):
            found = script.row(solver.model())
            if isinstance(found, dict):
                return found
            solver.from_string(f"(assert (not {_all(found)}))")
        return None

    if (first := next_row(deadline)) is None:
        return
    yield first
    for grid in _GRIDS if script.amounts else ():
        solver.push()
        solver.from_string(script.on_grid(grid))
        with contextlib.suppress(Undecided):
            if (rounder := next_row(min(deadline, time.monotonic() + _SECONDS_FOR_A_GRID))) is not None:
                yield rounder
        solver.pop()


@functools.cache
def _context(thread: int) -> Any:
    """Making one takes longer than most questions, and no two threads may share one."""
    return z3.Context()


def _is_possible(solver: Any, deadline: float) -> bool:
    if time.monotonic() > deadline:
        raise Undecided
    solver.set("timeout", int(min(max(1000 * (deadline - time.monotonic()), 1), 2**31)))
    answer = solver.check()
    if answer == z3.unknown:
        # Z3 takes Ctrl-C for itself, and may give the same reason as when its time is up.
        is_early = time.monotonic() < deadline - _TIMER_SLACK
        was_stopped = solver.reason_unknown() in ("canceled", "interrupted from keyboard")
        raise KeyboardInterrupt if is_early and was_stopped else Undecided
    return bool(answer == z3.sat)


class _Script(Calculator[_Term]):
    """Declarations for some boxes. A column that none of their formulas uses is just the number of its slot."""

    def __init__(self, space: Space, boxes: Sequence[Box]) -> None:
        self.lines: list[str] = []
        self._space, self._symbols = space, dict[Variable, str]()
        self._in_formulas = {each for box in boxes for variable in box for each in space.behind(variable)}
        self._named: dict[str, str] = {}  # the symbol of each text that is named
        self._likes: dict[tuple[Variable, Like], str] = {}  # that of whether some other text fits a pattern
        self._orders_texts = False
        self._cell, self._among = functools.cache(self._new_cell), functools.cache(self._new_among)

    def inside(self, box: Box) -> str:
        return _all(self._among(variable, mask) for variable, mask in box.items())

    @property
    def amounts(self) -> list[Variable]:
        return [each for each in self._symbols if each in self._in_formulas and each.kind != "text"]

    def on_grid(self, grid: Fraction) -> str:
        """A date's grid is in days."""
        units = [(*TIME_KINDS[each.kind].round_steps, 1)[0] if each.kind in TIME_KINDS else 1 for each in self.amounts]
        steps = (_number(grid * int(unit)) for unit in units)
        tests = (f"(is_int (/ {self._symbols[each]} {step}))" for each, step in zip(self.amounts, steps, strict=True))
        return f"(assert {_all(tests)})"

    def on_named_texts(self) -> Iterator[str]:
        """The last lines, once all texts have been named: their ranks, and which patterns they fit."""
        named = sorted(self._named)
        yield from (f"(assert (= {self._named[text]} {rank}.0))" for rank, text in enumerate(named))
        for (variable, like), fits in self._likes.items():
            column = self._space.columns({variable.name: variable.column_of(named)}, len(named))
            for text, does in zip(named, column(Derived(like)).data.tolist(), strict=True):
                yield f"(assert (=> (= {self._symbols[variable]} {self._named[text]}) (= {fits} {_truth(does)})))"

    def row(self, model: Any) -> Row | list[str]:
        """The row of a solution. If no text is as that needs, some tests that cannot all hold."""

        def holds(symbol: str) -> bool:
            return bool(z3.is_true(model.eval(z3.Bool(symbol, model.ctx), model_completion=True)))

        cells: Row = {}
        ranks: dict[Fraction, list[Variable]] = {}
        for variable, symbol in self._symbols.items():
            entry = _fraction(model.eval(z3.Real(symbol, model.ctx), model_completion=True))
            if variable not in self._in_formulas:
                cells[variable] = variable.cell(int(entry))
            elif holds(f"{symbol}_missing"):
                cells[variable] = None
            elif variable.kind == "text":
                ranks.setdefault(entry, []).append(variable)
            else:
                cells[variable] = variable.value(float(round(entry) if variable.kind in TIME_KINDS else entry))
        named, made = sorted(self._named), list[str]()
        for rank, equal in sorted(ranks.items()):
            if rank.denominator == 1 and 0 <= rank < len(named):
                text = named[int(rank)]
            elif isinstance(found := self._new_text(equal, rank, holds, made), str):
                made.append(text := found)
            else:
                return found
            cells |= dict.fromkeys(equal, text)
        return cells

    def _new_text(
        self, equal: Sequence[Variable], rank: Fraction, holds: Callable[[str], bool], made: Sequence[str]
    ) -> str | list[str]:
        """One for columns that are equal. It is none that is named, and it comes after those `made` so far."""
        named, symbol = sorted(self._named), self._symbols[equal[0]]
        place = bisect.bisect(range(len(named)), rank)
        low, high = [None, *named, None][place : place + 2] if self._orders_texts else (None, None)
        likes = {own: (like, holds(own)) for (variable, like), own in self._likes.items() if variable in equal}

        def find(some: Iterable[str], taken: Sequence[str], above: str | None) -> str | None:
            return text_for([likes[each] for each in some], {*taken}, above, high)

        if (text := find(likes, named, low)) is not None:
            after = max([low or "", *made]) if self._orders_texts and made else low
            return find(likes, [*named, *made], after) or text  # failing which the evaluator turns the row down
        needed = list(likes)
        for own in likes:
            rest = [each for each in needed if each != own]
            needed = needed if find(rest, named, low) else rest
        tests = [f"(= {symbol} {self._symbols[each]})" for each in equal]
        tests += [f"(distinct {symbol} {each})" for each in self._named.values()]
        tests += [f"({op} {symbol} {self._named[end]})" for op, end in ((">", low), ("<", high)) if end is not None]
        return [*tests, *(own if likes[own][1] else f"(not {own})" for own in needed)]

    def _text_named(self, text: Value) -> str:
        if (text := value_text(text)) not in self._named:
            self._named[text] = self._declared("Real")
        return self._named[text]

    def _declared(self, sort: str) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"(declare-const {name} {sort})")
        return name

    def _defined(self, sort: str, expression: str) -> str:
        """A name for it, so that what is used twice is written once."""
        name = f"t{len(self.lines)}"
        self.lines.append(f"(define-fun {name} () {sort} {expression})")
        return name

    def _new_cell(self, variable: Variable) -> _Term:
        if isinstance(variable.name, Derived):
            term = self.worked_out(variable.name)
            return _Term(f"(ite {term.top} 1.0 0.0)") if variable.name.formula.is_truth else term
        symbol = self._symbols[variable] = self._declared("Real")
        self.lines.append(f"(declare-const {symbol}_missing Bool)")
        term = _Term(symbol, missing=f"{symbol}_missing")
        self.lines.append(f"(assert {self._test(variable, term, variable.everything)})")
        if variable.step is not None and variable in self._in_formulas and variable.kind != "boolean":
            self.lines.append(f"(assert (is_int (/ {symbol} {_number(variable.step)})))")
        return term

    def _new_among(self, variable: Variable, mask: int) -> str:
        return self._defined("Bool", self._test(variable, self._cell(variable), mask))

    def _test(self, variable: Variable, cell: _Term, mask: int) -> str:
        """That the cell is in one of these slots."""
        if variable not in self._in_formulas and not isinstance(variable.name, Derived):
            return _any(f"(and (<= {start}.0 {cell.top}) (< {cell.top} {stop}.0))" for start, stop in runs_of(mask))
        if variable.kind == "text":
            column = variable.column
            wanted = {column.texts[code] for slot, code in enumerate(column.data) if slot and mask >> slot & 1}
            takes_others = bool(mask & variable.other_text)
            symbols = {text: self._text_named(text) for text in column.texts[:-1]}  # so that no new text is one of them
            exceptions = [symbol for text, symbol in symbols.items() if (text in wanted) != takes_others]
            is_named = _any(f"(= {cell.top} {symbol})" for symbol in exceptions)
            filled = f"(not {is_named})" if takes_others else is_named
        else:
            filled = _any(self._stretches(variable, cell, mask))
        return f"(ite {cell.missing} {_truth(mask & MISSING)} {filled})"

    def _stretches(self, variable: Variable, cell: _Term, mask: int) -> Iterator[str]:
        """One test for each run of slots."""
        for start, stop in runs_of(mask >> 1):
            first, last = variable.stretches[start], variable.stretches[stop - 1]
            ends = [
                (">=" if first.low == first.high else ">", first.low),
                ("<=" if last.low == last.high else "<", last.high),
            ]
            ends += [("distinct", entry) for entry in variable.holes if first.low < entry < last.high]
            tests = (
                f"({op} {cell.top} {_times(_number(end), cell.bottom)})" for op, end in ends if abs(end) < float("inf")
            )
            yield _all(tests)

    # What a formula means

    def kind(self, name: str) -> str | None:
        return self._space.variable(name).kind

    def amount(self, name: str) -> _Term:
        return self._cell(self._space.variable(name))

    def constant(self, number: float) -> _Term:
        return _Term(_number(number))

    def apply(self, function: str, *arguments: _Term) -> _Term:
        one, other = arguments[0], arguments[-1]
        left, right = _times(one.top, other.bottom), _times(other.top, one.bottom)  # as over a common bottom
        missing = _any(each.missing for each in arguments)
        if function in COMPARISONS:
            return _Term(
                self._defined("Bool", f"(and (not {missing}) ({_OPERATORS.get(function, function)} {left} {right}))")
            )
        if function == "coalesce":
            rest = other if len(arguments) <= 2 else self.apply(function, *arguments[1:])
            term = _Term(*(f"(ite {one.missing} {second} {first})" for first, second in zip(one, rest, strict=True)))
        elif function == "nullif":
            term = one._replace(missing=f"(or {one.missing} (and (not {other.missing}) (= {left} {right})))")
        elif function in ("+", "-"):
            term = _Term(f"({function} {left} {right})", _times(one.bottom, other.bottom), missing)
        elif function == "*":
            term = _Term(_times(one.top, other.top), _times(one.bottom, other.bottom), missing)
        elif function == "/":
            term = _Term(f"(ite (< {right} 0.0) (- {left}) {left})", _absolute(right), missing)
        elif function == "abs":
            term = one._replace(top=_absolute(one.top))
        else:
            term = _Term(f"(to_real (to_int (/ {one.top} {one.bottom})))", _ONE, missing)
        bottom = _ONE if term.bottom == _ONE else self._defined("Real", term.bottom)
        return _Term(self._defined("Real", term.top), bottom, self._defined("Bool", term.missing))

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> _Term:
        self._orders_texts |= op in ORDERINGS
        return self.apply(op, self._text(left), self._text(right))

    def like(self, like: Like) -> _Term:
        variable, plain = self._space.variable(like.name), dataclasses.replace(like, is_negated=False)
        cell = self._text(Cell(like.name))
        if (variable, plain) not in self._likes:
            self._likes[variable, plain] = self._declared("Bool")
        fits = self._likes[variable, plain]
        return _Term(f"(and (not {cell.missing}) {f'(not {fits})' if like.is_negated else fits})")

    def either(self, ways: Sequence[Sequence[Condition]]) -> _Term:
        def test(condition: Condition) -> str:
            variable = self._space.variable(condition.column)
            return self._among(variable, variable.mask(condition))

        return _Term(_any(_all(map(test, way)) for way in ways))

    def _text(self, part: Cell | Constant) -> _Term:
        if isinstance(part, Constant):
            return _Term(self._text_named(part.value))
        if self.kind(part.name) != "text":
            raise Undecided  # the digits of a number are beyond the solver
        return self.amount(part.name)


def _truth(is_true: object) -> str:
    return "true" if is_true else "false"


def _all(tests: Iterable[str]) -> str:
    return f"(and true {' '.join(tests)})"


def _any(tests: Iterable[str]) -> str:
    return f"(or false {' '.join(tests)})"


def _times(one: str, other: str) -> str:
    return one if other == _ONE else other if one == _ONE else f"(* {one} {other})"


def _absolute(amount: str) -> str:
    return f"(ite (< {amount} 0.0) (- {amount}) {amount})"


def _number(number: float | Fraction) -> str:
    """A float is the decimal that was typed for it."""
    exact = Fraction(str(number))
    size = f"(/ {abs(exact.numerator)}.0 {exact.denominator}.0)"
    return f"(- {size})" if exact < 0 else size


def _fraction(number: Any) -> Fraction:
    """An irrational one is cut to more digits than a float has."""
    return Fraction((number.approx(20) if z3.is_algebraic_value(number) else number).as_fraction())
