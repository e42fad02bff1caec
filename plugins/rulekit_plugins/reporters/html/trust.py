"""How far to trust the result: its figures on unseen rows or, failing those, a plain warning."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import rulekit
from rulekit.helpers import Estimate, EstimatedFigure, Meaning, plural
from rulekit_plugins.reporters.html.sheets import Column, Key, Sheet, bars, figures
from rulekit_plugins.reporters.html.words import listed, percent

# What each leading figure says, without its name.
_IN_PLAIN_WORDS = {
    "accuracy": "the rules gave the right answer {value} of the time, against {baseline} for {guess}",
    "auc": "the rules ranked a row with {outcome} above one without {value} of the time, against {baseline} by chance",
    "precision": "{value} of the flags were right, against {baseline} for {guess}",
    "r2": "the rules explained {value} of the variation in {target}",
    "confidence": "the rules were right {value} of the time, against {baseline} by chance",
}
_MOST_NAMED = 4  # classes in a sentence. The sheet has them all
_TRAINING = Meaning("Training rows", "The rows that the rules were learned from, on which they look their best.")
_UNSEEN = "Rows that were kept back while the rules were learned."
_RANGE = Meaning("Likely range", "A 95% interval: where the true figure probably lies, if new rows are like these.")


class Tile(NamedTuple):
    value: str
    label: str
    remarks: Sequence[str]
    meaning: str


class Trust(NamedTuple):
    sentences: Sequence[str]
    tiles: Sequence[Tile]
    classes: Sheet | None
    terms: Sequence[Meaning]


def trust_in(run: rulekit.Run) -> Trust | None:
    """None for an empty set, which makes no claim."""
    if not len(run.rules) and not run.rules.decides:
        return None
    overview, estimate = run.overview, run.estimate
    training = overview.figures if overview else ()
    own = [] if run.rules.decides else next((list(part.trust) for _, part in run.sections if part.trust), [])
    if estimate is None:
        sentences, terms = (own, []) if own else (_untested(run), [_TRAINING])
        tiles = [Tile(figure.value, figure.label, [], figure.meaning) for figure in training]
        found, rows = overview.found if overview else {}, "training rows"
    else:
        sentences = [*own, *_verdict(run, estimate)]
        tiles = [_tile(figure, {each.label: each.value for each in training}) for figure in estimate.figures]
        unseen = Meaning("Unseen rows", f"{_UNSEEN} {estimate.how}")
        terms, found, rows = [unseen, _TRAINING, _RANGE], estimate.found, "unseen rows"
    if not found:
        return Trust(sentences, tiles, None, terms)
    classes = _classes(run, found, rows)
    return Trust([*sentences, _found_sentence(run, found, rows)], tiles, classes, [*terms, *classes.terms])


def _untested(run: rulekit.Run) -> list[str]:
    if run.held_out is not None:
        return [
            "There is no overall figure for unseen rows, but each rule has its own below.",
            "All other figures come from the training rows.",
        ]
    test = f"running rulekit with {'--validate' if run.rules.decides or run.sample else '--holdout 0.25'} does that"
    return [
        "These figures come from the training rows, so expect weaker results on new ones.",
        f"The rules were not tested beyond these {plural(run.table.total, 'row')}: {test}.",
        *([] if run.rules.decides else ["Among many rules, some look strong by luck alone."]),
    ]


def _verdict(run: rulekit.Run, estimate: Estimate) -> list[str]:
    figure = estimate.figures[0]
    if figure.name not in _IN_PLAIN_WORDS or figure.baseline is None:
        return [estimate.sentences[0]]
    positive = run.rules.positive if isinstance(run.rules, rulekit.Model) else None
    outcome = "" if positive is None else _having(run, positive)
    said = _IN_PLAIN_WORDS[figure.name].format(
        value=percent(max(figure.value, 0)),
        baseline=percent(figure.baseline),
        guess=figure.guess,
        outcome=outcome,
        target=run.table.target,
    )
    if figure.low > figure.baseline:
        judgement = "That is better than a guess, by more than luck would explain."
    elif figure.high < figure.baseline:
        judgement = "By this figure, that is worse than a guess."
    else:
        judgement = "By this figure, that may be no better than a guess."
    if figure.name == "accuracy" and figure.low <= figure.baseline:  # as class weights can make it on purpose
        judgement += " The rules are then of use only if they find a class that matters more than the others."
    return [f"On unseen rows, {said}.", judgement]


def _tile(figure: EstimatedFigure, training: Mapping[str, str]) -> Tile:
    remarks = [f"Likely range: {figure.low_text} to {figure.high_text}"]
    if figure.guess:
        remarks.append(f"For {figure.guess}: {figure.baseline_text}")
    if value := training.get(f"training {figure.label}", training.get(figure.label)):
        remarks.append(f"On the training rows: {value}")
    return Tile(figure.value_text, f"{figure.label} on unseen rows", remarks, figure.meaning)


def _found_sentence(run: rulekit.Run, found: Mapping[rulekit.Value, float], rows: str) -> str:
    shares = {label: f"{percent(share)} of those with {_having(run, label)}" for label, share in found.items()}
    if len(found) > _MOST_NAMED:
        worst, *_, best = sorted(found, key=found.__getitem__)
        return f"Among the {rows}, the rules find from {shares[worst]} to {shares[best]}."
    sentence = f"Among the {rows}, the rules find {listed(list(shares.values()))}."
    if isinstance(run.rules, rulekit.Scorecard | rulekit.RiskList) and run.rules.positive is not None:
        return f"{sentence} That is by their yes-or-no prediction: working further down their ranking finds more."
    return sentence


def _classes(run: rulekit.Run, found: Mapping[rulekit.Value, float], rows: str) -> Sheet:
    table, shares = run.table, list(found.values())
    totals = dict(zip(table.classes, table.class_totals, strict=True))
    sizes = [totals.get(label, 0) / table.total for label in found]
    return Sheet(
        [
            Column("Class", list(map(str, found)), f"A value of {table.target}.", "words"),
            bars([[share, 1 - share] for share in shares], [Key("found", "c0"), Key("missed", "wrong")], 1),
            figures("Found", shares, percent, f"The share of the class's {rows} that are predicted as that class."),
            figures("Share", sizes, percent, "The class's share of the training rows."),
        ]
    )


def _having(run: rulekit.Run, label: rulekit.Value) -> str:
    return str(rulekit.Condition(str(run.table.target), "==", label))
