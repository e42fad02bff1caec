"""What an audit and a comparison share: loading rules, and being written by a reporter."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from rulekit.errors import InputError
from rulekit.host.reporting import Result
from rulekit.model.rulesets import RuleSet
from rulekit.rulefiles.loading import load_rules

Rules: TypeAlias = RuleSet | str | os.PathLike[str]
"""Rules, or a file of them."""


def as_rules(rules: Rules) -> RuleSet:
    if not isinstance(rules, RuleSet | str | os.PathLike):
        raise InputError(
            f"Give rules, such as a run's 'rules', or the name of their file, not a {type(rules).__name__}."
        )
    return rules if isinstance(rules, RuleSet) else load_rules(rules)


def files_among(*inputs: object) -> tuple[Path, ...]:
    return tuple(Path(each) for each in inputs if isinstance(each, str | os.PathLike))


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Result):
    inputs: tuple[Path, ...]
