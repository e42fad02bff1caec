"""`rulekit compare`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rulekit.auditing import comparisons
from rulekit.cli import terminal
from rulekit.cli.arguments import given_options
from rulekit.cli.findings import Reports
from rulekit.cli.row_files import holds_rows, row_content
from rulekit.errors import InputError
from rulekit.host import output
from rulekit.host.output import check_outputs, places_of


def compare(old: Path, new: Path, data: str | None, out: Sequence[Path], report: Sequence[str], **flags: Any) -> None:
    row_files = [path for path in out if holds_rows(path)]
    if len(row_files) > 1:
        raise InputError(f"The changed rows go to one file, and not to both {row_files[0]} and {row_files[1]}.")
    reports = Reports([path for path in out if path not in row_files], report)
    check_outputs([*row_files, *reports.paths], [old, new, *places_of(data)])
    if data is None:
        proof = comparisons.compare(old, new, **given_options(flags))
        check_outputs([*row_files, *reports.paths], proof.inputs)
        examples = [(path, row_content(proof.changes(), path, for_spreadsheets=True)) for path in row_files]
        output.write_files([*examples, *reports.files(proof.document)])
        reports.show(proof.document, [*row_files, *reports.paths])
        return
    comparing, documents = comparisons.Comparing(old, new, data, **given_options(flags)), []
    check_outputs([*row_files, *reports.paths], comparing.inputs)

    def files() -> Iterator[tuple[Path, output.Chunks]]:
        """The rows are written as they are counted, so the data is read once, and a failure leaves no file."""
        for path in row_files:
            yield path, row_content(comparing.changes(), path, for_spreadsheets=True)
        documents.append(comparing.result().document)
        yield from reports.files(documents[0])

    with terminal.progress(notes=False):  # the comparison has them
        output.write_files(files())
    reports.show(documents[0], [*row_files, *reports.paths])
