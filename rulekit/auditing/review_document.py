"""A review in words: each finding, and one table with a line for each rule."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rulekit.auditing import proofs
from rulekit.auditing.review_counts import SCOPES
from rulekit.auditing.wording import MOST_LINES, Setting, cut_short, kind_of, plain, records_of, shown
from rulekit.document import Document, Grid, Meaning, Paragraph, Section
from rulekit.errors import listed, plural
from rulekit.formats import amount, percent
from rulekit.model.models import Model
from rulekit.model.policy_description import NO_ACTION
from rulekit.model.sets import RuleSet
from rulekit.proving.findings import Finding
from rulekit.rules.condition import Condition
from rulekit.rules.words import format_value

_VERSION = 1  # of the record. It rises if a name goes or changes its meaning
_MOST_NAMED = 4  # rules in a cell. The JSON has them all

KINDS = {
    "impossible": Meaning("Impossible", "No row can meet the rule."),
    "shadowed": Meaning("Shadowed", "Rows can meet the rule, but rules above it take them all."),
    "redundant": Meaning("Redundant", "Deleting this rule alone would change no answer, since others give the same."),
    "overlap": Meaning("Overlap", "Two rules fit the same row, which the table's hit policy forbids."),
    "gap": Meaning("Gap", "Some row meets no rule, and there is no default."),
    "undecided": proofs.UNDECIDED,
    "unseen": Meaning("Unseen", "The rule names a value that none of these rows has."),
    "unused": Meaning("Unused", "The rule could take a row, but takes none of these."),
    "needless": Meaning("Needless", "Deleting this condition alone would change no answer."),
}
"""The gravest first."""
_COUNTED_AS = {
    "overlap": "overlap",
    "gap": "gap",
    "undecided": "undecided question",
    "unseen": "unseen value",
    "needless": "needless condition",
}
_QUESTIONS = {"idle": "it does anything", "overlap": "it overlaps an earlier rule", "gap": "there is a gap"}
_HEADINGS = {"fits": "Fits", "decides": "Decides", "alone": "Alone"}

Record = dict[str, Any]


class Reviewed(NamedTuple):
    """What the wording must know. `names` and `outcomes` are of each rule and then the default."""

    rules: RuleSet
    names: Sequence[int | str]
    outcomes: Sequence[str | None]
    declared: Sequence[Condition]
    setting: Setting | None
    rows: float | None


def finding_record(finding: Finding, reviewed: Reviewed) -> Record:
    record: Record = {"kind": finding.kind, "rule": None if finding.rule is None else reviewed.names[finding.rule]}
    if finding.kind in ("shadowed", "redundant", "overlap"):
        record["by"] = [reviewed.names[line] for line in finding.by]
    if finding.kind in ("shadowed", "overlap"):
        record["other_action"] = bool(_contradicting(finding, reviewed))
    if finding.kind == "impossible":
        record["conditions"] = list(map(str, finding.conditions))
    elif finding.kind == "unseen":
        (named,) = finding.conditions
        record |= {"column": named.column, "value": named.value, "suggestion": finding.suggestion}
    elif finding.conditions:
        record["condition"] = str(finding.conditions[0])
    if finding.example is not None:
        record |= {"example": finding.example.row, "where": proofs.example_in_words(finding.example)}
    return record | {"text": _in_words(finding, reviewed)}


def _contradicting(finding: Finding, reviewed: Reviewed) -> list[int]:
    assert finding.rule is not None
    return [line for line in finding.by if reviewed.outcomes[line] != reviewed.outcomes[finding.rule]]


def _in_words(finding: Finding, reviewed: Reviewed) -> str:
    default, conditions = len(reviewed.rules), finding.conditions
    by = listed(("the default" if line == default else reviewed.names[line] for line in finding.by), _MOST_NAMED)
    match finding.kind:
        case "impossible":
            return f"impossible: {_clash(conditions, reviewed)}"
        case "shadowed" | "overlap":
            text = f"shadowed by {by}" if finding.kind == "shadowed" else f"overlaps {by}"
            others = _contradicting(finding, reviewed)
            subject = "which" if len(finding.by) == 1 else f"and {reviewed.names[others[0]]}" if others else ""
            return f"{text}, {subject} gives {reviewed.outcomes[others[0]] or NO_ACTION}" if others else text
        case "redundant":
            return f"redundant: {by} would give the same" if by else "redundant: it has no points"
        case "needless":
            return f"needless: {conditions[0]}"
        case "unseen":
            hint = "" if finding.suggestion is None else f", but {format_value(finding.suggestion)} occurs"
            return f"unseen: no row has {conditions[0]}{hint}"
        case "undecided":
            return (
                f"undecided whether {f'{conditions[0]} is needed' if conditions else _QUESTIONS[str(finding.question)]}"
            )
    return "gap: some rows meet no rule" if finding.kind == "gap" else "unused on these rows"


def _clash(conditions: Sequence[Condition], reviewed: Reviewed) -> str:
    if len(conditions) > 1:
        return f"{listed(conditions)} clash"
    if conditions and conditions[0].op == "in" and not conditions[0].values:  # as `a = 1 AND a = 2` has become
        return f"its tests of {conditions[0].column} clash"
    return f"no {'declared value' if reviewed.declared else 'row'} meets {conditions[0] if conditions else 'it'}"


def review_document(
    findings: Sequence[Record], table: pd.DataFrame, reviewed: Reviewed, notes: Sequence[str]
) -> Document:
    rules, setting = reviewed.rules, reviewed.setting
    on_rows = "with no data" if setting is None else f"on {setting.rows(reviewed.rows or 0)}"
    record = {
        "format": "rulekit-review",
        "version": _VERSION,
        "decides": rules.decides,
        "rows": reviewed.rows,
        "target": setting and setting.target,
        "declared": list(map(str, reviewed.declared)),
        "findings": findings,
        "rules": table,
        "notes": notes,
    }
    lead = [*_summary(findings, reviewed), proofs.scope_of_proofs(reviewed.declared)]
    sections = [*_rule_section(findings, table, reviewed), *_examples(findings)]
    return Document(f"Review of the {kind_of(rules)}, {on_rows}", lead, sections, notes, plain(record))


def _summary(findings: Sequence[Record], reviewed: Reviewed) -> Iterator[str]:
    size, counts = plural(len(reviewed.rules), "rule"), collections.Counter(each["kind"] for each in findings)
    if not findings:
        yield f"Nothing is wrong with the {size}: each rule and each condition makes a difference to some row."
        return
    parts = (plural(counts[kind], _COUNTED_AS.get(kind, f"{kind} rule")) for kind in KINDS if kind in counts)
    text = f"{plural(len(findings), 'finding')} in {size}: {listed(parts, len(KINDS))}."
    if opposed := [each["rule"] for each in findings if each["kind"] == "shadowed" and each["other_action"]]:
        text += f" Look first at {listed(opposed)}, whose rows get another answer from a rule above."
    if counts["redundant"] + counts["needless"] > 1:
        text += " Each finding holds alone, so after deleting a redundant rule or a needless condition, review again."
    yield text


def _rule_section(findings: Sequence[Record], table: pd.DataFrame, reviewed: Reviewed) -> Iterator[Section]:
    if table.empty:
        return
    of_rule: dict[object, list[Record]] = collections.defaultdict(list)
    for each in findings:
        of_rule[reviewed.names[-1] if each["rule"] is None else each["rule"]].append(each)
    ranks = {kind: rank for rank, kind in enumerate(KINDS)}
    lines = records_of(table)
    lines.sort(key=lambda line: min((ranks[each["kind"]] for each in of_rule[line["rule"]]), default=len(ranks)))
    columns: dict[str, list[Any]] = {
        "Rule": [str(line["rule"]) for line in lines],
        "Finding": [_cell(of_rule[line["rule"]]) for line in lines],
        **_figures(lines),
        "Gives": [line["then"] or NO_ACTION for line in lines],
    }
    for name in dict.fromkeys(name for line in lines for name in line["attributes"]):
        columns[f"{name} " if name in (*columns, "If") else name] = [line["attributes"].get(name) for line in lines]
    columns["If"] = [line["if"] or "ELSE" for line in lines]
    terms = [KINDS[kind] for kind in KINDS if any(each["kind"] == kind for each in findings)]
    legend = [] if reviewed.setting is None else [Paragraph(_legend(reviewed.rules, reviewed.setting, columns))]
    yield Section("The rules", [Grid.of_columns(columns), *legend], terms=terms)


def _cell(findings: Sequence[Record]) -> str:
    texts = [each["text"] for each in findings]
    return "; ".join([*texts[:_MOST_NAMED], *([f"and {len(texts) - _MOST_NAMED} more"] * (len(texts) > _MOST_NAMED))])


def _figures(lines: Sequence[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for scope in (each for each in SCOPES if f"{each}_rows" in lines[0]):
        columns[_HEADINGS[scope]] = [None if pd.isna(rows := line[f"{scope}_rows"]) else rows for line in lines]
        for figure, form in (("rate", percent), ("mean", amount)):
            columns[f"{_HEADINGS[scope]} {figure}"] = [shown(line.get(f"{scope}_{figure}"), form) for line in lines]
    return columns


def _legend(rules: RuleSet, setting: Setting, columns: Mapping[str, Sequence[Any]]) -> str:
    sentences = ["Fits is the rows that meet a rule."]
    sentences += ["Decides is those that meet no rule above it."] if rules.ordered else []
    if not isinstance(rules, Model):
        sentences.append("Alone is those that no other rule with its THEN fits.")
    elif rules.gives_actions and rules.positive is not None:
        sentences.append("Alone is those that it flags, and that would not be flagged without it.")
    else:
        sentences.append("Alone is those that would get another answer without it.")
    if any(columns["Fits mean"]):
        sentences.append(f"Each mean is that of {setting.target} over those rows.")
    elif any(columns["Fits rate"]):
        positive = rules.positive if isinstance(rules, Model) else None
        subject = "for which the rule is right" if positive is None else f"with {setting.outcome(positive)}"
        sentences.append(f"Each rate is the share of those rows {subject}.")
    return " ".join(sentences)


def _examples(findings: Sequence[Record]) -> Iterator[Section]:
    found = sorted((each for each in findings if "example" in each), key=lambda each: each["kind"] != "gap")
    rows = [
        ["no rule" if each["kind"] == "gap" else listed([*each["by"], each["rule"]]), each["where"]]
        for each in found[:MOST_LINES]
    ]
    if rows:
        parts = [Grid(["Meets", "Example"], rows), proofs.MADE_UP, *cut_short(len(rows), len(found), "the first")]
        yield Section("Example rows", parts)
