"""The checks of a command. It is run in an empty folder, on files that the checks make."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.testing import CliRunner

from rulekit.errors import InputError
from rulekit.rulefiles.writing import dump_rules
from rulekit.testing import samples
from rulekit.testing.checks import check, crash_of
from rulekit.testing.subject import Subject, fail

_MOST_VARIED = 3  # arguments for which each kind of file is tried, as the combinations double with each


def _flags(command: click.Command) -> set[str]:
    return {flag for option in command.params for flag in option.opts}


def _required(command: click.Command) -> list[click.Argument]:
    return [each for each in command.params if isinstance(each, click.Argument) and each.required]


def _run(subject: Subject, files: Sequence[str], *flags: str) -> BaseException | None:
    """What the command raises when these files are its required arguments, and the last stands for any further."""
    command = subject.entry.component
    count = sum(max(argument.nargs, 1) for argument in _required(command))
    arguments = [*files, *[files[-1]] * count][:count]
    target = ["--target", "label"] if "--target" in _flags(command) else []
    with contextlib.chdir(subject.folder):
        return CliRunner().invoke(command, [*arguments, *target, *flags]).exception


def _takes_files(command: Any) -> bool:
    return bool(_required(command))


@check('Declare it as: click.option("--top", help="What it does.")', "command")
def flags_are_documented(subject: Subject) -> None:
    """Help for every option."""
    options = [each for each in subject.entry.component.params if isinstance(each, click.Option)]
    if bare := [option.opts[0] for option in options if not (option.help or option.hidden)]:
        fail(f"There is none for {', '.join(bare)}.")


@check("Remove it, or name it otherwise. The host adds both to every command.", "command")
def leaves_the_common_flags(subject: Subject) -> None:
    """No --debug or --disable of its own."""
    if taken := sorted(_flags(subject.entry.component) & {"--debug", "--disable"}):
        fail(f"It has {taken[0]}.")


@check(
    "Open files with rulekit.load_rules() and rulekit.read_table(), or raise rulekit.InputError.",
    "command",
    when=_takes_files,
)
def explains_a_bad_file(subject: Subject) -> None:
    """An InputError or one of click's, and no other error, if its arguments name a file that is absent or damaged."""
    (subject.folder / "damaged.json").write_bytes(bytes(range(256)))
    for name in ("absent.json", "damaged.json"):
        error = _run(subject, [name])
        if not isinstance(error, InputError | SystemExit | None):
            fail(crash_of(error))


@check(
    "Take --out from rulekit.helpers.report_options, which refuses to write over an input.",
    "command",
    when=lambda command: _takes_files(command) and "--out" in _flags(command),
)
def keeps_its_inputs(subject: Subject) -> None:
    """Its input as it was, if --out names the same file."""
    table = samples.plain()
    model = samples.rules_for(table).take([0, 1]).as_list(table.majority).counted(table)
    contents = {"rules.json": "".join(dump_rules(model)), "rows.csv": samples.frame().to_csv(index=False)}
    for name, content in contents.items():
        Path(subject.folder, name).write_bytes(content.encode())
    for files in itertools.product(contents, repeat=min(len(_required(subject.entry.component)), _MOST_VARIED)):
        for name in dict.fromkeys(files):
            _run(subject, files, "--out", name)
            path = Path(subject.folder, name)
            if not path.exists() or path.read_bytes() != contents[name].encode():
                fail(f"It wrote over {name}.")
