"""The reporter `sql`."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from pydantic import Field

import rulekit
from rulekit_plugins.reporters.sql.aliases import aliases
from rulekit_plugins.reporters.sql.models import expressions
from rulekit_plugins.reporters.sql.writer import Writer, wrapped


class Sql(rulekit.Reporter):
    """SQL to put after SELECT: the columns that `predict` gives for a model, or a predicate for each rule of a set."""

    name: ClassVar[str] = "sql"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".sql",)

    dialect: str | None = Field(
        None,
        description="A sqlglot dialect, such as postgres, sqlite, duckdb, mysql or bigquery. By default, standard SQL.",
    )
    columns: rulekit.Many[str] = Field(
        (),
        description="Which of prediction, score, rule, rules and probability_<class> to give. One alone has no alias. "
        "By default, all that the model has; for a plain rule list, prediction.",
    )

    def check(self, table: rulekit.Table) -> None:
        self._check_dialect()
        if self.columns:  # the kind of model is not known yet, so allow the columns of every kind
            classes = table.classes if table.target is not None and table.numbers is None else ()
            self._check_columns(["prediction", "score", "rule", "rules", *(f"probability_{c}" for c in classes)])

    def report(self, run: rulekit.Run) -> Iterator[str]:
        self._check_dialect()
        rules, writer = run.rules, Writer(run.rules.tested, self.dialect)
        if self.columns and not isinstance(rules, rulekit.Model):
            raise rulekit.InputError("'columns' is for a model, and these rules are a plain set, which cannot predict.")
        yield from map(_comment, filter(None, [run.proof, *run.notes, *rulekit.export_notes(rules)]))
        yield from self._model(rules, writer) if isinstance(rules, rulekit.Model) else _plain_set(rules, writer)

    def _model(self, model: rulekit.Model, writer: Writer) -> Iterator[str]:
        offered = expressions(model, writer)
        self._check_columns(list(offered))
        default = ["prediction"] if type(model) is rulekit.RuleList else list(offered)
        chosen = list(dict.fromkeys(self.columns)) or default
        if len(chosen) == 1:
            yield "\n".join(offered[chosen[0]]) + "\n"
            return
        names = aliases(list(offered), self.dialect)
        for name in chosen:
            if names[name] != name:
                yield _comment(f"{name!r} is named {names[name]!r}, since a database may cut or confuse the name.")
        entries = [wrapped("", offered[name], f" AS {writer.identifier(names[name])}") for name in chosen]
        yield ",\n".join("\n".join(lines) for lines in entries) + "\n"

    def _check_dialect(self) -> None:
        from sqlglot.dialects.dialect import Dialects

        known = [dialect.value for dialect in Dialects if dialect.value]
        if self.dialect not in (None, *known):
            raise rulekit.InputError(
                f"there is no dialect {self.dialect!r}.{rulekit.did_you_mean(self.dialect, known)}"
            )

    def _check_columns(self, known: Sequence[str]) -> None:
        for name in self.columns:
            if name not in known:
                raise rulekit.InputError(f"'columns' names {name!r}, which is not among {', '.join(known)}.")


def _plain_set(rules: rulekit.RuleSet, writer: Writer) -> Iterator[str]:
    for number, rule in enumerate(rules, 1):
        yield _comment(f"THEN {rulekit.format_conditions(rule.then)}")
        yield f"({writer.predicate(rule)}) AS rule_{number}{',' if number < len(rules) else ''}\n"


def _comment(text: str) -> str:
    return "-- " + "".join(char if char.isprintable() else " " for char in text) + "\n"


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Sql
