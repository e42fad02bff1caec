"""The flags that several commands share."""

import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

import click

from rulekit.reading.options import NEW_ROW_OPTIONS, DataOptions

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)
DATA = click.Path(path_type=str, readable=False)
"""A file, a folder, a pattern or an address."""

LIST_FLAGS = ("ignore", "keep", "nominal", "missing")
TABLE_FLAGS = {
    "cuts": "COLUMN=[CUT,...]", "bins": "COLUMN=N", "order": "COLUMN=[LOW,...]", "monotone": "COLUMN=up|down",
    "special": "COLUMN=[CODE,...]",
}  # fmt: skip
_OTHERS = {
    "header": "N|true|false", "numeric": "true|false", "footer": "N", "positive": "CLASS", "sample": "N|SHARE|all",
    "where": "CONDITIONS", "group": "COLUMN", "time": "COLUMN", "format": "READER", "missing": "A,B|COLUMN=A",
    "derive": "NAME=FORMULA",
}  # fmt: skip
_AS_IN_TRAINING = 'By default that of training, if the rows have it. "" is none.'

report_flag = click.option("--report", multiple=True, metavar="STEP", help='A reporter by name: "json" prints JSON.')
action_flag = click.option(
    "--flag", multiple=True, metavar="A,B", help="For a policy, the actions that count as catching the positive class."
)


def data_flags(names: Iterable[str] = DataOptions.model_fields) -> Callable[[F], F]:
    """A flag for each of these data options."""

    def decorate(function: F) -> F:
        for name in reversed(list(names)):
            field = DataOptions.model_fields[name]
            parts = [field.annotation, *typing.get_args(field.annotation)]
            choices = [
                choice for part in parts if typing.get_origin(part) is Literal for choice in typing.get_args(part)
            ]
            metavar = (TABLE_FLAGS | _OTHERS).get(name) or (
                "A,B" if name in LIST_FLAGS else "|".join(choices) or "TEXT"
            )
            repeats = name in LIST_FLAGS or name in TABLE_FLAGS or name in ("where", "derive")
            flag = "--" + name.replace("_", "-")
            function = click.option(flag, metavar=metavar, multiple=repeats, help=field.description)(function)
        return function

    return decorate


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


def finding_flags(function: F) -> F:
    flags: list[Callable[[F], F]] = [
        click.option("--by", metavar="COLUMN", help="Also give the figures of each group, or of each period of dates."),
        click.option("--period", metavar="day|week|month|quarter|year", help="For dates under --by. By default month."),
        report_flag,
        click.option("--target", metavar="COLUMN", help=f"The actual outcomes. {_AS_IN_TRAINING}"),
        click.option("--weight", metavar="COLUMN", help=f"How much each row matters. {_AS_IN_TRAINING}"),
        click.option("--count", metavar="COLUMN", help=f"How many rows each row stands for. {_AS_IN_TRAINING}"),
        click.option("--positive", metavar="CLASS", help="The class that precision and error rates are about."),
        action_flag,
        click.option(
            "--group",
            metavar="COLUMN",
            help='Its rows count as related. By default that of training, or an identifier that repeats. "" is none.',
        ),
        click.option("--time", metavar="COLUMN", help="The dates to split the rows by, as under --by."),
        data_flags(name for name in NEW_ROW_OPTIONS if name != "unfamiliar"),
    ]
    for flag in reversed(flags):
        function = flag(function)
    return function
