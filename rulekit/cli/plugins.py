"""`rulekit plugins`."""

import inspect
from collections import Counter
from collections.abc import Iterable, Sequence

import click

from rulekit.cli import terminal
from rulekit.cli.arguments import disable_flag, discover
from rulekit.discovery.hooks import STEP_KINDS
from rulekit.discovery.registry import Entry, Registry
from rulekit.host import describe


@terminal.command
@click.argument("name", required=False)
@disable_flag
def plugins(name: str | None, disable: Sequence[str]) -> None:
    """List the installed components, or show one's options."""
    registry = discover(disable)
    page = click.get_current_context().make_formatter()
    if name is None:
        _list(registry, page)
    else:
        for entry in registry.matching(name):
            _show(entry, page)
    click.echo(page.getvalue(), nl=False)


def _list(registry: Registry, page: click.HelpFormatter) -> None:
    def section(title: str, rows: Iterable[tuple[str, str]]) -> None:
        if listed := list(rows):
            with page.section(title):
                page.write_dl(listed)

    providers: dict[str, list[str]] = {}
    for kind in STEP_KINDS:
        entries = [entry for entry in registry.entries if entry.component.kind == kind]
        uses = Counter(entry.component.name for entry in entries)
        names = [entry.full_name if uses[entry.component.name] > 1 else entry.component.name for entry in entries]
        section(f"{kind.title()}s", sorted(zip(names, (entry.component.summary() for entry in entries), strict=True)))
        for entry in entries:
            providers.setdefault(f"{entry.provider} {entry.version}", []).append(entry.component.name)
    section("Providers", ((provider, ", ".join(names)) for provider, names in providers.items()))
    section("Disabled", ((name, "") for name in sorted(registry.skipped)))
    section("Not loaded", ((f"{failure.provider}/{failure.plugin}", failure.reason) for failure in registry.failures))
    page.write_paragraph()
    page.write_text("For a component's options, run: rulekit plugins NAME")
    for failure in registry.failures if terminal.debugging() else ():
        click.echo(failure.traceback, err=True, nl=False)


def _show(entry: Entry, page: click.HelpFormatter) -> None:
    component = entry.component
    with page.section(f"{component.name}, a {component.kind} from {entry.provider} {entry.version}"):
        page.write_text(inspect.cleandoc(component.__doc__ or ""))
        if traits := describe.traits(component):
            page.write_paragraph()
            page.write_text(f"Traits: {'; '.join(traits)}.")
    if options := describe.options(component):
        with page.section("Options"):
            page.write_dl([(f"{name} = {default}", description) for name, default, description in options])
