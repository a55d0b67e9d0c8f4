"""Periodic wavelets, ranked for a curve that is smooth but for one steep stretch at phase zero.

Each is the cascade of a symlet (Daubechies 1992) on `NODES` points of the cycle, joined by straight lines. So its
integral is an exact parabola on each piece.
"""

from functools import cache

import numpy as np
import pywt

FAMILY, NODES, LEVELS = "sym5", 1024, 7
# Levels by which a wavelet is put back for each doubling of its distance from the steep stretch, in its own widths.
FOCUS = 1.5


@cache
def table(count: int) -> np.ndarray:
    """The first `count` wavelets, each with the mean square of a cosine, (NODES, 3, count).

    On the piece after node i, at the fraction t of its length, ∫ψ dθ = T₀ + h (T₁ t + T₂ t² / 2) and ψ = T₁ + T₂ t,
    with h = 2π / NODES. Both have zero mean.
    """
    size, phases = 2**LEVELS, np.arange(NODES) / NODES
    details = np.split(np.eye(size, NODES), 2 ** np.arange(int(np.log2(NODES))), axis=1)
    values = pywt.waverec(details, FAMILY, mode="periodization")[1:] * np.sqrt(NODES / 2)
    levels = np.log2(np.arange(1, size)).astype(int)
    distances = np.abs(np.angle(values**2 @ np.exp(2j * np.pi * phases))) / (2 * np.pi) * (levels > 1)
    values = values[np.argsort(levels + FOCUS * np.log2(1 + distances * 2.0**levels), kind="stable")[:count]]
    rises, step = np.roll(values, -1, axis=1) - values, 2 * np.pi / NODES
    areas = step * (values + rises / 2)
    integrals = np.cumsum(areas, axis=1) - areas
    integrals -= (integrals + step * (values / 2 + rises / 6)).mean(axis=1, keepdims=True)
    return np.ascontiguousarray(np.array([integrals, values, rises]).transpose(2, 0, 1))
