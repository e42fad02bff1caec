"""Looking up reporters and calling them, for a run or for any other result."""

import abc
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulekit.defaults import LIST_SELECTOR, SCREEN_REPORTER
from rulekit.discovery.guard import guarded, misbehaved
from rulekit.discovery.registry import Registry, current_registry
from rulekit.document import Document, Section
from rulekit.errors import InputError
from rulekit.host import output, steps
from rulekit.host.component import Component
from rulekit.host.kinds import Reporter, RuleStep
from rulekit.host.output import Destination, check_outputs
from rulekit.host.run import Run


@dataclass(frozen=True)
class Reporters:
    """The reporters of a registry, and the sections that its stages give."""

    registry: Registry

    def content(self, run: Run, reporter: Component | str) -> Any:
        chosen = self._reporter(reporter)
        return chosen.content_type().join(self._chunks(run, chosen))

    def save(self, run: Run, path: Path, reporter: Component | str | None) -> None:
        chosen = self._reporter(self.registry.reporter_for(path).component() if reporter is None else reporter)
        self.write(run, [chosen.model_copy(update={"path": path})])

    def write(self, run: Run, reporters: Sequence[Component]) -> None:
        chosen = [self._reporter(reporter) for reporter in reporters]
        for reporter in chosen:
            self.check(reporter, run.rules.is_list_of_classes, list(run.artifacts))
        check_outputs(destinations_of(chosen), run.inputs)
        if run.rules.original is not None and run.rules.original.path is not None:
            # Even through a rules file. Only a reporter with no format of its own can give that policy back.
            check_outputs(destinations_of([each for each in chosen if each.suffixes]), [run.rules.original.path])
        output.write_files([(reporter.path, self._chunks(run, reporter)) for reporter in chosen if reporter.path])
        for reporter in chosen:
            if reporter.path is None:
                output.write_stdout(self._chunks(run, reporter))

    def for_documents(self, step: Component | str | None, path: Path | None = None) -> Reporter:
        """A reporter that can draw a document: the one named, or else the one that claims the suffix of `path`."""
        if step is None:
            assert path is not None
            step = self.registry.reporter_for(path, drawing=True).component()
        reporter = self._reporter(step)
        if not reporter.draws():
            raise InputError(f"{reporter.name}: this reporter writes only the rules of a run.")
        reporter = reporter if path is None else reporter.model_copy(update={"path": path})
        _check_suffix(reporter)
        return reporter

    def drawn(self, document: Document, reporter: Reporter) -> Iterator[Any]:
        return self._typed(reporter, lambda: reporter.draw(document))

    def sections(self, run: Run, position: int) -> list[Section]:
        component = run.components[position]
        assert isinstance(component, RuleStep)  # only those make stages
        entry = self.registry.entry_of(component)
        with guarded(entry):
            sections = list(component.report_sections(run, run.stages[position]))
        if strange := [section for section in sections if not isinstance(section, Section)]:
            raise misbehaved(entry, f"gave {type(strange[0]).__name__}, not a rulekit.helpers.Section.")
        return sections

    def check(self, reporter: Reporter, has_list: bool, artifacts: Sequence[str]) -> None:
        """Refuse a reporter that lacks what it needs, or whose text would stand under the name of another format."""
        if reporter.needs_list and not has_list:
            raise InputError(f"{reporter.name}: this reporter needs a rule list. End the chain with {LIST_SELECTOR!r}.")
        if lacking := [name for name in reporter.needs_artifacts if name not in artifacts]:
            givers = [e.component.name for e in self.registry.entries if lacking[0] in e.component.gives_artifacts]
            advice = f"Add {' or '.join(givers) or 'one'}."
            raise InputError(f"{reporter.name}: no stage leaves the {lacking[0]!r} that it reports. {advice}")
        _check_suffix(reporter)

    def _reporter(self, step: Component | str) -> Reporter:
        reporter: Reporter = steps.resolve(self.registry, "reporter", step)
        return reporter

    def _chunks(self, run: Run, reporter: Reporter) -> Iterator[Any]:
        self.check(reporter, run.rules.is_list_of_classes, list(run.artifacts))
        with guarded(self.registry.entry_of(reporter)):
            reporter.check_rules(run.rules)
        yield from self._typed(reporter, lambda: reporter.report(run))

    def _typed(self, reporter: Reporter, content: Callable[[], object]) -> Iterator[Any]:
        """A reporter's content, always in chunks of its declared type."""
        entry = self.registry.entry_of(reporter)
        with guarded(entry):
            for chunk in as_chunks(content()):
                if not isinstance(chunk, reporter.content_type):
                    raise misbehaved(entry, f"returned {type(chunk).__name__}, not {reporter.content_type.__name__}.")
                yield chunk


class Result(abc.ABC):
    """What is not a run, such as an audit. Every reporter that defines `draw` can write it."""

    inputs: tuple[Path, ...]
    """The files, folders and patterns that it read, which no report may harm."""

    @property
    @abc.abstractmethod
    def document(self) -> Document: ...

    def __repr__(self) -> str:
        return f"<{self.document.title}: {self.document.lead[0]}>"

    def __str__(self) -> str:
        return str(self.report())

    def record(self) -> dict[str, Any]:
        """Its figures as plain values, as the JSON has them."""
        return dict(self.document.record)

    def report(self, reporter: Component | str = SCREEN_REPORTER) -> Any:
        """A reporter's whole content, as `str` or `bytes`."""
        reporters = Reporters(current_registry())
        chosen = reporters.for_documents(reporter)
        return chosen.content_type().join(reporters.drawn(self.document, chosen))

    def save(self, path: str | os.PathLike[str], reporter: Component | str | None = None) -> None:
        """Write a report atomically. By default the path's suffix picks the reporter."""
        reporters = Reporters(current_registry())
        chosen = reporters.for_documents(reporter, Path(path))
        check_outputs([Path(path)], self.inputs)
        output.write_files([(Path(path), reporters.drawn(self.document, chosen))])


def destinations_of(reporters: Iterable[Reporter]) -> list[Destination]:
    """The files that these write for a run."""
    return [Destination(reporter.path, reporter.suffixes) for reporter in reporters if reporter.path]


def _check_suffix(reporter: Reporter) -> None:
    suffix = reporter.path.suffix.lower() if reporter.path else ""
    if reporter.content_type is str and suffix in output.BINARY_SUFFIXES:
        raise InputError(f"{reporter.name}: this reporter writes text, and not {suffix} files. Choose another name.")


def as_chunks(content: object) -> Iterable[object]:
    return content if isinstance(content, Iterable) and not isinstance(content, str | bytes | dict) else [content]
