"""General association rules, for a table with no target: frequent itemsets first, and then their confident splits."""

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import Counts, Items, SupportMiner, least_count
from rulekit_plugins.sources.eclat.associations import itemsets, splitting
from rulekit_plugins.sources.eclat.associations.kernels import Trie

_ITEMSETS_A_RULE = 4  # most itemsets give no confident rule, and each takes a fraction of a rule's memory


def mine(options: SupportMiner, items: Items, least: float, context: rulekit.Context) -> rulekit.RuleSet | None:
    """In canonical order. None means that there are too many."""
    try:
        return rules_of(options, items, *frequent_itemsets(options, items, least, context), items.table)
    except itemsets.TooMany:
        return None


def frequent_itemsets(
    options: SupportMiner, items: Items, least: float, context: rulekit.Context
) -> tuple[Trie, Array]:
    """With the position in `items` of each that the trie names."""
    search = itemsets.Search(least, _ITEMSETS_A_RULE * options.max_candidates, context)
    return search.run(items, options.longest_itemset(items.table))


def rules_of(options: SupportMiner, items: Items, trie: Trie, names: Array, table: rulekit.Table) -> rulekit.RuleSet:
    """`table` is the one that the trie's counts are of."""
    longest = options.longest_itemset(table)
    sizes = splitting.Sizes(int(options.max_length or longest), options.max_then_length or longest)
    splits = splitting.split(trie, least_count(options.min_confidence, 1.0), sizes, options.max_candidates)
    ifs = splitting.items_of(trie, splits.ifs, names, splits.sizes.of_if)
    rules = items.association_rules(ifs, splitting.items_of(trie, splits.thens, names, splits.sizes.of_then))
    rules = rules.with_columns(found=np.arange(len(rules))).in_canonical_order()
    order, rules.measures = rules.measures["found"], {}
    if table.weights is None or table.as_counts(table.weights).dtype.kind == "i":  # other sums depend on their order
        counts = (
            table.as_counts(trie.counts.take(nodes.take(order))) for nodes in (splits.ifs, splits.wholes, splits.thens)
        )
        covered, correct, then = counts
        table.coverage(rules).take_counts(Counts(covered, correct, then, int(table.total)))
    return rules
