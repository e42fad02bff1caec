"""Chains as scikit-learn estimators."""

from rulekit.estimators.classifiers import RuleListClassifier, ScorecardClassifier
from rulekit.estimators.regressors import RuleListRegressor, ScorecardRegressor

__all__ = ["RuleListClassifier", "RuleListRegressor", "ScorecardClassifier", "ScorecardRegressor"]
