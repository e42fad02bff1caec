"""How well a chain, or a saved list, does on rows that it has not seen."""

from rulekit.evaluation.result import Evaluation
from rulekit.evaluation.validation import evaluate, score

__all__ = ["Evaluation", "evaluate", "score"]
