"""`rulekit plugins`, `rulekit check` and `rulekit new-plugin`: the commands about plugins."""

import shlex
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

import click

from rulekit.cli import terminal
from rulekit.discovery.hooks import KINDS
from rulekit.discovery.registry import Entry, Registry, normal_name
from rulekit.errors import plural
from rulekit.host import describe
from rulekit.scaffold import write_plugin


def plugins(name: str | None) -> None:
    registry = terminal.loaded_registry(bundled=True)
    page = click.get_current_context().make_formatter()
    if name is None:
        _list(registry, page)
    else:
        for entry in registry.matching(name):
            _show(entry, registry, page)
    click.echo(page.getvalue(), nl=False)


def _list(registry: Registry, page: click.HelpFormatter) -> None:
    def section(title: str, rows: Iterable[tuple[str, str]]) -> None:
        if listed := list(rows):
            with page.section(title):
                page.write_dl(listed)

    others: dict[str, list[str]] = {}
    for kind in KINDS:
        entries = registry.of_kind(kind)
        section(f"{kind.title()}s", sorted((registry.name_of(each), describe.summary(each)) for each in entries))
        for entry in (entry for entry in entries if not entry.is_bundled):
            others.setdefault(entry.origin, []).append(entry.name)
    providers = [(origin, ", ".join(dict.fromkeys(names))) for origin, names in others.items()]
    section("Providers", [*providers, (describe.own_origin(), "all the rest" if others else "all of these")])
    section("Disabled", ((name, "") for name in sorted(registry.skipped)))
    section("Clashes", ((clash.entry.full_name, str(clash)) for clash in registry.clashes))
    section("Not loaded", ((f"{failure.provider}/{failure.plugin}", failure.reason) for failure in registry.failures))
    page.write_paragraph()
    page.write_text("For more on a component, run: rulekit plugins NAME")
    for failure in registry.failures if terminal.debugging() else ():
        click.echo(failure.traceback, err=True, nl=False)


def _show(entry: Entry, registry: Registry, page: click.HelpFormatter) -> None:
    origin = describe.own_origin() if entry.is_bundled else entry.origin
    with page.section(f"{entry.name}, a {entry.kind} from {origin}"):
        page.write_text(describe.description(entry))
        remarks = [str(clash) for clash in registry.clashes if clash.entry == entry]
        if traits := describe.traits(entry):
            remarks.insert(0, f"Traits: {'; '.join(traits)}.")
        if entry.kind == "command":
            remarks.append(f"For its options, run: rulekit {registry.name_of(entry)} --help")
        for remark in remarks:
            page.write_paragraph()
            page.write_text(remark)
    if options := describe.options(entry):
        with page.section("Options"):
            page.write_dl([(f"{name} = {default}", description) for name, default, description in options])


def check(name: str) -> None:
    from rulekit.testing import run_checks

    registry, failed, total = terminal.loaded_registry(bundled=True), 0, 0
    broken = [failure for failure in registry.failures if failure.provider == normal_name(name)]
    entries = [entry for entry in registry.of_kind(*KINDS) if entry.provider == normal_name(name)]
    for entry in entries or ([] if broken else _named(registry, name)):
        click.echo(f"{entry.full_name}, a {entry.kind}")
        for each, failure in run_checks(entry.component):
            failed, total = failed + bool(failure), total + 1
            verdict = click.style("FAIL", fg="red") if failure else click.style("ok  ", fg="green")
            click.echo(f"  {verdict}  {each.name}")
            if failure:
                click.echo("".join(f"      {line}\n" for line in str(failure).splitlines()[1:]), nl=False)
            if failure and terminal.debugging():
                traceback.print_exception(failure)
        for clash in (clash for clash in registry.clashes if clash.entry == entry):
            terminal.note(clash)
    for part in broken:
        failed, total = failed + 1, total + 1
        click.echo(part)
    click.echo(f"{failed} of {plural(total, 'check')} failed." if failed else f"All {total} checks passed.")
    sys.exit(bool(failed))


def _named(registry: Registry, name: str) -> list[Entry]:
    """One of each kind that has the name, as a selector and its kind of model may."""
    kinds = dict.fromkeys(entry.kind for entry in registry.matching(name))
    return [registry.find(name, kind) for kind in kinds]


def new_plugin(directory: Path, kind: str, name: str | None) -> None:
    component = write_plugin(directory, kind, name or directory.resolve().name)
    click.echo(f"Wrote the {kind} {component!r} to {directory}. Next:\n")
    click.echo(f'  cd {shlex.quote(str(directory))}\n  pip install -e ".[test]"\n  rulekit check {component}\n  pytest')
