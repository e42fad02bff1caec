"""Building one query in layers: the stored columns, cells made from those, long lists, and then tests."""

import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

import narwhals as nw

from rulekit.engines.engine import MODULUS, Engine, Lazy, Native, Stored

_LONGEST_SPELLED_LIST = 4  # up to here, a test for each value is quicker than any list
_STEP, _SEED_STEP = 1_236_067_984, 828_427_129  # irrational shares of MODULUS, so that neighbours land far apart


class Query:
    """Methods give Narwhals expressions, or the names of columns, that `frame` will then have.

    With `in_order`, the frame's rows must come in the order of the engine's.
    """

    def __init__(self, engine: Engine, in_order: bool = False) -> None:
        self.engine, self._avoids_joins = engine, in_order and engine.joins_to_lists
        self._kept: dict[str, None] = {}
        self._forms: dict[str, Native] = {}
        self._cells: dict[str, nw.Expr] = {}
        self._natives: dict[str, Callable[[Native], Native]] = {}
        self._values: dict[str, nw.Expr] = {}

    def everything(self) -> list[str]:
        """All columns as they are."""
        self._kept |= dict.fromkeys(self.engine.native_columns)
        return list(self._kept)

    def any_column(self) -> str:
        """For an expression that needs a cell in each row, and no particular one."""
        self._kept[self.engine.native_columns[0]] = None
        return self.engine.native_columns[0]

    def stored(self, name: str) -> str:
        """A column as it is."""
        self._kept[self.engine.aliases[name]] = None
        return self.engine.aliases[name]

    def fetched(self, name: str) -> str:
        """A column as `Engine.as_table` takes it."""
        if (form := self.engine.cell(name)) is None:
            return self.stored(name)
        self._forms[self.engine.aliases[name]] = form
        return self.engine.aliases[name]

    def number(self, name: str) -> str:
        return self._form("number", name, self.engine.number)

    def text(self, name: str) -> str:
        """A duration is its microseconds, since each engine has its own way to write one, or none."""
        if self.engine.stored[name] is not Stored.DURATION:
            return self._form("text", name, self.engine.text)
        alias = f"{self.engine.aliases[name]}_text"
        self._cells[alias] = nw.col(self.number(name)).cast(nw.Int64).cast(nw.String)
        return alias

    def position(self) -> nw.Expr:
        self._forms["position"] = self.engine.position()
        return nw.col("position")

    def cell(self, made: nw.Expr) -> str:
        """A column that is made from stored ones."""
        return self._named("cell", self._cells, made)

    def hashed(self, alias: str) -> nw.Expr:
        """Of a `text` or a `cell`."""
        return self._native(lambda native: self.engine.hashed(native, alias))

    def among(self, alias: str, texts: Sequence[str]) -> nw.Expr:
        """Whether a `text` or a `cell` is one of these. For NULL, the answer is false or NULL."""
        if len(texts) <= _LONGEST_SPELLED_LIST:
            return any_of([nw.col(alias) == nw.lit(text) for text in texts], like=alias)
        if self._avoids_joins:
            return self._native(lambda native: self.engine.among_in_order(native, alias, texts))
        if len(texts) < (self.engine.shortest_hashed_list or len(texts) + 1):
            return nw.col(alias).is_in(list(texts))
        return self._native(lambda _: self.engine.among(alias, texts))

    def value(self, made: nw.Expr) -> nw.Expr:
        """A column that is made from all of the above, and is worked out once however often it is used."""
        return nw.col(self._named("value", self._values, made))

    def flag(self, tests: Sequence[nw.Expr]) -> nw.Expr:
        """A `value` of 1 where all the tests pass, and otherwise 0."""
        return self.value(one_if(all_of(tests)) if tests else whole(1))

    def frame(self) -> Lazy:
        engine = self.engine
        kept = list(self._kept) if self._kept or self._forms else engine.native_columns[:1]
        frame: Lazy = nw.from_native(engine.selected(engine.native, kept, self._forms))
        if self._cells:
            frame = frame.with_columns(**self._cells)
        if self._natives:
            native = frame.to_native()
            added = {alias: make(native) for alias, make in self._natives.items()}
            frame = nw.from_native(engine.selected(native, [*kept, *self._forms, *self._cells], added))
        return frame.with_columns(**self._values) if self._values else frame

    def _native(self, make: Callable[[Native], Native]) -> nw.Expr:
        return nw.col(self._named("native", self._natives, make))

    def _form(self, form: str, name: str, make: Callable[[str], Native]) -> str:
        alias = f"{self.engine.aliases[name]}_{form}"
        if alias not in self._forms:
            self._forms[alias] = make(name)
        return alias

    @staticmethod
    def _named(layer: str, columns: dict[str, Any], made: object) -> str:
        alias = f"{layer}{len(columns)}"
        columns[alias] = made
        return alias


def narrow(engine: Engine, test: Callable[[Query], nw.Expr]) -> None:
    """Leave the engine only the rows where `test` is true. It goes by what its columns' dictionaries know by now."""
    with engine.reading():
        query = Query(engine, in_order=True)
        columns = query.everything()
        passes = test(query)
        engine.replace_rows(query.frame().filter(passes).select(*columns).to_native())
    engine.narrowings.append(test)


def hide(engine: Engine, names: Collection[str]) -> None:
    """Hide these columns, and no others. The rows stay as they are."""
    tests, engine.narrowings, engine.hidden = engine.narrowings, [], set(names)
    with engine.reading():
        engine.replace_rows(engine.selected(engine.source, engine.native_columns, {}))
    for test in tests:
        narrow(engine, test)


def whole(number: int) -> nw.Expr:
    return nw.lit(number, nw.Int64)


def one_if(test: nw.Expr, number: int = 1) -> nw.Expr:
    """`number` where the test is true, and 0 where it is false or NULL."""
    return nw.when(test).then(whole(number)).otherwise(whole(0))


def fails(test: nw.Expr) -> nw.Expr:
    """Whether the test is false or NULL."""
    return ~test.fill_null(False)


def any_of(tests: Sequence[nw.Expr], like: str) -> nw.Expr:
    """`like` is any column: a constant alone would not give a cell for each row in every engine."""
    return _paired(operator.or_, tests) if tests else nw.col(like).is_null() & ~nw.col(like).is_null()


def all_of(tests: Sequence[nw.Expr]) -> nw.Expr:
    return _paired(operator.and_, tests)


def sum_of(terms: Sequence[nw.Expr]) -> nw.Expr:
    return _paired(operator.add, terms) if terms else whole(0)


def product_of(factors: Sequence[nw.Expr]) -> nw.Expr:
    return _paired(operator.mul, factors)


def first_of(choices: Sequence[nw.Expr]) -> nw.Expr:
    """The first that is not NULL."""
    return _paired(nw.coalesce, choices)


def scattered(numbers: nw.Expr, seed: int) -> nw.Expr:
    """For whole numbers of 0 or more, lots between 0 and `MODULUS`. Squaring breaks up the even steps between them."""
    start = (seed + 1) * _SEED_STEP % MODULUS
    stepped = (numbers % whole(MODULUS) * whole(_STEP) + whole(start)) % whole(MODULUS)
    return stepped * stepped % whole(MODULUS)


def _paired(join: Callable[[nw.Expr, nw.Expr], nw.Expr], parts: Sequence[nw.Expr]) -> nw.Expr:
    """As a balanced tree, since parsers give up on deep ones."""
    middle = len(parts) // 2
    return join(_paired(join, parts[:middle]), _paired(join, parts[middle:])) if middle else parts[0]
