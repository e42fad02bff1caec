"""How well a chain, or a saved model, does on rows that it has not seen."""

from rulekit.evaluation.result import Evaluation
from rulekit.evaluation.saved import score
from rulekit.evaluation.validation import evaluate

__all__ = ["Evaluation", "evaluate", "score"]
