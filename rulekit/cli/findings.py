"""Writing a command's document as `--out` and `--report` ask."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from rulekit.cli import terminal
from rulekit.defaults import SCREEN_REPORTER
from rulekit.document import Document
from rulekit.host import output
from rulekit.host.reporting import Reporters, Result


class Reports:
    """The reporters that the flags ask for. Making it refuses any that cannot be written, before a row is read."""

    def __init__(self, out: Sequence[Path], report: Sequence[str]) -> None:
        self._lookup, unclaimed = Reporters(terminal.loaded_registry()), list(out)
        self._reporters = []
        for step in report:
            reporter = self._lookup.for_documents(step)
            claimed = [path for path in unclaimed if path.name.lower().endswith(tuple(reporter.suffixes))]
            if reporter.path is None and claimed:  # one named without a path takes an --out that it claims
                reporter = self._lookup.for_documents(reporter, claimed[0])
            self._reporters.append(reporter)
            unclaimed = [path for path in unclaimed if path != reporter.path]
        self._reporters += [self._lookup.for_documents(None, path) for path in unclaimed]
        self.paths = [reporter.path for reporter in self._reporters if reporter.path]
        has_text = self._lookup.registry.get(SCREEN_REPORTER, "reporter") is not None
        if has_text and len(self.paths) == len(self._reporters):  # unless another report takes stdout
            self._reporters.append(self._lookup.for_documents(SCREEN_REPORTER))

    def spare(self, inputs: Iterable[Path]) -> None:
        """Refuse to write over any of these."""
        output.check_outputs(self.paths, inputs)

    def write(self, result: Document | Result) -> None:
        """A result knows of inputs that no argument names, such as the sheet behind a rules file."""
        if not isinstance(result, Document | Result):
            raise TypeError(f"write takes a rulekit.Document, not {type(result).__name__}")
        self.spare(result.inputs if isinstance(result, Result) else ())
        document = result.document if isinstance(result, Result) else result
        output.write_files(self.files(document))
        self.show(document, self.paths)

    def files(self, document: Document) -> Iterator[tuple[Path, Any]]:
        return ((each.path, self._lookup.drawn(document, each)) for each in self._reporters if each.path)

    def show(self, document: Document, written: Sequence[Path]) -> None:
        for reporter in self._reporters:
            if reporter.path is None:
                output.write_stdout(self._lookup.drawn(document, reporter))
        for path in written:
            click.echo(f"Wrote {path}", err=True)
