import re
from collections.abc import Iterator
from typing import ClassVar

import rulekit


class Markdown(rulekit.Reporter):
    """The rules as a Markdown table."""

    name: ClassVar[str] = "markdown"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".md",)

    def report(self, run: rulekit.Run) -> Iterator[str]:
        if run.overview is None:
            yield from _set_rows(run.rules)
        else:
            yield from _model_rows(run.overview)
        for note in run.notes:
            yield f"\n{_escaped(note)}\n"


def _set_rows(rules: rulekit.RuleSet) -> Iterator[str]:
    yield "| IF | THEN | Rows | Confidence |\n|---|---|--:|--:|\n"
    for rule in rules.to_frame().to_dict("records"):
        cells = _escaped(rule["if"]), _escaped(rule["then"]), f"{rule['covered']:,}", f"{rule['confidence']:.1%}"
        yield f"| {' | '.join(cells)} |\n"


def _model_rows(overview: rulekit.Overview) -> Iterator[str]:
    """An overview has the same parts for a list, a scorecard or alerts."""
    yield from (f"{_escaped(text)}\n\n" for text in (overview.heading, *overview.opening))
    yield "| IF | THEN | In training |\n|---|---|---|\n"
    for line in overview.lines:
        cells = line.conditions or line.text.split()[0], line.outcome, line.remark
        yield f"| {' | '.join(map(_escaped, cells))} |\n"
    yield from (f"\n{_escaped(text)}\n" for text in overview.closing)


def _escaped(text: str) -> str:
    return re.sub(r"[\\|<*_`\[&]", r"\\\g<0>", text)


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Markdown
