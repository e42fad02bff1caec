"""A logarithm and a sum that let a kernel's loop take several classes at once.

With `math.log` or `+`, it must take them one by one, which on a hundred classes is eight times as slow.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from rulekit.compiled import inlined_kernel

_MANTISSA_BITS = 52
_ROOT_OF_A_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))  # as bits
_LOG_OF_TWO = math.log(2)
_LAST_POWER = 19  # of the series. The next term is below a float's precision


@inlined_kernel
def logarithm(number: float) -> float:
    """Of a positive number. It is split into a power of two and a factor near 1, whose log is twice an artanh."""
    bits = np.float64(number).view(np.int64)
    twos = (bits - _ROOT_OF_A_HALF) >> _MANTISSA_BITS
    factor = np.int64(bits - (twos << _MANTISSA_BITS)).view(np.float64)
    tanh = (factor - 1) / (factor + 1)
    series = 0.0
    for power in range(_LAST_POWER, 0, -2):
        series = series * (tanh * tanh) + 2 / power
    return float(np.int32(twos) * _LOG_OF_TWO + tanh * series)


def _plus(typing_context: Any, total: Any, term: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc"])

    return numba.float64(numba.float64, numba.float64), generate


plus: Callable[[float, float], float] = intrinsic(_plus)
"""In a kernel, a running total and one more term. A loop may add its terms in any order."""
