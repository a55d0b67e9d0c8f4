"""Compiling hot loops with numba."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.core import event

FAST = {"reassoc", "contract", "arcp"}
inlined: Any = njit(fastmath=FAST, inline="always")


class _Notice(event.Listener):
    """Says why the first run pauses."""

    shown = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__module__.startswith("nestcep."):
            self.shown = True
            print("Compiling; this takes some seconds, once per install.", file=sys.stderr)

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
def sin_cos(x: float) -> tuple[float, float]:
    """For |x| ≤ π, to 1e-13, by the series of the half angle. Unlike the library's, it vectorises."""
    half = 0.5 * x
    q = half * half
    s = 1 - q * (1 / 156) * (1 - q * (1 / 210) * (1 - q * (1 / 272) * (1 - q * (1 / 342))))
    s = 1 - q * (1 / 42) * (1 - q * (1 / 72) * (1 - q * (1 / 110) * s))
    s = half * (1 - q * (1 / 6) * (1 - q * (1 / 20) * s))
    c = 1 - q * (1 / 132) * (1 - q * (1 / 182) * (1 - q * (1 / 240) * (1 - q * (1 / 306))))
    c = 1 - q * (1 / 30) * (1 - q * (1 / 56) * (1 - q * (1 / 90) * c))
    c = 1 - q * 0.5 * (1 - q * (1 / 12) * c)
    return 2 * s * c, 1 - 2 * s * s


@inlined
def sin_cos_of_cycles(cycles: float) -> tuple[float, float]:
    return sin_cos(2 * np.pi * (cycles - np.rint(cycles)))
