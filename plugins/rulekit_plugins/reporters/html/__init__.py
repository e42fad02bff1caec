"""The reporter `html`. Python decides what the page says, and `templates/` lays it out."""

import functools
import json
import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, PositiveInt

import rulekit
from rulekit.formats import count
from rulekit.helpers import Component, Meaning, Paragraph, Stage
from rulekit_plugins.reporters.html.explorer import Explorer
from rulekit_plugins.reporters.html.pool import Pool
from rulekit_plugins.reporters.html.sheets import Key, Sheet, SheetColumn, as_sheet, bars, figures
from rulekit_plugins.reporters.html.summary import lines_of, summary_of
from rulekit_plugins.reporters.html.trust import trust_in

if TYPE_CHECKING:
    import jinja2

_LONGEST_SETTING = 120  # an option may hold a whole file of rules
_PROOF_TERMS = (
    Meaning("Candidates", "The rules that the last stage could choose from."),
    Meaning("Optimal", "No other choice of these candidates has a lower objective. That says nothing of new rows."),
)


class Html(rulekit.Reporter):
    """One page to share, which works offline and holds counts but no rows."""

    name: ClassVar[str] = "html"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".html", ".htm")

    title: str | None = Field(None, description="The page's heading. By default it names the target.")
    limit: PositiveInt = Field(
        5000, description="The most rules in the table and the plot. The page says what is left out."
    )

    def report(self, run: rulekit.Run) -> str:
        pool = Pool(run, self.limit)
        summary = summary_of(run, pool)
        return _render(
            "page.html",
            title=self.title or run.title,
            run=run,
            summary=summary,
            trust=trust_in(run),
            lines=lines_of(run, summary),
            explorer=Explorer(run, pool) if len(pool.rules) else None,
            stages=_stages_of(run),
            proof_terms=_PROOF_TERMS if run.sample is None else (),
        )

    def draw(self, document: rulekit.Document) -> str:
        return _render("document.html", title=self.title or document.title, document=document)


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@functools.cache  # it keeps the templates that it has compiled
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True,
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"count": count, "as_sheet": as_sheet}
    environment.tests["paragraph"] = lambda part: isinstance(part, Paragraph)
    return environment


def _stages_of(run: rulekit.Run) -> Sheet:
    pairs = list(zip(run.stages, run.components, strict=True))
    kinds = "A step of the run. A source makes rules, and a selector chooses among them."
    columns = [
        SheetColumn("Stage", [f"{stage.use} ({stage.kind})" for stage in run.stages], kinds, "words"),
        SheetColumn("What it does", [_job(component) for component in run.components], look="words"),
        SheetColumn("Options set", [_settings(*pair) for pair in pairs], "The others have their defaults.", "words"),
        figures("Rules in", [each.rules_in if each.kind == "selector" else math.nan for each in run.stages], count),
        figures("Rules out", [stage.rules_out for stage in run.stages], count),
        bars([[math.log1p(stage.rules_out)] for stage in run.stages], [Key("rules out, on a log scale", "c7")]),
    ]
    return Sheet([column for column in columns if any(column.cells)])


def _job(component: Component) -> str:
    first_paragraph = (type(component).__doc__ or "").strip().partition("\n\n")[0]
    return " ".join(first_paragraph.replace("`", "").split())


def _settings(stage: Stage, component: Component) -> str:
    """The page is for sharing, so a file goes by its name without its folders."""
    settings = []
    for name, value in stage.options.items():
        if name in component.model_fields_set:
            given = dict(component)[name]
            text = given.name if isinstance(given, Path) else json.dumps(value, ensure_ascii=False).replace('"', "")
            settings.append(f"{name}={textwrap.shorten(text, _LONGEST_SETTING, placeholder='…')}")
    return ", ".join(settings)


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Html
