"""Writing what rulekit adds beside the columns of the input."""

from collections.abc import Collection


def input_names(theirs: Collection[str], ours: Collection[str], ignore_case: bool = False) -> list[str]:
    """The input's names, each with `input_` in front for as long as it would clash."""
    key = str.casefold if ignore_case else str
    our_keys, their_keys, names = set(map(key, ours)), set(map(key, theirs)), []
    for name in theirs:
        renamed = name
        while key(name) in our_keys and (key(renamed) in our_keys or key(renamed) in their_keys):
            renamed = f"input_{renamed}"
        names.append(renamed)
    return names
