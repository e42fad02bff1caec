"""What `rrs` adds to reports."""

from collections.abc import Iterator, Mapping

import numpy as np

import rulekit
from rulekit.helpers import Bar, Bars, Meaning, Paragraph, Section

SCORE = Meaning("Relevance", "The weighted sum of five terms, which favour broad rules that others do not repeat.")
TERM_MEANINGS = {
    "coverage": Meaning("Coverage", "The share of rows that the rule covers."),
    "sparsity": Meaning("Sparsity", "How widely its rows are spread, where the widest rule has 1."),
    "association": Meaning("Association", "How many of its rows few other rules cover, where the most is 1."),
    "perfect_coverage": Meaning("Perfect coverage", "The share of rows that the rule gets right."),
    "perfect_association": Meaning("Perfect association", "Association, counting only right rows."),
}

_FEATURED = 25


def relevance_section(rules: rulekit.RuleSet, weights: Mapping[str, float]) -> Iterator[Section]:
    """What each term adds to the best rules' scores. A later stage may have rewritten some, which then have none."""
    if not rules.measures.keys() >= {"rrs", *TERM_MEANINGS}:
        return
    scores = rules.measures["rrs"]
    scored = np.flatnonzero(np.isfinite(scores))
    bars = [
        Bar(
            str(rules[position]),
            [weight * rules.measures[term][position] for term, weight in weights.items()],
            f"score {scores[position]:.3f}",
            rule=position + 1,
        )
        for position in scored[np.argsort(-scores[scored], kind="stable")][:_FEATURED].tolist()
    ]
    if bars:
        among = f" These are the best {len(bars)} of {len(rules):,} rules." if len(bars) < len(rules) else ""
        hint = Paragraph(f"Each part is a term times its weight, and the parts add up to the score.{among}")
        series = [f"{TERM_MEANINGS[term].label} times {weight:g}" for term, weight in weights.items()]
        parts: list[Paragraph | Bars] = [hint, Bars(bars, series)]
        terms = [SCORE, *TERM_MEANINGS.values()]
        yield Section("Relevance", parts, restates_columns=True, terms=terms, technical=True)
