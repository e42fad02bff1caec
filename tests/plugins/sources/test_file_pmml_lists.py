"""PMML's RuleSetModel and AssociationModel from other tools. The reporter's tests compare with jpmml."""

import pandas as pd
import pytest

import rulekit
from awkward_models import through_file
from foreign_pmml import foreign_list

ROWS = pd.DataFrame({"x": [1, 2, 3, 4, 11], "y": list("aaabb")})
LIST = ["IF x <= 3 THEN y = a", "ELSE y = b"]
LAST = '<SimpleRule score="b"><True/></SimpleRule>'
FIRST_HIT, SUMMED = (f'<RuleSelectionMethod criterion="{name}"/>' for name in ("firstHit", "weightedSum"))
CODES = 'optype="categorical" dataType="string">'
BOUNDED = 'optype="continuous" dataType="double"><Interval closure="closedOpen" leftMargin="0" rightMargin="11"/>'


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("", "", ""),
        (LAST, LAST + LAST.replace('"b"', '"a"'), "Rule 2 fits every row"),
        (LAST, "", "This list gives it 'b'"),
        (FIRST_HIT, FIRST_HIT + SUMMED, ""),
        (FIRST_HIT, SUMMED + FIRST_HIT, "An engine would use weightedSum"),
    ],
)
def test_first_hit_is_a_list(old, new, note):
    result = through_file(ROWS, foreign_list().replace(old, new))
    notes = " ".join(result.stages[0].warnings)
    assert [*result.rules.rule_lines, result.rules.else_line] == LIST and (note in notes if note else not notes)


def test_with_no_target_it_is_a_set():
    assert through_file(ROWS, foreign_list(), None).rules.decides is None


def test_cells_that_an_engine_takes_as_they_are_may_lie_outside_the_interval():
    text = foreign_list(BOUNDED).replace('<MiningField name="x"', '<MiningField name="x" invalidValueTreatment="asIs"')
    assert through_file(ROWS, text).rules.rule_lines == LIST[:1]


@pytest.mark.parametrize(
    ("field", "test", "cells", "message"),
    [
        (BOUNDED, 'lessThan" value="3', [0, 11], "Interval of the field 'x' make its cell 11 invalid"),
        (CODES + '<Value value="p"/>', 'equal" value="p', ["p", "q"], "Values of the field 'x' make its cell 'q'"),
        (CODES + '<Value value="q" property="invalid"/>', 'equal" value="p', ["p", "q"], "its cell 'q' invalid"),
        (CODES, 'equal" value="1.1', ["1.1", "2"], "List it under 'nominal'"),
        (CODES, 'equal" value="1', ["1.0", "2"], "List it under 'nominal'"),
        (CODES, 'lessThan" value="9', [9, 10], "compared by the alphabet"),
        (
            'optype="ordinal" dataType="integer"><Value value="1"/>',
            'lessThan" value="2',
            [1, 1],
            "not among the Values",
        ),
        ('optype="categorical" dataType="double">', 'equal" value="1.0', ["1", "p"], "cells such as '1' as text"),
    ],
    ids=range(8),
)
def test_a_field_that_an_engine_reads_otherwise_is_refused_by_name(field, test, cells, message):
    with pytest.raises(rulekit.InputError, match=message):
        through_file(
            pd.DataFrame({"x": cells, "z": [0, 1], "y": ["a", "b"]}), foreign_list(field, f'operator="{test}"')
        )


@pytest.mark.parametrize("item", ['value="x=[2,4)"', 'value="young" field="x" category="[2,4)"'])
def test_the_bins_of_arules(item):
    text = (
        f'<PMML><AssociationModel numberOfTransactions="5"><Item id="1" {item}/><Item id="2" value="y=a"/>'
        '<Itemset id="1"><ItemRef itemRef="1"/></Itemset><Itemset id="2"><ItemRef itemRef="2"/></Itemset>'
        '<AssociationRule antecedent="1" consequent="2" support="0.4"/></AssociationModel></PMML>'
    )
    result = through_file(ROWS, text)
    assert str(result.rules[0]) == "IF 2 <= x < 4 THEN y = a" and not result.stages[0].warnings
