"""Every bundled component passes every check, and every check catches a faulty component."""

import itertools
import os
from pathlib import Path
from typing import Annotated, Any, ClassVar

import click
import numpy as np
import pandas as pd
import pydantic
import pytest

import rulekit
from helpers import REGISTRY, Given
from rulekit import Condition, Rule, RuleSet
from rulekit.defaults import RULE_COLUMNS
from rulekit.discovery.hooks import KINDS
from rulekit.helpers import MEASURES
from rulekit.testing import ConformanceError, check_component, checks_for, parametrize_with_checks
from rulekit.testing.checks import CHECKS
from rulekit.testing.subject import Subject


@parametrize_with_checks(entry.component for entry in REGISTRY.of_kind(*KINDS) if entry.is_bundled)
@pytest.mark.slow
def test_bundled_components(component, check):
    check(component)


@pytest.mark.slow
def test_no_measure_of_a_plugin_can_pass_for_a_column_of_a_bundled_stage(tmp_path):
    stages = [entry.component for entry in REGISTRY.of_kind("source", "selector") if entry.is_bundled]
    added = {
        name for stage in stages for trial in Subject(stage, tmp_path).trials() for name in trial.result().measures
    }
    assert "rrs" in added and added <= {*RULE_COLUMNS, *MEASURES}


def made(base, action, fields=None, doc="A component with one fault.", **traits):
    method = {rulekit.Source: "generate", rulekit.Selector: "select", rulekit.Reporter: "report"}[base]
    annotations = {
        **dict.fromkeys(["name", *traits], ClassVar[Any]),
        **{name: kind for name, (kind, _) in (fields or {}).items()},
    }
    namespace = {"name": "faulty", **traits, **{name: field for name, (_, field) in (fields or {}).items()}}
    return type(
        "Faulty",
        (base,),
        {"__module__": __name__, "__doc__": doc, "__annotations__": annotations, method: action, **namespace},
    )


def selector(action=lambda rules, table: rules, **settings):
    return made(rulekit.Selector, lambda self, rules, table, context: action(rules, table), **settings)


def source(action):
    return made(rulekit.Source, lambda self, table, context: action(table), needs_target=True)


def fails_if(test):
    return selector(lambda rules, table: 1 / 0 if test(rules, table) else rules)


def first_conditions(rules, table):
    return RuleSet.from_rules(Rule(rule.conditions[:1], rule.then) for rule in rules)


def thresholds_as_numbers(rules, table):
    largest = max(float(each.value) for each in rules.conditions_used() if each.op == ">")
    return rules if largest else rules.take([])


def with_short_column(rules, table):
    result = rules.take([0, 1])
    result.measures = {"score": np.zeros(1)}
    return result


def with_sections(sections):
    component = selector()
    component.report_sections = lambda self, run, stage: sections(run.rules)
    return component


def for_whole(action):
    component = selector()
    component.select_for_whole = lambda self, rules, sample, whole, context: action(rules, whole)
    return component


def drawing(draw):
    component = made(rulekit.Reporter, lambda self, run: "")
    component.draw = lambda self, document: draw(document)
    return component


def one_bar(value):
    return [rulekit.Section("Mine", [rulekit.Bars([rulekit.Bar("first", [value])])])]


def measure(formula=lambda counts: counts.covered, label="Faulty", meaning="It has one fault.", **traits):
    return rulekit.Measure("faulty", label, meaning, formula, **traits)


def reader(read=lambda self: pd.read_csv(self.path, compression=None, dtype=str), **traits):
    def examples(cls, folder):
        rows = pd.DataFrame({"sky": ["sun", "rain", None], "km": [1.5, 2, 3]})
        rows.to_csv(folder / "rows.faulty", index=False)
        yield folder / "rows.faulty", rows

    members = {"__doc__": "A reader with one fault.", "name": "faulty", "read": read, "examples": classmethod(examples)}
    return type("Faulty", (rulekit.Reader,), members | traits)


def misreading(change):
    return reader(lambda self: change(pd.read_csv(self.path, dtype=str)))


def command(callback=lambda **given: None, *options, help="A command with one fault."):
    return click.Command("faulty", callback=callback, params=[click.Argument(["data"]), *options], help=help)


TICKS = itertools.count()
THEN = Condition("label", "==", "yes")
DOUBLED = Annotated[int, pydantic.AfterValidator(lambda value: 2 * value)]
FAULTS = [
    ("is_declared", selector(doc=None)),
    ("is_declared", selector(name="Not A Name")),
    ("options_are_documented", selector(fields={"count": (int, 3)})),
    ("options_survive_a_round_trip", selector(fields={"count": (DOUBLED, 3)})),
    ("options_survive_a_round_trip", selector(fields={"key": (Any, pydantic.Field(len))})),
    ("options_survive_a_round_trip", selector(fields={"required": (int, pydantic.Field())})),
    ("same_seed_same_result", selector(lambda rules, table: rules.take([next(TICKS) % 2]))),
    ("leaves_inputs_unchanged", selector(lambda rules, table: (table.frame.dropna(inplace=True), rules)[1])),
    ("leaves_inputs_unchanged", selector(lambda rules, table: (rules.if_ids.sort(axis=0), rules)[1])),
    ("prints_nothing", selector(lambda rules, table: print("hello") or rules)),
    ("prints_nothing", selector(lambda rules, table: os.write(1, b"hello") and rules)),
    ("copes_with_no_rules", selector(lambda rules, table: rules.take([rules.lengths.argmin()]))),
    ("copes_with_missing_cells", fails_if(lambda rules, table: table.frame.isna().any(axis=None))),
    ("copes_with_three_classes", fails_if(lambda rules, table: len(table.classes) > 2)),
    ("copes_with_awkward_names", fails_if(lambda rules, table: table.frame.eval(table.features[0]) is None)),
    ("copes_with_no_target", fails_if(lambda rules, table: not table.classes)),
    ("rules_fit_the_table", source(lambda table: RuleSet.from_rules([Rule([THEN], THEN)]))),
    ("rules_fit_the_table", source(lambda table: rulekit.parse_rules("IF nowhere = 1 THEN label = yes"))),
    ("rules_fit_the_table", source(lambda table: [])),
    (
        "rules_are_canonical",
        source(lambda table: RuleSet([Condition("size", "<", 5), Condition("size", "<", 9), THEN], [[0, 1]], [[2]])),
    ),
    ("invents_no_rule", selector(first_conditions)),
    (
        "invents_no_rule",
        selector(lambda rules, table: rulekit.parse_rules("IF size = 3 THEN label = no"), rewrites=True),
    ),
    ("columns_fit_the_rules", selector(with_short_column)),
    (
        "honours_weights",
        selector(
            lambda rules, table: rules.with_columns(rows=table.coverage(rules).matrix().sum(axis=1)),
            honours_weights=True,
        ),
    ),
    ("traits_match_behaviour", selector(lambda rules, table: rules.as_list("no"))),
    ("traits_match_behaviour", selector(gives_list=True)),
    ("columns_are_described", selector(lambda rules, table: rules.with_columns(mine=rules.lengths))),
    ("sections_can_be_drawn", with_sections(lambda rules: ["just text"])),
    ("sections_can_be_drawn", with_sections(lambda rules: [rulekit.Section("Mine", ["<b>markup</b>"])])),
    ("sections_can_be_drawn", with_sections(lambda rules: [rulekit.Section("Mine", [rulekit.Grid(["a"], [[1, 2]])])])),
    ("sections_can_be_drawn", with_sections(lambda rules: one_bar(-1))),
    ("sections_can_be_drawn", with_sections(lambda rules: one_bar(rules.measures["covered"][0]))),
    ("sections_can_be_drawn", with_sections(lambda rules: one_bar(next(TICKS)))),
    ("copes_with_ordered_text", selector(thresholds_as_numbers)),
    ("copes_with_a_numeric_target", selector(lambda rules, table: table.classes and rules, takes_numbers=True)),
    (
        "honours_monotone",
        selector(lambda rules, table: rulekit.parse_rules("IF size > 3 THEN label = yes"), honours_monotone=True),
    ),
    ("traits_match_behaviour", selector(gives_artifacts=("map",))),
    ("takes_only_sums_of_the_whole", for_whole(lambda rules, whole: rules.take([len(whole) // 20]))),
    (
        "takes_only_sums_of_the_whole",
        for_whole(lambda rules, whole: rules.with_columns(rows=whole.coverage(rules).matrix().sum(axis=1))),
    ),
    ("content_has_the_declared_type", made(rulekit.Reporter, lambda self, run: b"bytes")),
    (
        "shows_or_refuses_a_number",
        made(rulekit.Reporter, lambda self, run: str(run.rules.labels)),
    ),
    ("writes_no_files", made(rulekit.Reporter, lambda self, run: str(Path("side.log").write_text("x")))),
    ("draws_any_document", drawing(lambda document: document.title.encode())),
    ("draws_any_document", drawing(lambda document: document.lead[0])),
    ("draws_any_document", drawing(lambda document: str(next(TICKS)))),
    ("draws_any_document", drawing(lambda document: str(print(document.title)))),
    ("draws_any_document", drawing(lambda document: str(document.record.clear()))),
    ("draws_any_document", drawing(lambda document: str(Path("side.log").write_text("x")))),
    ("drawing_leaves_nothing_out", drawing(lambda document: f"{document.lead} {document.sections}")),
    ("is_declared", measure(meaning="")),
    ("gives_a_number_for_each_rule", measure(lambda counts: counts.total)),
    ("gives_a_number_for_each_rule", measure(lambda counts: counts.covered.astype(str))),
    ("gives_a_number_for_each_rule", measure(lambda counts: counts.number_sums.covered)),
    ("gives_a_number_for_each_rule", measure(lambda counts: print("hello") or counts.covered)),
    ("copes_with_extreme_rules", measure(lambda counts: [1 / rows for rows in counts.covered.tolist()])),
    ("copes_with_extreme_rules", measure(lambda counts: counts.correct / counts.then[0])),
    ("depends_on_one_rule_alone", measure(lambda counts: counts.covered / counts.covered.max())),
    ("depends_on_one_rule_alone", measure(lambda counts: counts.covered + next(TICKS))),
    ("can_be_shown", measure(label="")),
    ("can_be_shown", measure(format=lambda number: str(int(number)))),
    ("is_declared", reader(suffixes="txt")),
    ("takes_known_options", reader(takes_options=("delimiter",))),
    ("reads_its_examples", reader(examples=classmethod(lambda cls, folder: []))),
    ("reads_its_examples", misreading(lambda rows: rows[:-1])),
    ("reads_its_examples", misreading(lambda rows: rows[::-1])),
    ("reads_its_examples", misreading(lambda rows: rows.rename(columns=str.upper))),
    ("reads_its_examples", misreading(lambda rows: rows.fillna("gap"))),
    ("reads_its_examples", misreading(lambda rows: rows.assign(km="far"))),
    ("reading_leaves_no_trace", misreading(lambda rows: print("hello") or rows)),
    ("reading_leaves_no_trace", misreading(lambda rows: rows.to_csv("copy.csv") or rows)),
    ("reads_a_compressed_file", reader(unpacks=True)),
    ("explains_a_damaged_file", reader()),
    ("is_declared", command(help=None)),
    ("flags_are_documented", command(print, click.Option(["--top"]))),
    ("leaves_the_common_flags", command(print, click.Option(["--debug"]))),
    ("explains_a_bad_file", command(lambda data: pd.read_csv(data))),
    ("keeps_its_inputs", command(lambda data, out: Path(out).write_text("x"), click.Option(["--out"]))),
]


@pytest.mark.parametrize(("name", "faulty"), FAULTS)
def test_each_check_catches_its_fault(name, faulty):
    (check,) = (check for check in checks_for(faulty) if check.name == name)
    with pytest.raises(ConformanceError, match=rf"fails {name}\n  Expected: .+\n  Happened: .+\n(.*\n)*  Fix: .+"):
        check(faulty)


def test_no_check_lacks_a_fault():
    """Those of models have theirs in test_model_checks.py."""
    assert {name for name, _ in FAULTS} == {check.name for check in CHECKS if check.kinds != ("model", "selector")}


def test_a_file_written_elsewhere_is_noticed(tmp_path):
    with pytest.raises(ConformanceError, match=r"It wrote .*side\.log"):
        check_component(made(rulekit.Reporter, lambda self, run: str((tmp_path / "side.log").write_text("x"))))


def test_a_sound_component_passes_without_being_installed_and_stays_unknown():
    assert check_component(measure()) is None and check_component(command()) is None
    assert "faulty" not in MEASURES
    with pytest.raises(rulekit.InputError, match="is not a component"):
        check_component(print)


def test_traits_decide_what_is_allowed():
    assert check_component(selector(first_conditions, rewrites=True)) is None
    assert check_component(selector()()) is None
    with pytest.raises(rulekit.InputError, match="faulty cannot honour row weights"):
        rulekit.Chain(Given(rules=""), selector()()).run(rulekit.testing.samples.weighted_and_repeated()[0])
