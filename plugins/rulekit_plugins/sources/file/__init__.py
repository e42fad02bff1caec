"""The source `file`: rules that were made elsewhere."""

import itertools
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pydantic
from pydantic import Field

import rulekit
from rulekit import InputError
from rulekit.helpers import (
    MEASURES,
    PYTHON_ONLY,
    adopted,
    as_pandas,
    did_you_mean,
    format_conditions,
    is_frame,
    listed,
    parse_json,
    plural,
    read_rules_text,
    rules_from_json,
)
from rulekit_plugins.sources.file import arules, foreign, items, pmml, sql, weka, wittgenstein

_OWN_RULE = re.compile(r"^[ \t]*IF\s.*\sTHEN\s", re.IGNORECASE | re.MULTILINE)
_ALWAYS_COUNTED = ("covered", "correct", "support", "confidence", "mean")  # by the host
_JSON_OBJECT = re.compile(r'\[?\s*\{\s*"')  # where arules' {a} => {b} has no quote

_MOST_NAMED = 3  # each takes a sentence or two


class File(rulekit.Source):
    """Rules from a file: rulekit's own, PMML, a SQL CASE expression, or what Weka, arules or wittgenstein wrote.

    Every rule is recounted on the table. A model stays that model, with its points or rates, but is no longer
    called optimal.
    """

    name: ClassVar[str] = "file"
    api_version: ClassVar[int] = 3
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
            raise InputError(f"There is no file {self.path}.")

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        given = self.rules if self.path is None else read_rules_text(self.path)
        try:
            found = _read(given, _Hints(self.path, self.dialect, self.positive), table, context)
            bare = adopted(found, table, context.warn)
            rules = _as_model(bare, found, table) if isinstance(found, rulekit.Model) else _as_set(bare, table)
        except InputError as error:
            raise InputError(f"{self.path}: {error}" if self.path else str(error)) from None
        if len(rules) < len(found):
            context.warn(f"{plural(len(found) - len(rules), 'repeated rule')} merged with an earlier one.")
        if stale := [name for name in found.measures if name not in MEASURES]:
            context.warn(f"The saved {', '.join(sorted(stale))} came from another run, so they are not carried over.")
        for note in _slips(bare, table):
            context.warn(note)
        return _with_measures(rules, found, table)


def _as_set(bare: rulekit.RuleSet, table: rulekit.Table) -> rulekit.RuleSet:
    rules = table.bind(bare).unique()
    if not (kept := table.keeps_directions(rules)).all():
        raise InputError(f"this rule goes against 'monotone': {rules[int(kept.argmin())]}")
    return rules


def _as_model(bare: rulekit.RuleSet, found: rulekit.Model, table: rulekit.Table) -> rulekit.RuleSet:
    _check_target(found, table)
    if not found.classes and table.numbers is None:
        raise InputError(f"this model predicts a number. If {table.target!r} is one, set 'numeric' to true.")
    model = found.with_rules(bare).counted(table).without_repeats()
    if not (kept := model.keeps_directions(table)).all():
        raise InputError(f"this rule goes against 'monotone': {model.rule_lines[int(kept.argmin())]}")
    return model


def _with_measures(rules: rulekit.RuleSet, found: rulekit.RuleSet, table: rulekit.Table) -> rulekit.RuleSet:
    """With the measures that the rules were saved with, worked out afresh on these rows."""
    names = [name for name in found.measures if name in MEASURES and name not in _ALWAYS_COUNTED]
    names = [name for name in names if table.numbers is not None or not MEASURES[name].needs_number]
    if not names:
        return rules
    counts = table.coverage(rules).counts()
    return rules.with_columns(**{name: counts.measure(name) for name in names})


def _check_target(found: rulekit.Model, table: rulekit.Table) -> None:
    if table.target is None or (found.target or table.target).casefold() != table.target.casefold():
        kind = "list" if found.ordered else "model"
        raise InputError(f"this {kind} predicts {found.target or 'a class'!r}, so that must be the target.")


class _Hints(NamedTuple):
    """The options of `file` that bear on the format."""

    path: Path | None
    dialect: str | None
    positive: rulekit.Value | None


def _read(given: Any, hints: _Hints, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    """`given` is a text, or an object of Python's."""
    if isinstance(given, str):
        given = re.sub(r"\r\n?", "\n", given)
    form = _format_of_text(given, hints) if isinstance(given, str) else _format_of_object(given)
    if hints.positive is not None and not form.startswith("wittgenstein"):
        raise InputError("'positive' is only for wittgenstein's rules, which name no class. Leave it out.")
    if hints.dialect is not None and form != "sql":
        raise InputError("'dialect' is only for SQL. Leave it out.")
    readers: dict[str, Callable[[], rulekit.RuleSet]] = {
        "rule set": lambda: given,
        "rules": lambda: rulekit.RuleSet.from_rules(given),
        "text": lambda: rulekit.parse_rules(given),
        "json": lambda: _from_json(given, table),
        "pmml": lambda: pmml.read(given.lstrip(), table, context),
        "sql": lambda: sql.read(given, table, context, hints.dialect),
        "weka": lambda: weka.read(given, table, context),
        "arules": lambda: arules.read(given, table, context),
        "mlxtend": lambda: items.from_mlxtend(as_pandas(given), table, context),
        "wittgenstein": lambda: wittgenstein.read(given, hints.positive, table, context),
        "wittgenstein model": lambda: wittgenstein.from_model(given, hints.positive, table, context),
    }
    return readers[form]()


def _format_of_object(given: object) -> str:
    if isinstance(given, rulekit.RuleSet):
        return "rule set"
    if is_frame(given):
        return "mlxtend"
    if wittgenstein.is_model(given):
        return "wittgenstein model"
    if isinstance(given, list | tuple | set) and all(isinstance(rule, rulekit.Rule) for rule in given):
        return "rules"
    raise InputError(
        "rules must be a RuleSet, a list of Rule objects, text, mlxtend's rules frame or a wittgenstein model."
    )


def _format_of_text(text: str, hints: _Hints) -> str:
    start = text.strip()
    if hints.dialect is not None or sql.is_sql(text, hints.path):
        return "sql"
    if start.startswith("<") and not start.startswith("<Ruleset"):
        return "pmml"
    if _JSON_OBJECT.match(start):
        return "json"
    if start == "[]":  # no rules, as JSON or as wittgenstein prints them
        return "json" if hints.positive is None else "wittgenstein"
    if not _OWN_RULE.search(text):
        for name, reader in {"weka": weka, "wittgenstein": wittgenstein, "arules": arules}.items():
            if reader.recognises(text):
                return name
    return "json" if start.startswith(("{", "[")) else "text"


def _from_json(text: str, table: rulekit.Table) -> rulekit.RuleSet:
    document = parse_json(text)
    return foreign.from_rrs(document, table) if isinstance(document, list) else rules_from_json(document)


def _slips(rules: rulekit.RuleSet, table: rulekit.Table) -> Iterator[str]:
    """Notes of likely slips of the pen, in rules that fit the table."""
    if unseen := _unseen_values(rules, table):
        named = [
            f"{name!r} has no {value!r}.{did_you_mean(value, _values_to_suggest(table, name))}"
            for name, value in unseen[:_MOST_NAMED]
        ]
        more = plural(len(unseen) - _MOST_NAMED, "more value")
        rest = [f"The same goes for {more}, {len(unseen):,} in all."] if len(unseen) > _MOST_NAMED else []
        yield " ".join(["Some rules name a value that no row has.", *named, *rest])
    if places := np.flatnonzero(_ask_the_impossible(rules, table)).tolist():
        named_rules = (f"rule {place + 1} (IF {format_conditions(rules[place].conditions)})" for place in places)
        yield (
            f"In {plural(len(places), 'rule')}, a range is empty or tests contradict each other, so that no "
            f"value could pass: {listed(named_rules, _MOST_NAMED)}."
        )


def _values_to_suggest(table: rulekit.Table, name: str) -> Iterable[rulekit.Value]:
    """Notes go into reports, so they offer no value that a learned rule could not name."""
    if name != table.target and name not in table.features:
        return ()
    return itertools.compress(table.column(name).levels, table.may_name(name))


def _unseen_values(rules: rulekit.RuleSet, table: rulekit.Table) -> list[tuple[str, rulekit.Value]]:
    unseen: dict[tuple[str, rulekit.Value], None] = {}
    for condition in rules.conditions_used():
        if condition.is_item or condition.op not in ("==", "!=", "in", "not in"):
            continue
        column = table.column(condition.column)
        if column.kind == "text" or column.nominal:
            is_held = np.isin([column.encode(value) for value in condition.values], column.distinct)
            unseen |= {
                (column.name, value): None for value, held in zip(condition.values, is_held, strict=True) if not held
            }
    return list(unseen)


def _ask_the_impossible(rules: rulekit.RuleSet, table: rulekit.Table) -> rulekit.Array:
    """Tests that contradict each other have merged into `in {}`, unless they are the ends of a range."""
    has_no_value = np.array([*(each.op == "in" and not each.values for each in rules.vocabulary), False])
    impossible = has_no_value[rules.if_ids].any(axis=1)
    for place, end in np.argwhere(rules.range_ends()).tolist():
        low, high = (rules.vocabulary[index] for index in rules.if_ids[place, end - 1 : end + 1])
        start, stop = (table.column(each.column).encode(each.value) for each in (low, high))
        impossible[place] |= start > stop or (start == stop and (low.op, high.op) != (">=", "<="))
    return np.asarray(impossible)


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield File
