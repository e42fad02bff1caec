"""Finding a command in the registry, and what all commands have in common, bundled or not."""

import contextlib
import copy
import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import click

from rulekit.cli import terminal
from rulekit.cli.importing import collector_paused
from rulekit.defaults import DISTRIBUTION
from rulekit.discovery.guard import guarded
from rulekit.discovery.registry import Entry, Registry
from rulekit.errors import InputError, PluginError, without_passwords

_INTERRUPTED = 130  # the shell's exit code for Ctrl-C
_ENDINGS = (click.ClickException, click.Abort, click.exceptions.Exit, SystemExit, BrokenPipeError)
"""The ways in which a command may end on purpose, or because its reader has gone."""


def _debug(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    context.meta["debug"] = is_given or context.meta.get("debug")


def _disable(context: click.Context, option: click.Parameter, names: Sequence[str]) -> None:
    if context.parent is None:
        context.meta["disable"] = names
    elif names:
        registry = context.find_root().with_resource(Registry.installed(names).active())
        registry.find(str(context.info_name), "command")  # which refuses a command that disables itself


def _common_options(is_eager: bool = False) -> list[click.Option]:
    return [
        click.Option(
            ["--disable"],
            multiple=True,
            metavar="PLUGIN",
            help="Do not load this distribution, or distribution/name.",
            callback=_disable,
            expose_value=False,
            is_eager=is_eager,
        ),
        click.Option(
            ["--debug"],
            is_flag=True,
            envvar="RULEKIT_DEBUG",
            help="Show tracebacks.",
            callback=_debug,
            expose_value=False,
            is_eager=is_eager,
        ),
    ]


class _Commands(click.Group):
    """The commands that the hook announces. Running a bundled one imports no plugin."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        registry = _registry(ctx)
        with collector_paused():
            return sorted(map(registry.name_of, registry.of_kind("command")))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = _registry(ctx).get(cmd_name, "command")
        return None if entry is None else _with_common_options(entry)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if ctx.resilient_parsing or args[0].startswith("-"):
            return super().resolve_command(ctx, args)
        try:
            entry = _registry(ctx).find(args[0], "command")
        except InputError as error:
            raise click.UsageError(str(error), ctx) from None
        command = _with_common_options(entry)
        if not entry.is_bundled:
            ctx.meta["guards"].enter_context(_as_a_plugin(entry))
        _refuse_repeats(command, click.Context(command, ctx, args[0], **command.context_settings), args[1:])
        return args[0], command, args[1:]

    def invoke(self, ctx: click.Context) -> Any:
        ctx.with_resource(_registry(ctx).active())
        with _errors_explained(), contextlib.ExitStack() as ctx.meta["guards"]:
            return super().invoke(ctx)


def _registry(context: click.Context) -> Registry:
    if "registry" not in context.meta:
        context.meta["registry"] = Registry.installed(context.meta.get("disable", ()))
    registry: Registry = context.meta["registry"]
    return registry


def _with_common_options(entry: Entry) -> click.Command:
    """A copy, in which the command's own options of those names go first."""
    command: click.Command = copy.copy(entry.component)
    taken = {flag for each in command.params for flag in each.opts}
    command.params = [*command.params, *(option for option in _common_options() if taken.isdisjoint(option.opts))]
    return command


def _refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Left alone, click keeps only the last of an option that is given twice."""
    given = Counter(command.make_parser(context).parse_args(list(arguments))[2])
    for option, times in given.items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag or option.count):
            raise click.UsageError(f"{option.opts[0]} is given {times} times, and takes one value.", context)


@contextlib.contextmanager
def _as_a_plugin(entry: Entry) -> Iterator[None]:
    """Notes are shown as they arise, and a failure names the command and its distribution."""
    with terminal.progress(pace=False), guarded(entry, names_mistakes=False, passing=_ENDINGS):
        yield


@contextlib.contextmanager
def _errors_explained() -> Iterator[None]:
    """A mistake is one message, and Ctrl-C has the shell's own exit code."""
    try:
        yield
    except click.UsageError as error:  # which may quote an argument that it did not expect
        if without_passwords(error.message) == error.message:
            raise
        raise click.UsageError(without_passwords(error.message), error.ctx) from None
    except (InputError, PluginError) as error:
        if terminal.debugging():
            traceback.print_exc()
        has_more = isinstance(error, PluginError) and not terminal.debugging()
        hint = " Run with --debug for the traceback." if has_more else ""
        raise click.ClickException(without_passwords(f"{error}{hint}")) from None
    except MemoryError:
        raise click.ClickException("Out of memory. Use fewer rows, columns or rules.") from None
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(_INTERRUPTED)


@click.group(
    cls=_Commands,
    params=_common_options(is_eager=True),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name=DISTRIBUTION, prog_name="rulekit")
def main() -> None:
    """Turn a table, or a pile of IF-THEN rules, into the few rules that matter.

    Start with: rulekit run data.csv --target y --out model.json
    """
