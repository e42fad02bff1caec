"""The source `file`: rules that were made elsewhere."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import Field

import rulekit
from rulekit.helpers import MEASURES, PYTHON_ONLY, adopted, plural, read_rules_text
from rulekit_plugins.sources.file import formats, slips


class File(rulekit.Source):
    """Rules from a file: rulekit's own, PMML, a SQL CASE expression, or what Weka, arules or wittgenstein wrote.

    Every rule is recounted on the table. A model stays that model, with its points or rates, but is no longer
    called optimal.
    """

    name: ClassVar[str] = "file"
    api_version: ClassVar[int] = 2
    honours_monotone: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    gives_written_rules: ClassVar[bool] = True

    path: Path | None = Field(None, description="The file to read. Its content shows its format.")
    rules: Annotated[Any, PYTHON_ONLY] = Field(
        None,
        description="In place of a file: its text, a RuleSet, Rule objects, mlxtend's rules frame, or a fitted "
        "wittgenstein model.",
    )
    dialect: str | None = Field(
        None, description="For SQL, its sqlglot dialect, such as mysql. By default, the file's own quoting shows it."
    )
    positive: rulekit.Value | None = Field(
        None, description="The class that wittgenstein's printed rules predict. By default, the one that they favour."
    )

    @pydantic.model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.rules is None):
            raise ValueError(
                'name the file to read, as in "file path=rules.txt"; or in Python give either path or rules'
            )
        return self

    @classmethod
    def examples(cls, table: rulekit.Table, folder: Path) -> Iterable[Self]:
        first, second = (rulekit.Condition(name, "is present") for name in table.features[:2])
        then = table.thens[0] if table.target else second
        path = Path(tempfile.mkdtemp(dir=folder), "rules.txt")  # each table has a file of its own
        path.write_text(str(rulekit.Rule([first], then)), encoding="utf-8")
        return [cls(path=path)]

    def check(self, table: rulekit.Table) -> None:
        if self.path is not None and not self.path.exists():
            raise rulekit.InputError(f"There is no file {self.path}.")

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        given = self.rules if self.path is None else read_rules_text(self.path)
        try:
            found = formats.read(given, formats.Hints(self.path, self.dialect, self.positive), table, context)
            bare = adopted(found, table, context.warn)
            if isinstance(found, rulekit.Model) and type(found) is not rulekit.RuleList:
                rules = _as_model(bare, found, table)
            else:
                rules = _as_set(bare, table)
                if isinstance(found, rulekit.RuleList):
                    rules = _as_list(rules, found, table)
        except rulekit.InputError as error:
            raise rulekit.InputError(f"{self.path}: {error}" if self.path else str(error)) from None
        if len(rules) < len(found):
            context.warn(f"{plural(len(found) - len(rules), 'repeated rule')} merged with an earlier one.")
        if stale := found.measures.keys() - MEASURES:
            context.warn(f"The saved {', '.join(sorted(stale))} came from another run, so they are not carried over.")
        for note in slips.notes(bare, table):
            context.warn(note)
        return rules


def _as_set(bare: rulekit.RuleSet, table: rulekit.Table) -> rulekit.RuleSet:
    rules = table.bind(bare).unique()
    if not (kept := table.keeps_directions(rules)).all():
        raise rulekit.InputError(f"this rule goes against 'monotone': {rules[int(kept.argmin())]}")
    return rules


def _as_list(rules: rulekit.RuleSet, found: rulekit.RuleList, table: rulekit.Table) -> rulekit.RuleList:
    _check_target(found, table)
    return rules.as_list(table.classes[table.class_index(found.default)], table.target)


def _as_model(bare: rulekit.RuleSet, found: rulekit.Model, table: rulekit.Table) -> rulekit.RuleSet:
    """Repeats stay, since in a scorecard each adds its points."""
    _check_target(found, table)
    if not found.classes and table.numbers is None:
        raise rulekit.InputError(f"this model predicts a number. If {table.target!r} is one, set 'numeric' to true.")
    model = found.with_rules(bare).counted(table)
    if not (kept := model.keeps_directions(table)).all():
        raise rulekit.InputError(f"this rule goes against 'monotone': {model.rule_lines[int(kept.argmin())]}")
    return model


def _check_target(found: rulekit.Model, table: rulekit.Table) -> None:
    if table.target is None or (found.target or table.target).casefold() != table.target.casefold():
        kind = "list" if found.ordered else "model"
        raise rulekit.InputError(f"this {kind} predicts {found.target or 'a class'!r}, so that must be the target.")


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield File
