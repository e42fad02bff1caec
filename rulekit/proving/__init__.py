"""Proofs about every row that could exist, with no data.

`variables` cuts each column at the rules' own values, which makes a rule a few `boxes`. Every question is then the same
one: is there a row in this box that lies in none of those? `search` settles most, with `samples` for formulas, and
`solver` gives the rest to Z3. `prover` puts these together, and `decisions` asks it about one model or set.
"""

from rulekit.proving.boxes import Undecided
from rulekit.proving.decisions import Decisions
from rulekit.proving.prover import DEFAULT_SECONDS, Prover

__all__ = ["DEFAULT_SECONDS", "Decisions", "Prover", "Undecided"]
