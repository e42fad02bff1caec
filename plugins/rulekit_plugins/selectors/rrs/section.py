"""What `rrs` adds to reports."""

from collections.abc import Iterator

import numpy as np

import rulekit

SCORE = rulekit.Meaning("Relevance", "The weighted sum of the five terms.")
TERM_MEANINGS = {
    "coverage": rulekit.Meaning("Coverage", "The share of rows that the rule covers."),
    "sparsity": rulekit.Meaning("Sparsity", "How widely its rows are spread, where the widest rule has 1."),
    "association": rulekit.Meaning("Association", "How many of its rows few other rules cover, where the most is 1."),
    "perfect_coverage": rulekit.Meaning("Perfect coverage", "The share of rows that the rule gets right."),
    "perfect_association": rulekit.Meaning("Perfect association", "Association, counting only right rows."),
}

_FEATURED = 25


def relevance_section(rules: rulekit.RuleSet) -> Iterator[rulekit.Section]:
    """The terms of the best rules. A later stage may have rewritten some, which then have no score."""
    if not rules.measures.keys() >= {"rrs", *TERM_MEANINGS}:
        return
    scored = np.flatnonzero(np.isfinite(rules.measures["rrs"]))
    best = rules.take(scored[np.argsort(-rules.measures["rrs"][scored], kind="stable")][:_FEATURED])
    bars = [
        rulekit.Bar(str(rule), [best.measures[term][place] for term in TERM_MEANINGS], f"score {score:.3f}")
        for place, (rule, score) in enumerate(zip(best, best.measures["rrs"], strict=True))
    ]
    if bars:
        among = f", of the best {len(best)} rules" if len(best) < len(rules) else ""
        hint = rulekit.Paragraph(f"The five terms, before their weights{among}.")
        terms = rulekit.Bars(bars, [meaning.label for meaning in TERM_MEANINGS.values()])
        yield rulekit.Section("Relevance", [hint, terms], restates_columns=True)
