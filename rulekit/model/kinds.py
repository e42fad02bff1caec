"""The bundled kinds of model. They arrive through the same hook as anyone's."""

from collections.abc import Iterator

from rulekit.discovery.hooks import hookimpl
from rulekit.model.alerts import AlertSet
from rulekit.model.class_scorecards import ClassScorecard
from rulekit.model.lists import RuleList
from rulekit.model.models import Model
from rulekit.model.policies import Policy
from rulekit.model.risk_lists import MeanList, RiskList
from rulekit.model.scorecards import Scorecard


@hookimpl
def rulekit_models() -> Iterator[type[Model]]:
    yield from (Scorecard, ClassScorecard, RiskList, MeanList, AlertSet, Policy)
    yield RuleList  # a plain list has no opening, so it is tried last
