"""What the page says of each kind of result, in words that need no training."""

import rulekit
from rulekit_plugins.reporters.html.pool import Pool
from rulekit_plugins.reporters.html.stories import flags, lists, scores, sets
from rulekit_plugins.reporters.html.stories.story import Story


def story_of(run: rulekit.Run, pool: Pool) -> Story:
    """A kind of model that the page does not know is told as a set."""
    rules, table, overview = run.rules, run.table, run.overview
    if overview is not None:
        if isinstance(rules, rulekit.Scorecard):
            return scores.of_scorecard(rules, table, overview)
        if isinstance(rules, rulekit.AlertSet):
            return flags.of_alerts(rules, table, overview)
        if isinstance(rules, rulekit.MeanList):
            return lists.of_means(rules, table, overview)
        if isinstance(rules, rulekit.RiskList) and rules.positive is not None:
            return lists.of_rates(rules, table, overview)
        if isinstance(rules, rulekit.RuleList):
            return lists.of_classes(rules, table, overview)
    return sets.of_set(run, pool)
