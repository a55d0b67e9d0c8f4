"""Compiling hot loops with numba."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.core import event
from numba.extending import register_jitable

FAST = {"reassoc", "contract", "arcp"}
_COSINE, _SINE = (tuple((-1) ** k / math.factorial(2 * k + odd) for k in range(9)) for odd in (0, 1))
inlined: Any = njit(fastmath=FAST, inline="always")
# For a function that compiled code calls, and that makes no arrays. It is spared the counting of references to them.
lean: Any = register_jitable(_nrt=False, fastmath=FAST, error_model="numpy")


class _Notice(event.Listener):
    """Says why the first run pauses."""

    shown = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__module__.startswith("nestcep."):
            self.shown = True
            print("Compiling; this takes up to a minute or two, once per install.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        """Nothing to say."""


event.register("numba:compile", _Notice())


def compiled(function: Callable[..., Any]) -> Any:
    """Cached on disk, unless no folder can be written, as on some clusters."""
    options: dict[str, Any] = {"fastmath": FAST, "error_model": "numpy", "nogil": True}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


@inlined
def _polynomial(a: tuple[float, ...], x: float) -> float:
    """Σ aₖ xᵏ for k to 8, in pairs, which the processor can work on at once (Estrin's scheme)."""
    square = x * x
    upper = (a[4] + a[5] * x) + square * ((a[6] + a[7] * x) + square * a[8])
    return (a[0] + a[1] * x) + square * ((a[2] + a[3] * x) + square * upper)


@inlined
def sin_cos(x: float) -> tuple[float, float]:
    """For |x| ≤ π, to 1e-12, by the series of the half angle. Unlike the library's, it vectorises."""
    half = 0.5 * x
    q = half * half
    s, c = half * _polynomial(_SINE, q), _polynomial(_COSINE, q)
    return 2 * s * c, 1 - 2 * s * s


@inlined
def sin_cos_of_cycles(cycles: float) -> tuple[float, float]:
    return sin_cos(2 * np.pi * (cycles - np.rint(cycles)))
