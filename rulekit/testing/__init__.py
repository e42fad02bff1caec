"""The conformance kit: one list of checks, for plain Python, pytest and `rulekit check`."""

from collections.abc import Iterable, Iterator
from typing import Any

from rulekit.testing import commands, documents, measures, models, readers, steps  # noqa: F401, as each adds checks
from rulekit.testing.checks import Check, checks_for
from rulekit.testing.subject import ComponentLike, ConformanceError, component_of

__all__ = ["Check", "ConformanceError", "check_component", "checks_for", "parametrize_with_checks", "run_checks"]


def run_checks(component: ComponentLike) -> Iterator[tuple[Check, ConformanceError | None]]:
    """Each check that applies, with its failure if it fails."""
    found = component_of(component)
    for check in checks_for(found):
        try:
            check(found)
        except ConformanceError as failure:
            yield check, failure
        else:
            yield check, None


def check_component(component: ComponentLike) -> None:
    """Raise `ConformanceError`, listing every failure, unless a class, an instance or a name conforms."""
    failures = [str(failure) for _, failure in run_checks(component) if failure]
    if failures:
        raise ConformanceError("\n\n".join(failures))


def parametrize_with_checks(components: Iterable[ComponentLike]) -> Any:
    """Decorate `def test(component, check): check(component)` to get a test for each check."""
    import pytest

    cases = [
        pytest.param(found, check, id=f"{getattr(found, 'name', '')}-{check.name}")
        for found in map(component_of, components)
        for check in checks_for(found)
    ]
    return pytest.mark.parametrize(("component", "check"), cases)
