"""The reporter `html`. Python decides what the page says, and `templates/` lays it out."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from pydantic import Field, PositiveInt

import rulekit
from rulekit.helpers import Paragraph
from rulekit_plugins.reporters.html import parts, stages, words
from rulekit_plugins.reporters.html.explorer import Explorer
from rulekit_plugins.reporters.html.lines import lines_of
from rulekit_plugins.reporters.html.pool import Pool
from rulekit_plugins.reporters.html.stories import story_of
from rulekit_plugins.reporters.html.trust import trust_in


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
        pool = Pool(run, self.limit)
        story = story_of(run, pool)
        return _render(
            "page.html",
            title=self.title or run.title,
            run=run,
            story=story,
            trust=trust_in(run),
            lines=lines_of(run, story),
            explorer=Explorer(run, pool, story) if len(pool.rules) else None,
            stages=stages.stages_of(run),
            proof_terms=stages.PROOF_TERMS if run.sample is None else (),
        )

    def draw(self, document: rulekit.Document) -> str:
        return _render("document.html", title=self.title or document.title, document=document)


def _render(template: str, **values: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True,
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"count": words.count, "as_sheet": parts.as_sheet}
    environment.tests["paragraph"] = lambda part: isinstance(part, Paragraph)
    return environment.get_template(template).render(values)


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Html
