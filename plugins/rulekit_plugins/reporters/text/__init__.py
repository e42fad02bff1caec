"""The reporter `text`. All but the rules is a comment, so the report reads back through `file`."""

import itertools
import textwrap
from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pydantic

import rulekit
from rulekit import plural
from rulekit_plugins.reporters.text.sections import section_lines

_WIDTH = 100  # a longer rule does not push the others' remarks to the right
_PROSE_WIDTH = 118
_COUNTS = ("covered", "correct", "support", "confidence")


class Text(rulekit.Reporter):
    """The rules as IF-THEN lines, which people can read and edit, and `file` can read back."""

    name: ClassVar[str] = "text"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".txt",)

    limit: pydantic.PositiveInt | None = pydantic.Field(
        None, description="Show only this many rules of a set, and say so. A model is always whole."
    )

    def report(self, run: rulekit.Run) -> Iterator[str]:
        body = self._set_lines(run) if run.overview is None else _model_lines(run.overview, run.rules.ordered)
        notes = (line for note in run.notes for line in _comment(f"Note: {note}"))
        proof, advice = _comment(run.proof or ""), _comment(run.advice or "")
        for line in itertools.chain(body, proof, _funnel(run), _sections(run), notes, advice):
            yield line + "\n"

    def draw(self, document: rulekit.Document) -> str:
        """No rules are to be read back from it, so its lines are not comments."""
        paragraphs = [[document.title], *(textwrap.wrap(text, _PROSE_WIDTH) for text in document.lead)]
        paragraphs += [list(section_lines(section)) for section in document.sections]
        paragraphs += [textwrap.wrap(f"Note: {note}", _PROSE_WIDTH) for note in document.notes]
        return "\n".join("".join(f"{_printable(line)}\n" for line in lines) for lines in paragraphs)

    def _set_lines(self, run: rulekit.Run) -> Iterator[str]:
        rules, order = run.rules, "first"
        yield from _comment(f"{plural(len(rules), 'rule')}, counted on {plural(run.table.total, 'row')}")
        yield ""
        if self.limit is not None and len(rules) > self.limit:
            chosen = np.arange(self.limit)
            is_unsorted = not rules.measures.keys() - {*_COUNTS, "mean"} and run.stages[-1].kind == "source"
            if is_unsorted:
                leverage = run.table.coverage(rules).counts().measure("leverage")
                chosen, order = np.argsort(-leverage, kind="stable")[: self.limit], "strongest (by leverage)"
            rules = rules.take(chosen)
        tables = [section for _, section in run.sections if section.shows_columns]
        tabled = {name for section in tables for name in section.shows_columns}
        meanings = {name: said for name, said in run.meanings.items() if name not in tabled}
        frame = rules.to_frame().drop(columns=[*tabled - {*_COUNTS}], errors="ignore")
        texts = [f"IF {left} THEN {right}" for left, right in zip(frame["if"], frame["then"], strict=True)]
        records = [dict(zip(frame.columns, row, strict=True)) for row in frame.itertuples(index=False, name=None)]
        in_words = {name for name in meanings if rules.measures[name].dtype == object}
        beneath = {name: said.label for name, said in meanings.items()} if in_words else {}
        is_number = run.table.numbers is not None
        remarks = [_set_remark(record, beneath, is_number) for record in records]
        if tables:
            remarks = [f"[{number}] {remark}" for number, remark in enumerate(remarks, 1)]
        for line, record in zip(_aligned(texts, remarks), records, strict=True):
            yield line
            if beneath:
                yield from _lines_beneath(record, beneath)
        if texts and not beneath:
            yield ""
        for name, said in meanings.items():
            if texts and name not in in_words:
                yield from _comment(f"{beneath.get(name, name)}: {said.meaning}")
        if len(rules) < len(run.rules):
            yield from _comment(
                f"These are the {order} {len(rules):,} of {len(run.rules):,}. --out rules.txt saves them all."
            )
        yield from _section_lines(tables)


def _model_lines(overview: rulekit.Overview, is_list: bool) -> Iterator[str]:
    yield from _wrapped(overview.heading)
    yield ""
    yield from overview.opening
    remarks = [line.remark for line in overview.lines]
    if not is_list:  # a row's reasons are then several numbers, which a reader must be able to look up
        numbers = itertools.count(1)
        remarks = [f"[{next(numbers)}] {line.remark}" if line.conditions else line.remark for line in overview.lines]
    yield from _aligned([line.text for line in overview.lines], remarks)
    yield from overview.closing
    yield ""
    yield from _section_lines(overview.sections)
    yield from _wrapped(overview.legend)
    yield from _wrapped(overview.verdict)


def _right_of(rows: float, right: float) -> str:
    return f"{plural(rows, 'row')}, {plural(right, 'right', 'right')} ({right / rows:.1%})" if rows else "no row"


def _set_remark(record: dict[str, Any], beneath: Collection[str], is_number: bool) -> str:
    added = {name: value for name, value in record.items() if name not in ("if", "then", *_COUNTS, *beneath)}
    size = plural(record["covered"], "row") if is_number else _right_of(record["covered"], record["correct"])
    return ", ".join([f"covers {size}", *_named(added)])


def _lines_beneath(record: dict[str, Any], labels: dict[str, str]) -> Iterator[str]:
    """Text does not fit beside a rule. So where a stage adds some, each explained column gets a line."""
    width = max(map(len, labels.values())) + 1
    for name, label in labels.items():
        if pd.notna(record[name]):
            yield from _comment(f"  {label + ':':<{width}} {rulekit.format_cell(record[name])}")
    yield ""


def _sections(run: rulekit.Run) -> Iterator[str]:
    """A set has already shown its columns."""
    shown = [
        section
        for _, section in run.sections
        if run.rules.decides or not (section.restates_columns or section.shows_columns)
    ]
    if shown:
        lines = ["", *_section_lines(shown)]
        yield from lines if run.notes or run.advice else lines[:-1]


def _section_lines(sections: Iterable[rulekit.Section]) -> Iterator[str]:
    for section in sections:
        yield from (comment for line in section_lines(section) for comment in _comment(line))
        yield ""


def _aligned(texts: list[str], remarks: list[str]) -> Iterator[str]:
    width = max((len(text) for text in texts if len(text) <= _WIDTH), default=0)
    for text, remark in zip(texts, remarks, strict=True):
        yield f"{text:<{width}}  # {' '.join(remark.split())}"


def _funnel(run: rulekit.Run) -> Iterator[str]:
    width = max(len(stage.use) for stage in run.stages)
    for stage in run.stages:
        flow = (
            f"{stage.rules_in:,} in, {stage.rules_out:,} out"
            if stage.kind == "selector"
            else f"{plural(stage.rules_out, 'rule')} out"
        )
        facts = ", ".join(_named(stage.other_facts))
        details = f" ({facts})" if facts else ""
        yield from _comment(f"{stage.use + ':':<{width + 1}} {flow}{details}")


def _named(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, dict):
            inner = ", ".join(f"{key}={each}" for key, each in value.items() if each)
            if inner:
                yield f"{name} {{{inner}}}"
        elif not isinstance(value, list):
            yield f"{name} {_short(value)}" if isinstance(value, float) else f"{name} {value}"


def _short(number: float) -> str:
    """Four digits, but an amount such as a mean price is not put in powers of ten."""
    return f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"


def _comment(text: str) -> list[str]:
    """One comment line, whatever line breaks the user's names hold; none for no text."""
    return [f"# {_printable(text)}"] if text else []


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _wrapped(text: str) -> list[str]:
    return [comment for line in textwrap.wrap(text, _PROSE_WIDTH, break_on_hyphens=False) for comment in _comment(line)]


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Text
