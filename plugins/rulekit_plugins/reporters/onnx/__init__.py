"""The reporter `onnx`."""

import importlib
from collections.abc import Iterator
from typing import ClassVar, Literal

from pydantic import Field

import rulekit
from rulekit.helpers import ColumnReading, check_periods, format_conditions, needs_extra


class Onnx(rulekit.Reporter):
    """An ONNX graph with an input for each column, and the outputs of `predict`; for a set, one for each rule."""

    name: ClassVar[str] = "onnx"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".onnx",)
    content_type: ClassVar[type] = bytes

    numbers: Literal["float32", "float64"] | None = Field(
        None, description="The type in which numbers come in. By default float64, but for columns that were float32."
    )

    def check(self, table: rulekit.Table) -> None:
        with needs_extra("onnx", "Writing ONNX"):
            importlib.import_module("onnx")

    def report(self, run: rulekit.Run) -> bytes:
        self.check(run.table)  # a finished run may be saved with no check before
        check_periods(run.rules, run.table)
        if isinstance(run.rules, rulekit.Model):
            run.rules.check_faithful()
        from rulekit_plugins.reporters.onnx.conditions import Inputs
        from rulekit_plugins.reporters.onnx.graph import Graph
        from rulekit_plugins.reporters.onnx.operations import OnnxOperations

        # Rules that test nothing still need some column, to tell how many rows there are.
        rules, spare = run.rules, run.table.features[0]
        columns = rules.tested or {spare: ColumnReading(kind=run.table.column(spare).kind)}
        graph = Graph(taken=columns)
        inputs = Inputs(graph, columns, [name for name in columns if self._is_float32(run.table, name)])
        covered = [inputs.covered(rule.conditions) for rule in rules]
        if isinstance(rules, rulekit.Model):
            for name, column in rules.answers_by(OnnxOperations(covered, inputs)).items():
                graph.add_output(name, column.tensor, column.dtype)
        elif covered:
            for number, (rule, rows, own) in enumerate(zip(rules, covered, rules.ids, strict=True), 1):
                then = f"THEN {format_conditions(rule.then)}"
                graph.add_output(f"rule_{number}", rows, bool, then if own is None else f"{own}: {then}")
        else:  # a graph needs some output
            graph.add_output("rules", inputs.filled(""), object)
        return graph.serialised(run.title, filter(None, [run.proof, *run.notes]))

    def _is_float32(self, table: rulekit.Table, name: str) -> bool:
        if self.numbers is not None:
            return self.numbers == "float32"
        return table.baskets is None and str(table.frame.dtypes.get(name)).lower() in ("float32", "float[pyarrow]")


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Onnx
