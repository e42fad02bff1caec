"""Moved to sets.py, models.py and lists.py."""

from rulekit.model.lists import FirstMatch, RuleList
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet

__all__ = ["FirstMatch", "Model", "RuleList", "RuleSet"]
