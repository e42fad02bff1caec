"""Rules as text: a plain set, or a model, which its own kind reads."""

import contextlib
import dataclasses

from rulekit.discovery.guard import guarded
from rulekit.discovery.registry import Entry, built_in, current_registry
from rulekit.model.models import Model
from rulekit.model.reading_text import read_reading
from rulekit.model.sets import RuleSet
from rulekit.rules.scripts import Script, Statement


def parse_rules(text: str) -> RuleSet:
    """Read a rule on each line. With a last line of `ELSE target = class`, the result is a list.

    Other models open with a line that says what they are.
    """
    script = Script(text)
    reading = read_reading(script)
    if script.opens_with("MODEL"):
        kind: Entry | None = script.opening("MODEL", _read_kind)
    else:
        kind = next((entry for entry in built_in("model") if entry.component.recognises(script)), None)
    if kind is None:
        return RuleSet.from_rules(script.plain_rules(Statement.rule)).with_reading(reading)
    with reading_by(kind):
        model: Model = kind.component.from_text(script)
        script.finish()
    if reading.columns:  # as in a rules file
        reading = dataclasses.replace(reading, options=reading.options.model_copy(update={"target": model.target}))
    return model.with_reading(reading)


def reading_by(kind: Entry) -> contextlib.AbstractContextManager[None]:
    """While a plugin's kind reads itself, whatever goes wrong names it and its distribution."""
    return contextlib.nullcontext() if kind.is_bundled else guarded(kind)


def _read_kind(line: Statement) -> Entry:
    name = line.need(r"[\w-]+", "the kind of model")
    if line.take(r"from\b"):
        return current_registry().provided("model", name, line.need(r"[\w.-]+", "the distribution"))
    return current_registry().find(name, "model")
