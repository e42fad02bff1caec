"""What a chain leaves behind."""

import dataclasses
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rulekit.data.table import Table
from rulekit.errors import InputError, plural
from rulekit.host import output, steps
from rulekit.host.components import Reporter
from rulekit.host.guard import report_chunks
from rulekit.host.registry import Registry
from rulekit.rules.rulelist import RuleList
from rulekit.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Stage:
    """What one source or selector did. `python_only` names options in use that `options` cannot hold."""

    use: str
    kind: str
    provider: str
    version: str | None
    options: dict[str, Any]
    python_only: list[str]
    rules_in: int
    rules_out: int
    seconds: float
    facts: dict[str, Any]
    warnings: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """`rules` is the result, counted on `table`, and `candidates` is what the sources gave."""

    rules: RuleSet
    stages: tuple[Stage, ...]
    table: Table
    candidates: RuleSet
    seed: int
    artifacts: dict[str, Any]
    registry: Registry
    inputs: tuple[Path, ...] = field(default=())
    """The files that the run read."""

    def __repr__(self) -> str:
        return f"<Run of {' > '.join(stage.use for stage in self.stages)}: {self.rules!r}>"

    def _repr_html_(self) -> str:
        return self.rules._repr_html_()

    @property
    def proof(self) -> str | None:
        """In plain words, whether the list is proved optimal. None if the last stage made no such claim."""
        last = self.stages[-1]
        if not self.rules.ordered or not {"status", "objective", "lower_bound"} <= last.facts.keys():
            return None
        objective, bound = last.facts["objective"], last.facts["lower_bound"]
        among = f"among these {plural(last.rules_in, 'candidate')}"
        if last.facts["status"] == "optimal":
            return f"Proved optimal {among}, with objective {objective:,.7g}."
        gap = (
            min(math.ceil(1000 * (objective - bound) / (objective or 1)), 1000) / 1000
        )  # both rounded against the list
        return (
            f"Not proved optimal {among}: the objective is {objective:,.7g} and the lower bound is "
            f"{math.floor(100 * bound) / 100:,.7g}, so the gap is at most {gap:.1%}."
        )

    @property
    def notes(self) -> list[str]:
        """Everything that qualifies the result. A report should show them all."""
        warnings = [f"{stage.use}: {warning}" for stage in self.stages for warning in stage.warnings]
        return [*self.table.notes, *warnings, *self._notes_on_result()]

    def record(self) -> dict[str, Any]:
        """How the rules were made, as the rules file holds it."""
        repeatable = not any(stage.python_only for stage in self.stages)
        repeatable &= self.table.weights is None or self.table.options.weight is not None
        stages = [dataclasses.asdict(stage) for stage in self.stages]
        return {"seed": self.seed, "repeatable": repeatable, "notes": self.notes, "stages": stages}

    def report(self, reporter: Reporter | str = "text") -> Any:
        """A reporter's whole content, as `str` or `bytes`."""
        chosen = steps.resolve(self.registry, "reporter", reporter)
        return chosen.content_type().join(self._chunks(chosen))

    def save(self, path: str | os.PathLike[str], reporter: Reporter | str | None = None) -> None:
        """Write a report atomically. By default the path's suffix picks the reporter."""
        chosen = self.registry.reporter_for(Path(path)).component() if reporter is None else reporter
        self.write([steps.resolve(self.registry, "reporter", chosen).model_copy(update={"path": Path(path)})])

    def write(self, reporters: Sequence[Reporter]) -> None:
        """Write each report to its `path`, or to standard output. If one fails, no file changes."""
        files = [(reporter.path, self._chunks(reporter)) for reporter in reporters if reporter.path]
        output.check_outputs([path for path, _ in files], self.inputs)
        output.write_files(files)
        for reporter in reporters:
            if reporter.path is None:
                output.write_stdout(self._chunks(reporter))

    def _chunks(self, reporter: Reporter) -> Iterator[Any]:
        check_needs(reporter, self.rules.ordered, list(self.artifacts), self.registry)
        return report_chunks(reporter, self.registry.entry_of(reporter), self)

    def _notes_on_result(self) -> Iterator[str]:
        if not len(self.candidates):
            sources = " or ".join(stage.use for stage in self.stages if stage.kind == "source")
            yield f"There are no rules because {sources} found none. Loosen its options, such as min_support."
        elif not len(self.rules) and not self.rules.ordered:
            emptied = next(stage for stage in self.stages if stage.rules_in and not stage.rules_out)
            yield f"There are no rules because {emptied.use} dropped all {emptied.rules_in:,} that it was given."
        if isinstance(self.rules, RuleList) and self.rules.captured is not None:
            predicted = set(self.rules.label_ids[self.rules.captured.sum(axis=1) > 0].tolist())
            never = [repr(label) for index, label in enumerate(self.rules.classes) if index not in predicted]
            if never:
                subject = f"class {never[0]} is" if len(never) == 1 else f"classes {', '.join(never)} are"
                yield f"The {subject} never predicted. If that matters, raise the class_weight in orl."


def check_needs(reporter: Reporter, has_list: bool, artifacts: Sequence[str], registry: Registry) -> None:
    if reporter.needs_list and not has_list:
        raise InputError(f"{reporter.name}: this reporter needs a rule list. End the chain with 'orl'.")
    for needed in set(reporter.needs_artifacts) - set(artifacts):
        givers = [entry.component.name for entry in registry.entries if needed in entry.component.gives_artifacts]
        raise InputError(
            f"{reporter.name}: no stage leaves the {needed!r} that it reports. Add {' or '.join(givers) or 'one'}."
        )


class Interrupted(KeyboardInterrupt):
    """A stage raises this on Ctrl-C to hand over its best rules so far. The chain then sets `run`."""

    def __init__(self, rules: RuleSet) -> None:
        super().__init__()
        self.rules = rules
        self.run: Run | None = None
