"""The reporter `text`. All but the rules is a comment, so the report reads back through `file`."""

import itertools
from collections.abc import Iterator
from typing import ClassVar

import pydantic

import rulekit
from rulekit.helpers import Overview, plural
from rulekit_plugins.reporters.text.layout import aligned, comment, named, printable, prose, wrapped
from rulekit_plugins.reporters.text.sections import commented_sections, section_lines
from rulekit_plugins.reporters.text.sets import set_lines
from rulekit_plugins.reporters.text.unseen import estimate_lines, with_held_out

_FUNNEL_HEADING = "The stages. In brackets are each one's settings, and its own figures on the training rows:"


class Text(rulekit.Reporter):
    """The rules as IF-THEN lines, which people can read and edit, and `file` can read back."""

    name: ClassVar[str] = "text"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".txt",)

    limit: pydantic.PositiveInt | None = pydantic.Field(
        None, description="Show only this many rules of a set, and say so. A model is always whole."
    )

    def report(self, run: rulekit.Run) -> Iterator[str]:
        body = set_lines(run, self.limit) if run.overview is None else _model_lines(run, run.overview)
        notes = (line for note in run.notes for line in comment(f"Note: {note}"))
        proof, advice = prose(run.proof or ""), comment(run.advice or "")
        for line in itertools.chain(body, proof, _funnel(run), _sections(run), notes, advice):
            yield line + "\n"

    def draw(self, document: rulekit.Document) -> str:
        """No rules are to be read back from it, so its lines are not comments."""
        paragraphs = [[document.title], *map(wrapped, document.lead)]
        paragraphs += [list(section_lines(section)) for section in document.sections]
        paragraphs += [wrapped(f"Note: {note}") for note in document.notes]
        return "\n".join("".join(f"{printable(line)}\n" for line in lines) for lines in paragraphs)


def _model_lines(run: rulekit.Run, overview: Overview) -> Iterator[str]:
    yield from prose(overview.heading)
    yield from estimate_lines(run)
    yield ""
    yield from overview.opening
    remarks = [line.remark for line in overview.lines]
    if not run.rules.ordered:  # a row's reasons are then several numbers, which a reader must be able to look up
        numbers = itertools.count(1)
        remarks = [f"[{next(numbers)}] {line.remark}" if line.conditions else line.remark for line in overview.lines]
    yield from aligned((line.text for line in overview.lines), with_held_out(remarks, run))
    yield from overview.closing
    yield ""
    yield from commented_sections(overview.sections)
    yield from prose(overview.legend)
    yield from prose(run.held_out_legend)
    yield from prose(overview.verdict)


def _sections(run: rulekit.Run) -> Iterator[str]:
    """A set has already shown its columns."""
    shown = [
        section
        for _, section in run.sections
        if run.rules.decides or not (section.restates_columns or section.shows_columns)
    ]
    if shown:
        lines = ["", *commented_sections(shown)]
        yield from lines if run.notes or run.advice else lines[:-1]


def _funnel(run: rulekit.Run) -> Iterator[str]:
    if any(any(named(stage.other_facts)) for stage in run.stages):
        yield from comment(_FUNNEL_HEADING)
    width = max(len(stage.use) for stage in run.stages)
    for stage in run.stages:
        flow = (
            f"{stage.rules_in:,} in, {stage.rules_out:,} out"
            if stage.kind == "selector"
            else f"{plural(stage.rules_out, 'rule')} out"
        )
        facts = ", ".join(named(stage.other_facts))
        details = f" ({'in the sample: ' if stage.on_sample else ''}{facts})" if facts else ""
        yield from comment(f"{stage.use + ':':<{width + 1}} {flow}{details}")


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Text
