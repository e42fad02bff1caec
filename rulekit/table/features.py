"""Which of a table's columns rules may use, and what is worth a note or a refusal about them."""

from functools import cached_property

from rulekit.reading.options import DataOptions
from rulekit.table import screening
from rulekit.table.baskets import checks as basket_checks
from rulekit.table.columns import Columns
from rulekit.values import Array


class Features:
    """The items of baskets are never looked at one by one, since there may be very many."""

    def __init__(self, columns: Columns, options: DataOptions, counts: Array | None) -> None:
        self._columns, self._options, self._counts = columns, options, counts

    @cached_property
    def inputs(self) -> list[str]:
        options = self._options
        left_out = {options.target, options.weight, options.count, *options.ignore}
        return [name for name in self._columns.names if name not in left_out]

    @cached_property
    def identifiers(self) -> list[str]:
        """The inputs that are left out."""
        if self._columns.baskets is not None:
            return []
        keep = set(self._options.keep)
        return [name for name in self.inputs if name not in keep and self.is_identifier(name)]

    @cached_property
    def usable(self) -> tuple[str, ...]:
        left_out = set(self.identifiers)
        return tuple(name for name in self.inputs if name not in left_out) if left_out else tuple(self.inputs)

    def is_identifier(self, name: str) -> bool:
        return screening.is_identifier(self._columns[name], self._counts)

    def notes(self) -> list[str]:
        if self._columns.baskets is not None:
            return list(basket_checks.notes(self.usable))
        return list(screening.notes(map(self._columns.__getitem__, self.usable), self.identifiers, self._options))

    def check(self) -> None:
        columns, options = self._columns, self._options
        if columns.baskets is not None:
            basket_checks.check(columns.baskets, options)
            return
        screening.check_width(len(self.inputs))
        screening.check_values(map(columns.__getitem__, self.usable))
        if options.target is None:
            basket_checks.ask_if_baskets(columns.frame, self.inputs, options)
        if options.footer is None:
            screening.refuse_totals([columns[name] for name in (*self.inputs, options.target) if name is not None])
