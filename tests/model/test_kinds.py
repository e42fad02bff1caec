"""A plugin's own kind of model saves, loads, prints and reads back, or is refused before anything is written."""

import dataclasses
import json
import pickle

import jsonschema
import numpy as np
import pytest

import rulekit
from made_up_models import FRAME, PARTS, RULES, Plain, made
from rulekit import InputError, parse_rules
from rulekit.deciding import Lookup, Number, Readout, Sum, Vote
from rulekit.rulefiles.schema import json_schema

TWO = FRAME.assign(y=FRAME["y"].replace("c", "a"))
NUMBERS = FRAME.assign(y=np.random.default_rng(0).normal(1, 2, len(FRAME)))


@pytest.fixture(autouse=True)
def register(monkeypatch):
    monkeypatch.setattr("rulekit.discovery.registry._registered_anywhere", {})
    rulekit.Registry().register(Plain, "my-kinds")
    return rulekit.Registry().register


def saved(model):
    return json.loads("".join(rulekit.dump_rules(model)))


def assert_comes_back(model):
    for again in (rulekit.rules_from_json(saved(model)), parse_rules(str(model)), pickle.loads(pickle.dumps(model))):
        assert type(again) is type(model) and str(again) == str(model)
        assert again.explain(FRAME).equals(model.explain(FRAME))


@pytest.mark.parametrize("name", PARTS)
def test_a_kind_with_only_a_name_is_counted_and_comes_back(name):
    model = made(name)
    table = rulekit.Table({0: NUMBERS, 2: TWO, 3: FRAME}[len(model.classes)], "y")
    counted = model.counted(table)
    before, after = model.explain(FRAME), counted.explain(FRAME)
    assert after[list(before)].drop(columns="reason").round(12).equals(before.drop(columns="reason").round(12))
    assert counted.classes == (table.classes if model.classes else ()) and "covered" in counted.measures
    assert counted.with_rules(RULES).predict(FRAME).tolist() == before["prediction"].tolist()
    assert_comes_back(counted)


def test_other_rules_have_their_own_lengths():
    model = made("vote")
    assert model.lengths.tolist() == [1] * 4
    assert model.with_rules(parse_rules("IF size > 1 AND flag = 0 THEN y = a\n" * 4)).lengths.tolist() == [2] * 4


@pytest.mark.parametrize("name", ["vote", "softmax"])
def test_a_model_of_no_rules_comes_back(name):
    combine, readout = PARTS[name]
    assert_comes_back(Plain(RULES[:0], "y", Sum(combine.points[:0], combine.base), readout))


def test_its_text_and_file_name_the_kind_and_its_distribution():
    assert str(made("vote")).splitlines()[1:5] == [
        "MODEL plain-kind FROM my-kinds",
        "TARGET y WITH decides = sum, readout = vote, classes = [a, b, c], default = c",
        "BASE 0",
        "IF size > 5 THEN a +0.3",
    ]
    document = saved(made("vote"))
    assert (document["kind"], document["distribution"], Plain.title) == ("plain-kind", "my-kinds", "Plain kind")
    jsonschema.validate(document, json_schema())


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [("default = c", "defualt = c", "'defualt'. Did you mean 'default'"), ("a +0.3", "a +0.3 WITH tag = 1", "'tag'")],
)
def test_a_misspelled_field_of_its_text_is_not_ignored(right, wrong, message):
    with pytest.raises(InputError, match=f"there is no field {message}"):
        parse_rules(str(made("vote")).replace(right, wrong))


def test_a_kind_that_is_not_installed_names_its_distribution(monkeypatch):
    document, text = saved(made("vote")), str(made("vote"))
    monkeypatch.setattr("rulekit.discovery.registry._registered_anywhere", {})
    with pytest.raises(InputError, match="comes from my-kinds, which is not installed"):
        rulekit.rules_from_json(document)
    with pytest.raises(InputError, match="comes from my-kinds, which is not installed"):
        parse_rules(text)
    with pytest.raises(InputError, match="no plugin announces it"):
        rulekit.dump_rules(made("vote"))


class Weighted(rulekit.Model):
    """It has a constructor and a record of its own, and goes by each rule's THEN."""

    name = "weighted"

    def __init__(self, rules, weights, classes, note="none"):
        self.weights, self.note = list(weights), note
        points = [
            [weight * (rule.label == label) for label in classes] for rule, weight in zip(rules, weights, strict=True)
        ]
        super().__init__(rules, "y", Sum(points), Vote(classes))

    def to_record(self):
        return {"classes": self.classes, "note": self.note, "rules": [{"weight": each} for each in self.weights]}

    @classmethod
    def from_record(cls, rules, record):
        return cls(rules, [entry["weight"] for entry in record["rules"]], record["classes"], record["note"])


def test_a_record_of_its_own_gives_the_text_too(register):
    register(Weighted)
    model = Weighted(RULES, [0.5, 1 / 3, 2, 1], "abc", "by hand")
    assert_comes_back(model)
    assert parse_rules(str(model)).note == "by hand"
    with pytest.raises(InputError, match="disagrees with the model's fields"):
        parse_rules(str(model).replace("a +0.5", "a +0.6"))
    with pytest.raises(rulekit.PluginError, match=r"'weighted' \(local\) failed with KeyError"):
        rulekit.rules_from_json(saved(model) | {"rules": [{"if": []}]})


@dataclasses.dataclass(frozen=True)
class AtLeast(Readout):
    name = "at-least"
    classes = ("a", "b")
    positive = None
    votes: int

    def prediction(self, operations, level, names):
        return operations.lookup(names[::-1], operations.at_least(level, self.votes))

    def probability_columns(self, operations, level):
        return [operations.lookup(each, operations.at_least(level, self.votes)) for each in ([0.0, 1.0], [1.0, 0.0])]

    def check(self, combine, rules):
        assert combine.points is not None


class Quorum(rulekit.Model):
    name = "quorum"
    readouts = (AtLeast,)


class Banded(rulekit.Scorecard):
    name = "banded"


def test_a_readout_of_its_own_and_a_named_subclass_of_a_bundled_kind_come_back(register):
    register(Quorum)
    register(Banded)
    assert_comes_back(Quorum(RULES, "y", Sum([1, 1, 1, 1]), AtLeast(2)).counted(rulekit.Table(TWO, "y")))
    assert_comes_back(Banded(RULES, [1, 2, -3, 4], 0.5, "y", floor=0))


@dataclasses.dataclass(frozen=True)
class Hurdle(Readout):
    """High scores predict `high`. It defines no probabilities."""

    name = "hurdle"
    positive = None
    classes: tuple
    high: str
    marks: list

    def prediction(self, operations, level, names):
        place = self.classes.index(self.high)
        return operations.lookup([names[place], names[1 - place]], operations.at_least(level, self.marks[0]))

    def check(self, combine, rules):
        assert combine.points is not None


class Race(rulekit.Model):
    name = "race"
    readouts = (Hurdle,)


@pytest.mark.parametrize(("high", "low"), ["ab", "ba"])
def test_a_bare_readout_comes_back_and_its_rules_speak_for_the_class_that_they_favour(register, high, low):
    register(Race)
    model = Race(RULES, "y", Sum([1, -1, 2, 1]), Hurdle(("a", "b"), high, [2])).counted(rulekit.Table(TWO, "y"))
    assert [rule.label for rule in model] == [high, low, high, high]
    assert not model.gives_probabilities
    assert (model.predict_proba(FRAME) == (model.predict(FRAME)[:, None] == ["a", "b"])).all()
    assert_comes_back(model)


class OwnAnswers(rulekit.RuleList):
    def answers(self, table):
        return super().answers(table).assign(prediction="c")


class OwnOutcomes(rulekit.RuleList):
    def outcomes(self):
        return super().outcomes()[::-1]


class OwnReadout(rulekit.RuleList):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.readout = Lookup("ccccc", "abc")


class Forgetful(rulekit.Model):
    name = "forgetful"

    def __init__(self, rules):
        super().__init__(rules, "y", Sum([1, 2, 3, 4]), Number())
        self.owner = "me"


class Rounding(rulekit.Model):
    name = "rounding"

    def to_record(self):
        return super().to_record() | {"base": 0}


class Clashing(rulekit.Model):
    name = "clashing"

    def to_record(self):
        return super().to_record() | {"notes": "mine"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OwnAnswers(RULES, "a"), "OwnAnswers has its own `answers`"),
        (lambda: OwnOutcomes(RULES, "a"), "OwnOutcomes has its own `outcomes`"),
        (lambda: OwnReadout(RULES, "a"), "saved as a RuleList, and its readout would change"),
        (lambda: Forgetful(RULES), "would lose 'owner'. Define to_record and from_record"),
        (lambda: Rounding(RULES, "y", *PARTS["floored"]), "its combiner would change"),
        (lambda: Clashing(RULES, "y", *PARTS["floored"]), "has a field 'notes'"),
        (lambda: Plain(RULES, "y", Sum([1, 1, 1, 1]), AtLeast(2)), "must be one of lookup"),
    ],
)
def test_a_model_that_would_not_come_back_is_refused_before_the_first_chunk(register, make, message):
    for kind in (Forgetful, Rounding, Clashing):
        register(kind)
    with pytest.raises(InputError, match=message):
        rulekit.dump_rules(make())


def test_a_subclass_that_decides_as_its_parent_does_is_saved_as_that():
    class Titled(rulekit.RuleList):
        title = "My list"

    assert type(rulekit.rules_from_json(saved(Titled(RULES, "a")))) is rulekit.RuleList


@pytest.mark.parametrize("declared", [{}, {"decides": "sum"}, {"name": "old"}, {"name": "old", "decides": "vote"}])
def test_a_kind_that_only_defines_its_answers_is_told_what_to_define(declared):
    def start(self, rules):
        rulekit.RuleSet.__init__(self, rules.vocabulary, rules.if_ids, rules.then_ids)
        self.target, self.classes = "y", ("a", "b")

    kind = type("Old", (rulekit.Model,), {"__init__": start, "answers": lambda self, table: None, **declared})
    with pytest.raises(InputError, match=r"Old is not a whole kind of model\. .*a combiner and a readout"):
        kind(RULES)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a +0.3", "d +0.3", "no class 'd'"),
        ("a +0.3", "a", "line 5: expected a number"),
        ("BASE 0", "", "needs a line such as: BASE 0"),
        ("readout = vote", "readout = poll", "must be one of"),
        ("decides = sum", "decides = most", "line 5: an outcome is a number"),
        ("classes = [a, b, c], ", "", "cannot be made from these fields|must be finite"),
        ("TARGET", "# TARGET", "must open with a line of TARGET"),
    ],
)
def test_malformed_text_names_the_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_rules(str(made("vote")).replace(old, new))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("vote", {"classes": 5}, "cannot be made from these fields"),
        ("vote", {"base": "high"}, "finite numbers"),
        ("vote", {"rules": [{"if": []}]}, 'rule 1: "points" is required'),
        ("shares", {"default_probabilities": [1]}, "a probability for each"),
        ("shares", {"default": None}, "is not text, a finite number"),
        ("means", {"target": None}, '"target" is required'),
    ],
)
def test_a_damaged_file_names_the_cause(name, changes, message):
    with pytest.raises(InputError, match=message):
        rulekit.rules_from_json(saved(made(name)) | changes)
