"""How a model decides. A combiner turns the rules that fire into a level, and a readout turns that into answers.

Both are written against `Operations`, so one definition serves NumPy, single rows, an engine, SQL and ONNX.
"""

from rulekit.deciding.combiners import AnyRule, Combiner, FirstRule, SpareLevels, Sum
from rulekit.deciding.lines import Line
from rulekit.deciding.operations import MOST_DOUBLINGS, Addends, Operations
from rulekit.deciding.readouts import REFER, Logistic, Lookup, Number, Readout, Softmax, Vote

__all__ = [
    "MOST_DOUBLINGS",
    "REFER",
    "Addends",
    "AnyRule",
    "Combiner",
    "FirstRule",
    "Line",
    "Logistic",
    "Lookup",
    "Number",
    "Operations",
    "Readout",
    "Softmax",
    "SpareLevels",
    "Sum",
    "Vote",
]
