"""Files that released versions really saved, with the answers that those versions gave from them. Never edit them."""

import json
from pathlib import Path

import pytest

import rulekit

FOLDER = Path(__file__).with_name("released")
SAVED = sorted(path for path in FOLDER.glob("*/*") if path.name != "answers.json")
HOW_IT_WAS_RUN = {"version", "seed", "repeatable", "notes", "meanings", "profile", "estimate", "stages"}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_answers_as_it_did(path):
    rules, answers = rulekit.load_rules(path), json.loads(path.with_name("answers.json").read_text(encoding="utf-8"))
    assert isinstance(rules, rulekit.Model) == (path.stem != "set")
    if path.stem == "set":
        assert list(rules) == list(rulekit.load_rules(path.with_stem("list")))
    else:
        expected = answers[path.name]
        if path.parent.name == "0.1.0":  # which did not yet smooth its probabilities
            expected = {name: expected[name] for name in ("prediction", "rule")}
        assert rules.explain(FOLDER / "rows.csv")[list(expected)].to_dict("list") == {
            name: pytest.approx(cells, rel=1e-12) if name.startswith("probability") else cells
            for name, cells in expected.items()
        }


@pytest.mark.parametrize("path", sorted(set(FOLDER.glob("0.6.0/*.json")) & set(SAVED)), ids=lambda path: path.name)
def test_saving_it_again_loses_no_field(path):
    old = json.loads(path.read_text(encoding="utf-8"))
    new = json.loads("".join(rulekit.dump_rules(rulekit.load_rules(path))))
    assert {name: new.get(name) for name in old.keys() - HOW_IT_WAS_RUN} == {
        name: old[name] for name in old.keys() - HOW_IT_WAS_RUN
    }
