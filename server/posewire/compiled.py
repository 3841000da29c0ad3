"""The one numba configuration that every hot loop uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Not the full fastmath set: bounds checks rely on comparisons with NaN being false.
_FAST_MATH = {"nsz", "arcp", "contract", "reassoc", "afn"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the interpreter lock."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function))
