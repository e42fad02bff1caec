"""The reporter `sql`."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

from pydantic import Field

import rulekit
from rulekit.helpers import Many, ReasonsReporter, check_periods, did_you_mean, export_notes, format_conditions
from rulekit_plugins.reporters.sql.operations import SqlOperations
from rulekit_plugins.reporters.sql.predicates import Predicates
from rulekit_plugins.reporters.sql.writer import IN_CAPITALS, Lines, Writer, aliases, made_unquoted, wrapped

_SAME_AS: dict[str | None, str | None] = {"mariadb": "mysql", "none": None}
_NO_DIALECT = "Dialect: none. This is for SQLite, DuckDB and PostgreSQL. For any other database, set 'dialect'."


class Sql(ReasonsReporter):
    """SQL to put after SELECT: the columns that `predict` gives for a model, or a predicate for each rule of a set."""

    name: ClassVar[str] = "sql"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".sql",)

    dialect: str | None = Field(
        None,
        description="Your database: sqlite, duckdb, postgres, mysql, mariadb, spark, or another dialect of sqlglot. "
        "By default, SQL that the first three share.",
    )
    columns: Many[str] = Field(
        (),
        description="Which of the columns of predict to give, such as prediction, score or reason_1. "
        "One alone has no alias. By default, all that the model has; for a plain rule list, prediction.",
    )

    names: Literal["quoted", "unquoted"] | None = Field(
        None,
        description="How the table's columns were named when it was made. Quoted names keep their letter case. "
        "By default unquoted for oracle and snowflake, and otherwise quoted.",
    )

    def check(self, table: rulekit.Table) -> None:
        self._check_dialect()
        if self.columns:  # the kind of model is not known yet, so allow the columns of every kind
            classes = table.classes if table.target is not None and table.numbers is None else ()
            by_class = [f"{column}_{label}" for column in ("score", "probability") for label in classes]
            outputs = [name for name in self.columns if not name.startswith(("score_", "probability_"))]  # of a policy
            self._check_columns(list(dict.fromkeys(["prediction", "score", "rule", "rules", *by_class, *outputs])))

    def report(self, run: rulekit.Run) -> Iterator[str]:
        self._check_dialect()
        check_periods(run.rules, run.table)
        if isinstance(run.rules, rulekit.Model):
            run.rules.check_faithful()
        rules, dialect = self.with_reasons(run.rules), _SAME_AS.get(self.dialect, self.dialect)
        are_unquoted = dialect in IN_CAPITALS if self.names is None else self.names == "unquoted"
        stored = made_unquoted(run.table.names, dialect) if are_unquoted else {}
        writer = Writer(dialect, stored)
        if self.columns and not isinstance(rules, rulekit.Model):
            raise rulekit.InputError("'columns' is for a model, and these rules are a plain set, which cannot predict.")
        predicates = Predicates(run, writer)
        tests = [predicates.of(rule.conditions) for rule in rules]
        # The source `file` reads the dialect, a risk list's positive class and ordered thresholds from these comments.
        notes = [f"Dialect: {writer.dialect}" if writer.dialect else _NO_DIALECT]
        if self.names is None and any(stored.get(name, name) != name for name in rules.tested):
            notes.append("Names are in capitals, as for columns made without quotes. Otherwise set names=quoted.")
        if isinstance(rules, rulekit.Model) and rules.ordered and rules.classes:
            notes += rules.opening_lines
        if isinstance(rules, rulekit.Model) and rules.adverse_reasons is not None:
            notes.append(rules.adverse_reasons.explanation)
        notes += filter(None, [run.proof, *run.notes, *export_notes(rules), *predicates.notes])
        yield from map(writer.comment, notes)
        if isinstance(rules, rulekit.Model):
            yield from self._model(rules, tests, writer)
        else:
            yield from _plain_set(rules, tests, writer)

    def _model(self, model: rulekit.Model, tests: Sequence[str], writer: Writer) -> Iterator[str]:
        operations = SqlOperations(tests, writer)
        offered = model.answers_by(operations)
        self._check_columns(list(offered))
        chosen = list(dict.fromkeys(self.columns or model.main_columns or offered))
        written = {name: _signed(writer.guarded(operations.written(offered[name])), model) for name in chosen}
        if len(chosen) == 1:
            yield "\n".join(written[chosen[0]]) + "\n"
            return
        names = aliases(list(offered), writer.dialect)
        for name in chosen:
            if names[name] != name:
                yield writer.comment(
                    f"{name!r} is named {names[name]!r}, since a database may refuse, cut or confuse it."
                )
        entries = [wrapped("", written[name], f" AS {writer.identifier(names[name])}") for name in chosen]
        yield ",\n".join("\n".join(lines) for lines in entries) + "\n"

    def _check_dialect(self) -> None:
        from sqlglot.dialects.dialect import Dialects

        known = [dialect.value for dialect in Dialects if dialect.value]
        if self.dialect not in (None, *known, *_SAME_AS):
            raise rulekit.InputError(f"there is no dialect {self.dialect!r}.{did_you_mean(self.dialect, known)}")

    def _check_columns(self, known: Sequence[str]) -> None:
        for name in self.columns:
            if name not in known:
                raise rulekit.InputError(f"'columns' names {name!r}, which is not among {', '.join(known)}.")


def _signed(lines: Lines, model: rulekit.Model) -> Lines:
    """A plugin's kind is named inside each expression, so that `file` never takes one for a list or a scorecard."""
    entry = model.announced()
    if entry is not None and entry.is_bundled:
        return lines
    name = re.sub(r"[^\w-]", "_", model.name)
    return [f"{lines[0]} /* kind of model: {name} */", *lines[1:]]


def _plain_set(rules: rulekit.RuleSet, tests: Sequence[str], writer: Writer) -> Iterator[str]:
    for number, (rule, test, own) in enumerate(zip(rules, tests, rules.ids, strict=True), 1):
        then = f"THEN {format_conditions(rule.then)}"
        yield writer.comment(then if own is None else f"{own}: {then}")
        yield f"{writer.truth(test)} AS rule_{number}{',' if number < len(rules) else ''}\n"


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Sql
