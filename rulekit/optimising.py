"""For selectors that search for the best rules: the best so far, the bound, the clock, Ctrl-C, and what was proved."""

import copy
import itertools
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np
from pydantic import Field, PositiveFloat

from rulekit.errors import InputError, WholeTableError
from rulekit.formats import precise
from rulekit.host.context import Context
from rulekit.host.finalists import Measure, finalists
from rulekit.host.kinds import Selector
from rulekit.host.run import Interrupted
from rulekit.model.sets import RuleSet
from rulekit.table.significance import log_tries, rule_evidence
from rulekit.table.table import Table
from rulekit.values import Array

__all__ = [
    "BudgetedOptimiser",
    "Optimisation",
    "Optimiser",
    "Prices",
    "WholeTableError",
    "amended",
    "beats_luck",
    "in_turns",
    "is_never_negative",
    "luck_note",
]

Choice = TypeVar("Choice")
Found = TypeVar("Found", bound=RuleSet)
Result = TypeVar("Result", bound=RuleSet)
_Cause: TypeAlias = Literal["time_limit", "Ctrl-C"]

_POLL_SECONDS = 0.05  # between looks at a search in another thread: about how late it hears of the time limit
_GRACE_SECONDS = 1.0  # for that search to notice the stop and offer its last choice
_FIRST_LOOK = 200  # candidates, among which a pool with any signal nearly always shows it


class Optimiser(Selector):
    """A selector that searches through an `Optimisation`, and so has the option `time_limit`."""

    result_noun: ClassVar[str] = "result"
    """What notes call one of its results, as in "the best list so far"."""

    time_limit: PositiveFloat | None = Field(
        None, description="Stop searching after this many seconds in all, with the best result so far."
    )

    def is_open_ended(self) -> bool:
        return self.time_limit is not None

    def start_clock(self, context: Context) -> None:
        """The stage's first `Optimisation` does this. Call it sooner if long work comes before that."""
        if self.time_limit is not None:
            context.stopwatch.start()

    def is_out_of_time(self, context: Context) -> bool:
        return self.time_limit is not None and context.stopwatch.seconds() >= self.time_limit

    def among_finalists(
        self,
        sample: Table,
        whole: Table,
        context: Context,
        *,
        search: Callable[[Self, Context], Found],
        choose: Callable[[Self, RuleSet, Table, Context], Result],
        facts: Collection[str],
        limits: Mapping[str, float] | None = None,
        measure: Measure[Found] = lambda rules, table: {},
        amounts: Sequence[str] = (),
        runners_up: Callable[[int], Self] | None = None,
    ) -> Result:
        """`search` the sample as `finalists` does, and `choose` among what that finds on all rows.

        Both are given the options to use. The searches share one time limit. The choice has none, since the limits
        and figures of all rows rest on it. Of its facts, those named in `facts` replace the sample's.
        """
        searches = _SampleSearches(self, context, search)
        others = None if runners_up is None else lambda count: searches.runners_up(runners_up(count))
        try:
            pool, grouped = finalists(
                limits or {}, searches.at_limits, measure, sample, whole, amounts, others, searches.has_time
            )
            on_all_rows = context.aside()
            result = choose(self.model_copy(update={"time_limit": None}), pool, grouped, on_all_rows)
        except KeyboardInterrupt:
            if searches.latest is None:
                raise
            _note_stop(self, context, "Ctrl-C")
            raise Interrupted(searches.latest) from None
        except InputError as error:
            if searches.latest is not None and _stop_note(self, "time_limit") in context.warnings:
                error.args = (f"{error} The time limit stopped the search for candidates, so raise time_limit first.",)
            raise
        context.facts |= {name: value for name, value in on_all_rows.facts.items() if name in facts}
        return result


class BudgetedOptimiser(Optimiser):
    """An optimiser that counts its work, and so has the option `effort` too."""

    effort: PositiveFloat | Literal["prove"] = Field(
        1.0, description="A multiple of the default budget of work, or prove to go on until the result is proved best."
    )

    @property
    def budget(self) -> float:
        """`effort` as a number, which is infinite for a proof."""
        return math.inf if self.effort == "prove" else self.effort

    def is_open_ended(self) -> bool:
        return self.effort == "prove" or super().is_open_ended()


class _OutOfTime(BaseException):
    """Leaves the `with` block of an `Optimisation`. Like Ctrl-C, it passes any `except Exception` on its way."""


@dataclass
class _Stop:
    """What stopped a search, if anything has. Its relaxations share this."""

    cause: _Cause | None = None
    flag: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    open_blocks: int = 0
    is_abandoned: bool = False
    """Whether its thread outlasted the grace, so that what it still finds comes too late."""

    def set(self, cause: _Cause) -> None:
        if self.cause != "Ctrl-C":
            self.cause = cause
        self.flag[0] = 1


class _Best(NamedTuple):
    """These change together, so that Ctrl-C never finds them at odds."""

    choice: Any
    objective: float


class Optimisation(Generic[Choice]):
    """One search for the choice with the least objective. The time limit and Ctrl-C end its `with` block quietly.

    `stated` turns an objective or a bound into the number that users see, if the search has units of its own.
    """

    def __init__(
        self,
        optimiser: Optimiser,
        context: Context,
        *,
        bound: float = -math.inf,
        stated: Callable[[float], float] = float,
    ) -> None:
        self.context = context
        self.bound = bound
        """No choice has a lower objective. Infinite means that none is allowed."""
        self.tolerance = 1e-9
        """How far below the objective the bound of a finished proof may lie."""
        self.pending = math.inf
        """For progress alone: the objective of a choice that a solver has found, but not yet handed over."""
        self._optimiser, self._stated, self._stop = optimiser, stated, _Stop()
        self._best: _Best | None = None
        optimiser.start_clock(context)

    def __enter__(self) -> Self:
        self._stop.open_blocks += 1
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._stop.open_blocks -= 1
        if isinstance(error, KeyboardInterrupt):
            self._stop.set("Ctrl-C")
        elif error is not None and not isinstance(error, _OutOfTime):
            return False
        if self.stopped_by == "Ctrl-C" and not self.has_best:  # with nothing to hand over, it takes its usual course
            raise KeyboardInterrupt from None
        return True

    # The best so far, and the bound

    @property
    def has_best(self) -> bool:
        return self._best is not None

    @property
    def best(self) -> Choice:
        if self._best is None:
            advice = " within the time limit. Raise time_limit" if self.stopped_by == "time_limit" else ""
            raise InputError(f"no {self._optimiser.result_noun} was found{advice}.")
        return cast(Choice, self._best.choice)

    @property
    def objective(self) -> float:
        """That of `best`, and infinite until there is one."""
        return math.inf if self._best is None else self._best.objective

    @property
    def is_proved(self) -> bool:
        return self.has_best and self.objective <= self.bound + self.tolerance

    def offer(self, choice: Choice, objective: float) -> None:
        """Keep a choice if it is better than the best so far."""
        if objective < self.objective and not self._stop.is_abandoned:
            self.keep(choice, objective)

    def keep(self, choice: Choice, objective: float) -> None:
        """Make a choice the best so far whatever its objective, as when prices have changed or it was recounted."""
        self._best = _Best(choice, objective)

    def raise_bound(self, bound: float) -> None:
        if not self._stop.is_abandoned:
            self.bound = max(self.bound, bound)

    def mark_proved(self) -> None:
        """Say that every other choice has been ruled out. A search that was stopped cannot."""
        if self.stopped_by is None:
            self.raise_bound(self.objective)

    def relaxation(self) -> Self:
        """A search with fewer constraints, which stops with this one. Its bound holds here, and its choices may not."""
        relaxed = copy.copy(self)
        relaxed._best = None
        return relaxed

    # Stopping

    @property
    def stopped_by(self) -> _Cause | None:
        return self._stop.cause

    @property
    def stop_flag(self) -> Array:
        """For kernels to watch under `run_in_thread`: its one entry becomes 1 when they should return."""
        return self._stop.flag

    def should_stop(self) -> bool:
        """Ask it only where there is more to do: once it says yes, the search counts as stopped."""
        if self.stopped_by is None and self._optimiser.is_out_of_time(self.context):
            self._stop.set("time_limit")
        return self.stopped_by is not None

    def show_progress(self, message: str | None = None) -> None:
        """By default, the best objective and the bound."""
        self.context.progress(message or self._standing())

    def checkpoint(self, message: str | None = None) -> None:
        """Show progress, and leave the `with` block if the time is up."""
        self.show_progress(message)
        if not self.should_stop():
            return
        if not self._stop.open_blocks:
            raise RuntimeError("checkpoint() was called outside the `with` block of its Optimisation")
        raise KeyboardInterrupt if self.stopped_by == "Ctrl-C" else _OutOfTime

    def run_in_thread(self, work: Callable[[], None]) -> None:
        """For long calls of compiled code, which hears neither Ctrl-C nor the clock. Call it in the `with` block."""
        outcome: Future[None] = Future()
        has_ended = threading.Event()

        def run() -> None:
            try:
                work()
                outcome.set_result(None)
            except BaseException as error:
                outcome.set_exception(error)
            has_ended.set()

        try:
            threading.Thread(target=run, daemon=True).start()
            while not has_ended.wait(_POLL_SECONDS):
                self.checkpoint()
        except KeyboardInterrupt:
            self._stop.set("Ctrl-C")
            self._wait_or_abandon(has_ended, time.monotonic)
            raise
        except _OutOfTime:
            self._wait_or_abandon(has_ended, self.context.stopwatch.seconds)
            raise
        finally:
            if has_ended.is_set():
                outcome.result()  # a failure of the work counts for more than the stop

    # The result

    def finish(
        self,
        result: Result,
        facts: Mapping[str, Any] | None = None,
        *,
        objective: float | None = None,
        lower_bound: float | None = None,
    ) -> Result:
        """Record what was proved, then these `facts`, and return `result`. After Ctrl-C, raise it in `Interrupted`.

        `result` is made from `best`. The last two are for facts that `stated` does not give exactly.
        """
        if not self.bound - self.tolerance <= self.objective < math.inf:
            raise RuntimeError(f"the best choice has the objective {self.objective}, against a bound of {self.bound}")
        objective = self._stated(self.objective) if objective is None else objective
        proof = {"status": "optimal" if self.is_proved else "feasible", "objective": objective}
        if self.is_proved:
            proof["lower_bound"] = objective
        elif self.bound > -math.inf:
            proof["lower_bound"] = self._stated(self.bound) if lower_bound is None else lower_bound
        self.context.facts |= proof | dict(facts or {})
        if self.stopped_by is not None and not self.is_proved:
            _note_stop(self._optimiser, self.context, self.stopped_by)
        if self.stopped_by == "Ctrl-C":
            raise Interrupted(result)
        return result

    def _standing(self) -> str:
        least = min(self.objective, self.pending)
        if least == math.inf:
            best = f"no {self._optimiser.result_noun} yet"
        else:
            best = f"best objective {precise(self._stated(least))}"
        return f"{best}, lower bound {precise(self._stated(self.bound))}" if math.isfinite(self.bound) else best

    def _wait_or_abandon(self, has_ended: threading.Event, clock: Callable[[], float]) -> None:
        """A step that cannot be stopped is left to end by itself."""
        end = clock() + _GRACE_SECONDS
        while not has_ended.wait(_POLL_SECONDS):
            if clock() > end:
                self._stop.is_abandoned = True
                return


def _stop_note(optimiser: Optimiser, cause: _Cause) -> str:
    subject = "The time limit" if cause == "time_limit" else cause
    return f"{subject} stopped the search. This is the best {optimiser.result_noun} so far."


def _note_stop(optimiser: Optimiser, context: Context, cause: _Cause) -> None:
    """Once, however many of the stage's searches were stopped."""
    if (note := _stop_note(optimiser, cause)) not in context.warnings:
        context.warn(note)


Options = TypeVar("Options", bound=Optimiser)


class _SampleSearches(Generic[Options, Found]):
    """Those of one stage. `context` always has the facts and notes of `latest`, the last result at some limits."""

    def __init__(self, optimiser: Options, context: Context, search: Callable[[Options, Context], Found]) -> None:
        self._optimiser, self._context, self._search = optimiser, context, search
        self.latest: Found | None = None

    def has_time(self) -> bool:
        """For another search. If not, a note says so."""
        is_out_of_time = self._optimiser.is_out_of_time(self._context)
        if is_out_of_time:
            _note_stop(self._optimiser, self._context, "time_limit")
        return not is_out_of_time

    def at_limits(self, limits: dict[str, float]) -> Found:
        options, context = self._optimiser.model_copy(update=limits), self._context
        if self.latest is None:
            self.latest = self._search(options, context)
            return self.latest
        again = context.aside()
        try:
            self.latest = self._search(options, again)
        except InputError:  # it found nothing, which may be for lack of time
            self.has_time()
            raise
        context.facts |= again.facts
        context.warnings.clear()
        for note in again.warnings:
            context.warn(note)
        return self.latest

    def runners_up(self, options: Options) -> RuleSet:
        aside = self._context.aside()
        found = self._search(options, aside)
        if _stop_note(options, "time_limit") in aside.warnings:
            _note_stop(options, self._context, "time_limit")
        return found


def amended(search: Callable[[], Found], amend: Callable[[Found], Result]) -> Result:
    """The result of `search` after `amend`, which is also applied to what Ctrl-C hands over."""
    try:
        found = search()
    except Interrupted as stop:
        raise Interrupted(amend(cast(Found, stop.rules))) from None
    return amend(found)


class Prices(NamedTuple):
    """What a rule pays to be chosen, and what it pays for each of its conditions."""

    rule: float
    condition: float

    def of(self, rules: RuleSet) -> Array:
        return np.asarray(self.rule + self.condition * rules.lengths, float)


def in_turns(*rankings: Iterable[int]) -> list[int]:
    """For a shortlist: the first of each ranking, then the second of each, and so on, with no position twice."""
    turns = itertools.chain.from_iterable(itertools.zip_longest(*rankings))
    return [position for position in dict.fromkeys(turns) if position is not None]


def is_never_negative(table: Table) -> bool:
    """Whether the target is a number that no row has below 0. Of a large table, that is all rows, and costs no pass."""
    if table.numbers is None or table.numbers.min() < 0:
        return False
    return bool(np.asarray(table.grouped(RuleSet.from_rules([])).numbers).min() >= 0)


def beats_luck(table: Table, rules: RuleSet, margin: float, evidence: Array | None = None) -> bool:
    """Whether some rule stands out by `margin` nats more than the luckiest of its form would: Bonferroni's bound.

    `evidence` has an entry for each rule, and is `rule_evidence` by default.
    """
    if evidence is None:
        if len(rules) > _FIRST_LOOK:
            spread = np.arange(0, len(rules), math.ceil(len(rules) / _FIRST_LOOK))
            if beats_luck(table, rules.take(spread), margin):
                return True
        evidence = rule_evidence(table, rules)
    return bool((evidence > log_tries(table, rules) + margin).any())


def luck_note(consequence: str, remedy: str) -> str:
    """What to tell a user whose candidates fail `beats_luck`."""
    return (
        f"No candidate stands out more than the luckiest of so many would by chance, so {consequence}. "
        f"To see the best of them all the same, {remedy}."
    )
