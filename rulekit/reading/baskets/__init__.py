"""Baskets of items, from each of their usual layouts to one sparse store."""
