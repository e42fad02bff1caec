"""The story of a plain set, told by its first rules."""

import numpy as np

import rulekit
from rulekit.helpers import Counts, format_conditions, plural
from rulekit_plugins.reporters.html.conditions import printed_ifs, printed_thens
from rulekit_plugins.reporters.html.measures import measure
from rulekit_plugins.reporters.html.pool import READABLE, Pool
from rulekit_plugins.reporters.html.sheets import Column, Key, Wording, bars
from rulekit_plugins.reporters.html.stories.story import RIGHT, WRONG, Story, where
from rulekit_plugins.reporters.html.words import amount, percent

_TOP = 10  # of a set that is too long to read whole


def of_set(run: rulekit.Run, pool: Pool) -> Story:
    table, total = run.table, len(run.rules)
    rows = plural(table.total, _unit(table))
    if not total:
        return Story([f"No rule was found in the {rows}."], "", [], [], [], [])
    places = pool.places if total <= READABLE else pool.places[:_TOP]
    rules = run.rules.take(places)
    counts = table.coverage(rules).counts()
    about = "what occurs together" if table.target is None else f"what goes with {table.target}"
    findings = [f"{plural(total, 'rule')} {'describes' if total == 1 else 'describe'} {about} in {rows}."]
    if counts.covered[0]:
        findings.append(_example(run, int(places[0]), counts))
    findings = next((list(section.findings) for _, section in run.sections if section.findings), findings)
    if table.baskets is not None:
        findings.append("On this page, each basket is called a row.")
    how = "Each rule is judged on its own, and a row may fit several of them or none."
    if len(places) < total:
        strongest = "strongest: those that are right for the most rows beyond what chance would give"
        if table.numbers is not None:
            strongest = f"strongest: those whose rows move the total of {table.target} the most"
        how = f"These are the {f'first {len(places)}' if pool.in_own_order else f'{len(places)} {strongest}'}. {how}"
    wordings = list(map(Wording, printed_ifs(rules), printed_thens(rules)))
    return Story(findings, how, (places + 1).tolist(), wordings, counts.covered.tolist(), _columns(table, counts))


def _unit(table: rulekit.Table) -> str:
    return "row" if table.baskets is None else "basket"


def _example(run: rulekit.Run, position: int, counts: Counts) -> str:
    """The first of `counts` is the rule at `position`."""
    unit = _unit(run.table)
    group = f"the {plural(counts.covered[0], unit)} {where(run.rules, position, 'where' if unit == 'row' else 'with')}"
    if run.table.numbers is not None:
        mean = counts.measure("mean")[0]
        overall = amount(mean - counts.measure("difference")[0])
        return f"For example, {run.table.target} averages {amount(mean)} in {group}, against {overall} in all {unit}s."
    share, overall = percent(counts.measure("confidence")[0]), percent(counts.then[0] / counts.total)
    then = format_conditions(run.rules[position].then)
    return f"For example, {share} of {group} have {then}, against {overall} of all {unit}s."


def _columns(table: rulekit.Table, counts: Counts) -> list[Column]:
    if counts.number_sums is not None:
        differences = counts.measure("difference")
        sides = [Key("below the overall mean", "c1"), Key("above it", "c0")]
        drawn, names = bars(np.column_stack([-differences, differences]), sides), ["mean", "difference", "covered"]
    elif table.target is None:
        drawn, names = bars(counts.measure("lift")[:, None], [Key("lift", "c0")]), ["lift", "confidence", "covered"]
    else:
        right = np.where(counts.covered > 0, counts.measure("confidence"), np.nan)
        drawn, names = bars(np.column_stack([right, 1 - right]), [RIGHT, WRONG], 1), ["confidence", "lift", "covered"]
    return [drawn, *(measure(name, counts) for name in names)]
