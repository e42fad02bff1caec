"""The reporter `json`."""

import json
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

import rulekit


class Json(rulekit.Reporter):
    """The rules file: the rules, their counts, and how they were made. `predict` and `file` read it."""

    name: ClassVar[str] = "json"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".json",)

    def report(self, run: rulekit.Run) -> Iterator[str]:
        return rulekit.dump_rules(run.rules, run.record())

    def draw(self, document: rulekit.Document) -> str:
        try:
            return json.dumps(document.record, indent=1, ensure_ascii=False, allow_nan=False, default=_plain) + "\n"
        except (TypeError, ValueError) as error:
            raise rulekit.InputError(f"JSON cannot hold the record of {document.title!r}: {error}.") from None


def _plain(value: object) -> object:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"it has a {type(value).__name__}")
    return value.tolist()


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Json
