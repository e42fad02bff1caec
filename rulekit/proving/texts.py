"""Finding a text that fits some patterns and fails others, or showing that none does.

Z3 has a theory of strings, but it gives up on questions as plain as these. A pattern is a small automaton, so the
search goes through their states together, one letter at a time and the shortest text first.
"""

import collections
import itertools
from collections.abc import Collection, Iterable

from rulekit.proving.boxes import Undecided
from rulekit.rules.formulas import Like

_MOST_STATES = 50_000  # about a second's work. Each pattern such as %a% that must fit doubles them


def text_for(
    fits: Iterable[tuple[Like, bool]], taken: Collection[str], low: str | None, high: str | None
) -> str | None:
    """One that a cell could hold, that is none of `taken`, and that lies strictly between any bounds."""
    patterns = _Patterns(fits)
    known = [*taken, *(each for each in (low, high) if each is not None)]
    beginnings = {text[:length] for text in known for length in range(len(text) + 1)} | {""}
    letters = {*patterns.letters, *(low or ""), *(high or "")}
    if low is not None or high is not None:  # then every gap between two letters needs one too
        letters |= {chr(code) for each in letters for code in (ord(each) - 1, ord(each) + 1) if 0 < code < 0x110000}
    spare = next(each for each in map(chr, itertools.count(ord("x"))) if each.isalpha() and each not in letters)
    steps = {
        letter: patterns.matching(letter)
        for letter in (spare, *sorted(letters, key=lambda each: (not each.isalpha(), each)))
    }

    waiting, seen = collections.deque([("", patterns.start)]), set[object]()
    while waiting:
        text, state = waiting.popleft()
        for letter, matching in steps.items():
            longer, after = text + letter, patterns.after(state, matching)
            is_between = (low is None or longer > low) and (high is None or longer < high)
            is_settled = longer not in beginnings
            key = (after, letter.isspace()) if is_settled else longer
            if key in seen or longer[0].isspace() or patterns.is_lost(after) or (is_settled and not is_between):
                continue
            if patterns.is_right(after) and is_between and not letter.isspace() and longer not in taken:
                return longer
            seen.add(key)
            waiting.append((longer, after))
        if len(seen) > _MOST_STATES:
            raise Undecided
    return None


class _Patterns:
    """A state is a bitset, with a bit for each place in each pattern that the text so far may have reached."""

    def __init__(self, fits: Iterable[tuple[Like, bool]]) -> None:
        self._pieces: list[tuple[str, bool]] = []  # each with whether it ignores case. "" ends a pattern
        self._wanted: list[int] = []  # the places of each pattern that must fit
        self._ends = self._right_ends = self._beyond_return = first = 0
        for like, must_fit in fits:
            start = len(self._pieces)
            self._pieces += [(piece, like.ignores_case) for piece in (*like.pieces, "")]
            end = 1 << len(self._pieces) - 1
            first, self._ends = first | 1 << start, self._ends | end
            if must_fit:
                self._right_ends |= end
                self._wanted.append(2 * end - (1 << start))
            elif like.pieces[-1:] == ["%"]:
                self._beyond_return |= end
        self._any_text = sum(1 << place for place, (piece, _) in enumerate(self._pieces) if piece == "%")
        self.start = self._past_empty_texts(first)
        named = (piece[1] for piece, _ in self._pieces if len(piece) == 2)
        self.letters = {each for letter in named for each in (letter, letter.upper(), letter.lower()) if len(each) == 1}

    def matching(self, letter: str) -> int:
        """The places whose piece takes this one letter."""
        takes = (piece in ("_", f"\\{letter.lower() if folds else letter}") for piece, folds in self._pieces)
        return sum(does << place for place, does in enumerate(takes))

    def after(self, state: int, matching: int) -> int:
        return self._past_empty_texts((state & matching) << 1 | state & self._any_text)

    def is_right(self, state: int) -> bool:
        return state & self._ends == self._right_ends

    def is_lost(self, state: int) -> bool:
        """Whether no further letters could make it right."""
        return bool(state & self._beyond_return) or not all(state & places for places in self._wanted)

    def _past_empty_texts(self, state: int) -> int:
        while (wider := state | (state & self._any_text) << 1) != state:
            state = wider
        return state
