"""New rows that stay in an engine, with their columns read as the rules' training rows were."""

from rulekit.model.new_rows import NewRows
from rulekit.reading.saved import ColumnReading
from rulekit.table.large.columns import EngineColumn


class EngineRows:
    """`first` has the first few of them."""

    def __init__(self, rows: NewRows) -> None:
        assert rows.engine is not None
        self._rows, self.engine = rows, rows.engine
        self.first = rows.table_of(self.engine.first_rows)
        self._columns: dict[tuple[str, ColumnReading], EngineColumn] = {}

    def column(self, name: str, reading: ColumnReading) -> EngineColumn:
        if (name, reading) not in self._columns:
            self._rows.reread(self.first, {name: reading}).column(name)  # which refuses it, or shows how it is written
            self._columns[name, reading] = EngineColumn.read_as(self.engine, name, reading, self.first.options)
        return self._columns[name, reading]

    def look_for_near_misses(self) -> None:
        """After a pass, in the first rows and in the cells that it brought back."""
        self._rows.look_for_near_misses(self.first)
        for (name, reading), column in self._columns.items():
            if self._rows.columns.get(name) == reading:
                self._rows.look_for_a_near_miss(column.odd_cells)
