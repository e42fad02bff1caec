"""Writing what rulekit adds beside the columns of the input."""

from collections.abc import Collection


def input_names(theirs: Collection[str], ours: Collection[str]) -> list[str]:
    """The input's names, each with `input_` in front for as long as it would clash."""
    names = []
    for name in theirs:
        renamed = name
        while name in ours and (renamed in ours or renamed in theirs):
            renamed = f"input_{renamed}"
        names.append(renamed)
    return names
