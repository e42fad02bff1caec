"""The options of an export that can give a card's adverse reasons."""

from pathlib import Path

from pydantic import Field, NonNegativeInt

from rulekit.errors import InputError
from rulekit.host.kinds import Reporter
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.values import Value

_USUAL_REASONS = 4  # as on a lender's notice of refusal


class ReasonsReporter(Reporter):
    """A reporter with the options `reasons`, `wording` and `adverse`."""

    reasons: NonNegativeInt | None = Field(None, description="For a scorecard, how many adverse reasons to give.")
    wording: Path | None = Field(None, description="A table of your own code and wording for each block.")
    adverse: Value | None = Field(None, description="The outcome that reasons lead to: a class, or low or high.")

    def with_reasons(self, rules: RuleSet, by_default: bool = False) -> RuleSet:
        """The rules as `Model.with_reasons` gives them, if these options ask. `by_default`, any card gets them."""
        is_worded = self.wording is not None or self.adverse is not None
        if self.reasons == 0 and is_worded:
            raise InputError("'wording' and 'adverse' are for reasons, and reasons is 0.")
        is_card = isinstance(rules, Model) and rules.pushes is not None
        if self.reasons == 0 or not (self.reasons or is_worded or (by_default and is_card)):
            return rules
        if not isinstance(rules, Model):
            raise InputError("reasons are for a scorecard, and these rules are a plain set.")
        return rules.with_reasons(self.reasons or _USUAL_REASONS, self.wording, self.adverse)
