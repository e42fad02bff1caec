"""Saved actions on new rows: who gets which, within a budget, and who is set aside to measure the effect."""

from rulekit.planning.plans import Plan, plan

__all__ = ["Plan", "plan"]
