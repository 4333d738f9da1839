"""Decorators that compile numba kernels and cache them on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from .errors import InputError
from .source_digests import compute_source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels release the GIL and run on Python threads: numba's own threading would load Slicer's TBB.
_NUMBA_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compile_kernel(function: Function) -> Function:
    """Compile `function` with strict floating-point order, even where a summing kernel calls it."""
    return _compile_function(function, fastmath=False)


def compile_summing_kernel(function: Function) -> Function:
    """Compile `function`, allowing its sums to be reordered so that they can be vectorised."""
    return _compile_function(function, fastmath={"reassoc", "contract"})


def _compile_function(function: Function, fastmath: bool | set[str]) -> Function:
    # numba's cache is keyed by __qualname__, and checks only the function's own file. Without the
    # digest, kernels and constants that it inlined from other files would be stale after an update.
    function.__qualname__ += f"_{compute_source_digest(Path(function.__code__.co_filename))[:10]}"
    try:
        return cast(Function, numba.njit(fastmath=fastmath, **_NUMBA_OPTIONS)(function))
    except RuntimeError as error:
        raise InputError(
            "Compiled code cannot be cached, because the installation and the home directory are "
            "both read-only; set NUMBA_CACHE_DIR to a writable directory."
        ) from error
