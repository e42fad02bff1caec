"""PMML as another tool writes it."""


def foreign_list(field='optype="continuous" dataType="double">', test='operator="lessOrEqual" value="3"'):
    """IF x passes the test THEN a, and a last rule that says b, with no defaultScore."""
    return (
        '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/><DataDictionary>'
        f'<DataField name="x" {field}</DataField><DataField name="y" optype="categorical" dataType="string"/>'
        '</DataDictionary><RuleSetModel functionName="classification">'
        '<MiningSchema><MiningField name="x"/><MiningField name="y" usageType="target"/></MiningSchema>'
        '<RuleSet><RuleSelectionMethod criterion="firstHit"/>'
        f'<SimpleRule score="a"><SimplePredicate field="x" {test}/></SimpleRule>'
        '<SimpleRule score="b"><True/></SimpleRule></RuleSet></RuleSetModel></PMML>'
    )
