"""The three hooks. They only announce classes, so results never depend on installation order."""

from collections.abc import Iterable

import pluggy

from rulekit.host.kinds import Reporter, Selector, Source

hookspec = pluggy.HookspecMarker("rulekit")
hookimpl = pluggy.HookimplMarker("rulekit")


@hookspec
def rulekit_sources() -> Iterable[type[Source]]:
    """Yield the plugin's `Source` classes."""
    return ()


@hookspec
def rulekit_selectors() -> Iterable[type[Selector]]:
    """Yield the plugin's `Selector` classes."""
    return ()


@hookspec
def rulekit_reporters() -> Iterable[type[Reporter]]:
    """Yield the plugin's `Reporter` classes."""
    return ()
