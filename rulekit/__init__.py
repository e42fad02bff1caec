"""Turn a pile of rules into the few that matter: sources, then selectors, then reporters."""

import importlib
from typing import TYPE_CHECKING, Any

from rulekit.data.column import Column
from rulekit.data.coverage import Coverage, pack_bits, unpack_bits
from rulekit.data.encoding import encode_table
from rulekit.data.items import Items, PackedItems
from rulekit.data.measures import MEASURES, Counts, adjust_p_values, least_count
from rulekit.data.options import DataOptions
from rulekit.data.table import Table
from rulekit.data.weights import without_noise
from rulekit.errors import InputError, PluginError, did_you_mean, explain_invalid, needs_extra, plural
from rulekit.formats.parser import parse_conditions, parse_rules
from rulekit.formats.rules_file import dump_rules, load_rules, parse_json, read_rules_text, rules_from_json
from rulekit.formats.spreadsheet import spreadsheet_csv
from rulekit.formats.text import format_conditions, format_value
from rulekit.host.chain import Chain
from rulekit.host.chain_file import read_toml
from rulekit.host.components import API_VERSION, Component, Reporter, Selector, Source
from rulekit.host.context import Context
from rulekit.host.hooks import hookimpl
from rulekit.host.miner import Length, Miner, SupportMiner
from rulekit.host.registry import Registry
from rulekit.host.run import Interrupted, Run, Stage
from rulekit.matching import match
from rulekit.options import PYTHON_ONLY, Functions, Many, Share
from rulekit.reading import read_table
from rulekit.rules.condition import Condition, Value, canonical, implies
from rulekit.rules.rule import Rule
from rulekit.rules.rulelist import RuleList
from rulekit.rules.ruleset import Array, RuleSet, distinct_rows, pad_ids

if TYPE_CHECKING:
    from rulekit import testing
    from rulekit.classifier import RuleListClassifier
    from rulekit.evaluation import Evaluation, evaluate, score

__all__ = [
    "API_VERSION", "MEASURES", "PYTHON_ONLY", "Array", "Chain", "Column", "Component", "Condition", "Context",
    "Counts", "Coverage", "DataOptions", "Evaluation", "Functions", "InputError", "Interrupted", "Items", "Length",
    "Many", "Miner", "PackedItems", "PluginError", "Registry", "Reporter", "Rule", "RuleList", "RuleListClassifier",
    "RuleSet", "Run", "Selector", "Share", "Source", "Stage", "SupportMiner", "Table", "Value", "adjust_p_values",
    "canonical", "did_you_mean", "distinct_rows", "dump_rules", "encode_table", "evaluate", "explain_invalid",
    "format_conditions", "format_value", "hookimpl", "implies", "least_count", "load_rules", "match", "needs_extra",
    "pack_bits", "pad_ids", "parse_conditions", "parse_json", "parse_rules", "plural", "read_rules_text",
    "read_table", "read_toml", "rules_from_json", "score", "spreadsheet_csv", "testing", "unpack_bits",
    "without_noise",
]  # fmt: skip

# These import scikit-learn, which listing plugins and predicting must not wait for.
_ON_DEMAND = {"RuleListClassifier": "classifier", **dict.fromkeys(["Evaluation", "evaluate", "score"], "evaluation")}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return importlib.import_module("rulekit.testing")
        if name in _ON_DEMAND:
            return getattr(importlib.import_module(f"rulekit.{_ON_DEMAND[name]}"), name)
        raise AttributeError(f"module 'rulekit' has no attribute {name!r}")
