"""The reporter `html`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from pydantic import Field, PositiveInt

import rulekit
from rulekit_plugins.reporters.html import views


class Html(rulekit.Reporter):
    """One page to share, which works offline and holds counts but no rows."""

    name: ClassVar[str] = "html"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".html", ".htm")

    title: str | None = Field(None, description="The page's heading. By default it names the target.")
    limit: PositiveInt = Field(
        5000, description="The most rules in the table and the plot. The page says what is left out."
    )

    def report(self, run: rulekit.Run) -> str:
        pool = views.Pool(run, self.limit)
        return _render(
            "page.html",
            title=self.title or run.title,
            run=run,
            overview=run.overview,
            funnel=views.funnel(run),
            pool=pool,
            data=json.dumps(pool.table(), allow_nan=False).replace("<", "\\u003c"),
        )

    def draw(self, document: rulekit.Document) -> str:
        return _render("document.html", title=self.title or document.title, document=document)


def _render(template: str, **values: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters["count"] = lambda number: f"{round(number, 2):,}"
    environment.filters["cell"] = rulekit.format_cell
    environment.tests["paragraph"] = lambda part: isinstance(part, rulekit.Paragraph)
    environment.tests["grid"] = lambda part: isinstance(part, rulekit.Grid)
    return environment.get_template(template).render(values)


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Html
