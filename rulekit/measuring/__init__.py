"""A model measured on rows. Every command differs only in which rows it tallies.

folds -> outcomes and answers -> tally -> totals -> metrics -> figures -> estimate
"""

from rulekit.measuring.averages import Averages, averages_by, by_cluster, means, rates, ratio
from rulekit.measuring.estimates import Estimate, Method, estimate_of
from rulekit.measuring.folds import Fold, Part, Splitter
from rulekit.measuring.lines import Responses, figures_on, line_averages, line_names, line_subjects, metrics_of
from rulekit.measuring.metrics import METRICS, Metric
from rulekit.measuring.question import Question
from rulekit.measuring.results import Difference, Figure, by_class, differences, figures, values
from rulekit.measuring.tallies import Answers, Outcomes, Tally, merged, tally, tally_model, tally_terms
from rulekit.measuring.totals import ClassTotals
from rulekit.table.clusters import ALONE

__all__ = [
    "ALONE", "METRICS", "Answers", "Averages", "ClassTotals", "Difference", "Estimate", "Figure", "Fold", "Method",
    "Metric", "Outcomes", "Part", "Question", "Responses", "Splitter", "Tally", "averages_by", "by_class", "by_cluster",
    "differences", "estimate_of", "figures", "figures_on", "line_averages", "line_names", "line_subjects", "means",
    "merged", "metrics_of", "rates", "ratio", "tally", "tally_model", "tally_terms", "values",
]  # fmt: skip
