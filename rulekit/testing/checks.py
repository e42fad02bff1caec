"""The list of checks, to which the module of each kind adds. Traits and kinds decide which apply, never names."""

import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulekit.discovery.hooks import KINDS, problem_with
from rulekit.errors import PluginError
from rulekit.host import describe
from rulekit.testing import watching
from rulekit.testing.subject import ComponentLike, ConformanceError, Subject, UnmetError, component_of, entry_for, fail


@dataclass(frozen=True)
class Check:
    """Call it with a component. Its function's docstring says what is expected."""

    function: Callable[[Subject], None]
    fix: str
    kinds: tuple[str, ...]
    when: Callable[[Any], bool]

    @property
    def name(self) -> str:
        return self.function.__name__

    def applies(self, component: Any) -> bool:
        return entry_for(component).kind in self.kinds and self.when(component)

    def __call__(self, component: ComponentLike) -> None:
        with tempfile.TemporaryDirectory() as folder:
            subject = Subject(component_of(component), Path(folder))
            try:
                with subject.registry().active(), watching.standard_output():
                    self.function(subject)
            except (Exception, SystemExit) as error:
                raise ConformanceError(
                    f"{subject.name} fails {self.name}\n"
                    f"  Expected: {self.function.__doc__}\n"
                    f"  Happened: {error if isinstance(error, UnmetError) else crash_of(error)}\n"
                    f"  Fix:      {self.fix}"
                ) from error


def crash_of(error: BaseException) -> str:
    """With the place in the component's own code, where the host has wrapped its error."""
    error = error.__cause__ if isinstance(error, PluginError) and error.__cause__ else error
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"It raised {type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


CHECKS: list[Check] = []


def checks_for(component: ComponentLike) -> list[Check]:
    found = component_of(component)
    return [each for each in CHECKS if each.applies(found)]


def check(
    fix: str, *kinds: str, when: Callable[[Any], bool] = lambda component: True
) -> Callable[[Callable[[Subject], None]], None]:
    """Add a function to the checks of those kinds."""
    return lambda function: CHECKS.append(Check(function, fix, kinds, when))


@check("Set the name, write a docstring or a measure's meaning, and define the method of its kind.", *KINDS)
def is_declared(subject: Subject) -> None:
    """A component that the registry accepts, with a sentence to list it by."""
    if problem := problem_with(subject.entry.component, subject.entry.kind):
        fail(problem)
    if not describe.summary(subject.entry):
        fail("It has no meaning." if subject.entry.kind == "measure" else "It has no docstring.")
