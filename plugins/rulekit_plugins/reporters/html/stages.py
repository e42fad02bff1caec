"""The technical part of the page: what the proof says, and what each stage did."""

import json
import math
import textwrap
from pathlib import Path

import rulekit
from rulekit.helpers import Component, Meaning, Stage
from rulekit_plugins.reporters.html.sheets import Column, Key, Sheet, bars, figures
from rulekit_plugins.reporters.html.words import count

_LONGEST_SETTING = 120  # an option may hold a whole file of rules
PROOF_TERMS = (
    Meaning("Candidates", "The rules that the last stage could choose from."),
    Meaning("Optimal", "No other choice of these candidates has a lower objective. That says nothing of new rows."),
)


def stages_of(run: rulekit.Run) -> Sheet:
    pairs = list(zip(run.stages, run.components, strict=True))
    kinds = "A step of the run. A source makes rules, and a selector chooses among them."
    columns = [
        Column("Stage", [f"{stage.use} ({stage.kind})" for stage in run.stages], kinds, "words"),
        Column("What it does", [_job(component) for component in run.components], look="words"),
        Column("Options set", [_settings(*pair) for pair in pairs], "The others have their defaults.", "words"),
        figures("Rules in", [each.rules_in if each.kind == "selector" else math.nan for each in run.stages], count),
        figures("Rules out", [stage.rules_out for stage in run.stages], count),
        bars([[math.log1p(stage.rules_out)] for stage in run.stages], [Key("rules out, on a log scale", "c7")]),
    ]
    return Sheet([column for column in columns if any(column.cells)])


def _job(component: Component) -> str:
    first_paragraph = (type(component).__doc__ or "").strip().partition("\n\n")[0]
    return " ".join(first_paragraph.replace("`", "").split())


def _settings(stage: Stage, component: Component) -> str:
    """The page is for sharing, so a file goes by its name without its folders."""
    settings = []
    for name, value in stage.options.items():
        if name in component.model_fields_set:
            given = getattr(component, name)
            text = given.name if isinstance(given, Path) else json.dumps(value, ensure_ascii=False).replace('"', "")
            settings.append(f"{name}={textwrap.shorten(text, _LONGEST_SETTING, placeholder='…')}")
    return ", ".join(settings)
