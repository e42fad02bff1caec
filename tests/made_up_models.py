"""A kind of model that has only a name, with each combiner and each readout."""

import rulekit
from helpers import random_frame
from rulekit.deciding import AnyRule, FirstRule, Logistic, Lookup, Number, Softmax, Sum, Vote

FRAME = random_frame(0, 150, classes=3)
RULES = rulekit.parse_rules(
    "IF size > 5 THEN y = a\nIF flag = 1 THEN y = b\nIF (ratio <= 0 OR missing) THEN y = b\nIF size > 8 THEN y = c"
)
SHARES = [[0.5, 0.25, 0.25], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4], [0, 0, 1], [0.2, 0.2, 0.6]]
PARTS = {
    # Where the first three fire, a has 0.3 and b has 0.1 + 0.2, which is more in floats.
    "vote": (Sum([[0.3, 0, 0], [0, 0.1, 0], [0, 0.2, 0], [0, 0, 0.3]]), Vote("abc", "c")),
    "unsorted": (Sum([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]), Vote("cab", None, [1, 2, 0.5], positive="b")),
    "softmax": (Sum([[3, 0, -1], [0, 2, 0], [0, 1, 1], [-4, 0, 9]], [0, 0, 1]), Softmax("abc", None, 2)),
    "logistic": (Sum([0.1, 0.2, -1.5, 2], 0), Logistic("ab", "a", 0.5, 0.7, 0.3)),
    "floored": (Sum([0.1, 0.2, -1.5, 2], 0.25), Number(0)),
    "count": (Sum([1, 1, 1, 1]), Number()),
    "labels": (FirstRule(), Lookup("abbca", "abc")),
    "shares": (FirstRule(), Lookup("abbca", "cab", SHARES)),
    "means": (FirstRule(), Lookup([1.5, -2, 3, 4, 0])),
    "any": (AnyRule(), Lookup("ca", "abc", SHARES[:2], "c")),
    "either": (AnyRule(), Lookup([10, 2.5])),
}


class Plain(rulekit.Model):
    name = "plain-kind"


def made(name):
    return Plain(RULES, "y", *PARTS[name])
