"""Which of a test's cases run by default, and which only with `-m slow`."""

import pytest

_PARAM = type(pytest.param(None))


def first_quick(cases, count):
    """The cases for `parametrize`, of which all but the first so many are marked slow."""
    cases = list(cases)
    return [*cases[:count], *map(_slow, cases[count:])]


def _slow(case):
    """A tuple is taken for the values of several parameters."""
    if isinstance(case, _PARAM):
        return pytest.param(*case.values, marks=[*case.marks, pytest.mark.slow], id=case.id)
    values = case if isinstance(case, tuple) else (case,)
    return pytest.param(*values, marks=pytest.mark.slow)
