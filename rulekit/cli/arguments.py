"""The arguments that commands share: data options as flags, and the steps of a chain."""

import itertools
import re
import typing
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import click

from rulekit.cli import terminal
from rulekit.errors import InputError
from rulekit.host import steps
from rulekit.host.chain import Chain
from rulekit.host.chain_file import ChainFile, read_chain_file
from rulekit.reading.options import DataOptions
from rulekit.table.table import Table

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)
DATA = click.Path(path_type=str, readable=False)
"""A file, a folder, a pattern or an address."""

_LISTS = ("ignore", "keep", "nominal", "missing")
_TABLES = {"cuts": "COLUMN=[CUT,...]", "bins": "COLUMN=N", "order": "COLUMN=[LOW,...]", "monotone": "COLUMN=up|down"}
_OTHERS = {
    "header": "N|true|false", "numeric": "true|false", "footer": "N", "positive": "CLASS", "sample": "N|SHARE|all",
    "where": "CONDITIONS", "group": "COLUMN", "time": "COLUMN", "format": "READER", "missing": "A,B|COLUMN=A",
}  # fmt: skip


def data_flags(names: Iterable[str] = DataOptions.model_fields) -> Callable[[F], F]:
    """A flag for each of these data options."""

    def decorate(function: F) -> F:
        for name in reversed(list(names)):
            field = DataOptions.model_fields[name]
            parts = [field.annotation, *typing.get_args(field.annotation)]
            choices = [
                choice for part in parts if typing.get_origin(part) is Literal for choice in typing.get_args(part)
            ]
            metavar = (_TABLES | _OTHERS).get(name) or ("A,B" if name in _LISTS else "|".join(choices) or "TEXT")
            repeats = name in _LISTS or name in _TABLES or name == "where"
            flag = "--" + name.replace("_", "-")
            function = click.option(flag, metavar=metavar, multiple=repeats, help=field.description)(function)
        return function

    return decorate


def given_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The data options that were given as flags."""
    options: dict[str, Any] = {}
    for name, value in flags.items():
        if value is None or value == ():
            continue
        if name == "missing":
            options[name] = [entry for each in value for entry in _gaps(each)]
        elif name in _LISTS:
            options[name] = [word for each in value for word in _names(each)]
        elif name in _TABLES:
            options[name] = {column: setting for each in value for column, setting in _settings(name, each).items()}
        else:
            options[name] = value
    return options


def _names(text: str) -> list[str]:
    """Names between commas or, for names that hold one, in a TOML list."""
    listed = steps.parse_value(text) if text.startswith("[") else None
    return [str(name) for name in listed] if isinstance(listed, list) else [name.strip() for name in text.split(",")]


def _gaps(text: str) -> list[str]:
    """Entries of `missing`. Several for one column stand in brackets: age=[-1,-2]."""
    if found := re.fullmatch(r"([^,\[]+)=\s*\[(.*)\]", text):
        return [f"{found[1]}={gap}" for gap in _values(found[2])]
    entries = _names(text)
    for entry, following in itertools.pairwise(entries):
        if "=" in entry[1:] and "=" not in following and not text.startswith("["):
            column, _, gap = entry.rpartition("=")
            raise InputError(
                f"In --missing {text}, {following!r} could be for {column!r} or for every column. "
                f'Write --missing "{column}=[{gap},{following}]", or give --missing twice.'
            )
    return entries


def _values(text: str) -> list[str]:
    """What stood between brackets, as text even where it looks like a number."""
    return _names(f"[{text}]" if text.lstrip()[:1] in ("'", '"') else text)


def _settings(option: str, text: str) -> dict[str, Any]:
    if isinstance(whole := steps.parse_value(text), dict):
        return whole
    if not (found := re.fullmatch(r"(.+?)=\s*\[(.*)\]", text) or re.fullmatch(r"(.+)=\s*([^=\]]*)", text)):
        raise InputError(f"Write --{option} as {_TABLES[option]}, not {text!r}.")
    if option == "order":
        return {found[1].strip(): _values(found[2])}
    values = [steps.parse_value(word.strip()) for word in found[2].split(",")]
    return {found[1].strip(): values[0] if len(values) == 1 else values}


def chain_flags(function: F) -> F:
    flags: list[Callable[[F], F]] = [
        click.argument("data", type=DATA, required=False),
        click.option(
            "--source",
            multiple=True,
            metavar="STEP",
            help='A source: "eclat min_support=0.05". Several pool their rules.',
        ),
        click.option(
            "--select", multiple=True, metavar="STEP", help='A selector: "orl max_rules=5". Several run in order.'
        ),
        click.option("--chain", type=PATH, metavar="FILE", help="A TOML chain file. Flags overrule it."),
        click.option("--seed", type=click.IntRange(0), metavar="N", help="The random seed. By default 0."),
        data_flags(),
    ]
    for flag in reversed(flags):
        function = flag(function)
    return function


@dataclass
class ChainJob:
    """A chain with the data, options and seed to run it on."""

    chain: Chain
    data: str
    options: dict[str, Any]
    seed: int
    chain_file: Path | None
    validate: bool | None
    holdout: float | None
    """These two are the chain file's."""

    def table(self) -> Table:
        return self.chain.read(self.data, seed=self.seed, **self.options)


def make_job(
    data: str | None,
    source: Sequence[str],
    select: Sequence[str],
    chain: Path | None,
    seed: int | None,
    report: Sequence[str] = (),
    out: Sequence[Path] = (),
    **flags: Any,
) -> ChainJob:
    registry = terminal.loaded_registry()
    for failure in registry.failures:
        terminal.note(failure)
        if terminal.debugging():
            click.echo(failure.traceback, err=True, nl=False)
    filed = read_chain_file(chain, registry) if chain else ChainFile()
    data = data or filed.data
    if data is None:
        raise InputError("Name a data file, as in: rulekit run data.csv --target y")
    named = Chain(
        source or filed.components["source"], select or filed.components["selector"], report, registry=registry
    )
    reporters, out = list(named.reporters), list(out)
    for position, reporter in enumerate(reporters):  # a reporter named without a path takes an --out that it claims
        claimed = [path for path in out if path.name.lower().endswith(tuple(reporter.suffixes))]
        if reporter.path is None and claimed:
            reporters[position] = reporter.model_copy(update={"path": claimed[0]})
            out.remove(claimed[0])
    reporters += [registry.reporter_for(path).component(path=path) for path in out]
    named.reporters = (*filed.components["reporter"], *reporters)
    options = {**filed.options, **given_options(flags)}
    return ChainJob(named, data, options, filed.seed if seed is None else seed, chain, filed.validate, filed.holdout)
