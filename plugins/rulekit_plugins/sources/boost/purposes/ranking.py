"""Rules for the purpose `ranking`."""

from rulekit_plugins.sources.boost.plan import Job, Run, boosting_runs


def plan(job: Job) -> list[Run]:
    return boosting_runs(job)
