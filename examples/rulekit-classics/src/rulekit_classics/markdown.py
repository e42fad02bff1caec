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
        yield "| IF | THEN | Rows | Confidence |\n|---|---|--:|--:|\n"
        for rule in run.rules.to_frame().to_dict("records"):
            yield (
                f"| {_escaped(rule['if'])} | {_escaped(rule['then'])} | "
                f"{rule['covered']:,} | {rule['confidence']:.1%} |\n"
            )
        if isinstance(run.rules, rulekit.RuleList):
            yield f"| otherwise | {_escaped(run.rules.else_line.removeprefix('ELSE '))} | | |\n"
        for note in run.notes:
            yield f"\n{_escaped(note)}\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\|<*_`\[&]", r"\\\g<0>", text)


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Markdown
