from . import testing
from .auditing import Audit, Comparison, audit, compare
from .distilling import Distilled, distil
from .errors import InputError, PluginError, did_you_mean, explain_invalid, listed, needs_extra, plural
from .estimators import RuleListClassifier, RuleListRegressor, ScorecardClassifier, ScorecardRegressor
from .evaluation import Evaluation, evaluate, score
from .host.chain import Chain
from .host.chain_file import read_toml
from .host.component import API_VERSION, Component
from .host.context import Context, Purpose
from .host.far_values import FarValues
from .host.finalists import finalists
from .host.hooks import hookimpl
from .host.kinds import Reporter, Selector, Source
from .host.miner import Length, Miner, SupportMiner
from .host.overview.parts import Figure, Line, Overview
from .host.registry import Registry
from .host.run import Interrupted, Run
from .host.sections import Bar, Bars, Document, Grid, Meaning, Paragraph, Section, format_cell
from .host.spreadsheet import spreadsheet_csv
from .host.stage import Stage
from .host.unseen.parts import Estimate, EstimatedFigure
from .model.actions import Planner, SavedActions
from .model.adopting import adopted
from .model.alerts import AlertSet
from .model.exporting import check_periods, export_notes, portable, written_cells
from .model.items import Items, PackedItems
from .model.matching import match
from .model.risk_lists import MeanList, RiskList
from .model.rulesets import FirstMatch, Model, RuleList, RuleSet
from .model.scorecards import Odds, Scorecard
from .model.sql_forms import SqlForms
from .options import PYTHON_ONLY, ClassWeight, Functions, Many, Share
from .planning import Plan, plan
from .reading.frames import as_pandas, is_frame
from .reading.number_text import MISSING_WORDS
from .reading.options import DataOptions
from .reading.saved import ColumnReading, Reading
from .rulefiles.loading import load_rules, parse_json, pinned_rules, read_rules_text, rules_from_json
from .rulefiles.text import parse_rules
from .rulefiles.writing import dump_rules
from .rules.amounts import format_amount
from .rules.array import distinct_rows, pad_ids
from .rules.condition import Condition, canonical, format_conditions, implies
from .rules.parser import parse_conditions
from .rules.rule import Rule
from .rules.words import format_value
from .table.chance import fisher_evidence, log_tries, rule_evidence
from .table.column import Column
from .table.counting import Counter, Summand, Sums
from .table.coverage import Coverage, pack_bits, unpack_bits
from .table.encoding import encode_table
from .table.intervals import mean_and_spread, mean_interval, rate_interval
from .table.loading import read_table
from .table.measures import MEASURES, Counts, adjust_p_values, least_count
from .table.sampling import Sample
from .table.table import Table
from .table.tails import mean_evidence
from .table.weights import without_noise
from .values import Array, Ranked, Value

__all__ = [
    "API_VERSION",
    "MEASURES",
    "MISSING_WORDS",
    "PYTHON_ONLY",
    "AlertSet",
    "Array",
    "Audit",
    "Bar",
    "Bars",
    "Chain",
    "ClassWeight",
    "Column",
    "ColumnReading",
    "Comparison",
    "Component",
    "Condition",
    "Context",
    "Counter",
    "Counts",
    "Coverage",
    "DataOptions",
    "Distilled",
    "Document",
    "Estimate",
    "EstimatedFigure",
    "Evaluation",
    "FarValues",
    "Figure",
    "FirstMatch",
    "Functions",
    "Grid",
    "InputError",
    "Interrupted",
    "Items",
    "Length",
    "Line",
    "Many",
    "MeanList",
    "Meaning",
    "Miner",
    "Model",
    "Odds",
    "Overview",
    "PackedItems",
    "Paragraph",
    "Plan",
    "Planner",
    "PluginError",
    "Purpose",
    "Ranked",
    "Reading",
    "Registry",
    "Reporter",
    "RiskList",
    "Rule",
    "RuleList",
    "RuleListClassifier",
    "RuleListRegressor",
    "RuleSet",
    "Run",
    "Sample",
    "SavedActions",
    "Scorecard",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "Section",
    "Selector",
    "Share",
    "Source",
    "SqlForms",
    "Stage",
    "Summand",
    "Sums",
    "SupportMiner",
    "Table",
    "Value",
    "adjust_p_values",
    "adopted",
    "as_pandas",
    "audit",
    "canonical",
    "check_periods",
    "compare",
    "did_you_mean",
    "distil",
    "distinct_rows",
    "dump_rules",
    "encode_table",
    "evaluate",
    "explain_invalid",
    "export_notes",
    "finalists",
    "fisher_evidence",
    "format_amount",
    "format_cell",
    "format_conditions",
    "format_value",
    "hookimpl",
    "implies",
    "is_frame",
    "least_count",
    "listed",
    "load_rules",
    "log_tries",
    "match",
    "mean_and_spread",
    "mean_evidence",
    "mean_interval",
    "needs_extra",
    "pack_bits",
    "pad_ids",
    "parse_conditions",
    "parse_json",
    "parse_rules",
    "pinned_rules",
    "plan",
    "plural",
    "portable",
    "rate_interval",
    "read_rules_text",
    "read_table",
    "read_toml",
    "rule_evidence",
    "rules_from_json",
    "score",
    "spreadsheet_csv",
    "testing",
    "unpack_bits",
    "without_noise",
    "written_cells",
]
