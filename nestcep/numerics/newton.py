"""Newton's method with finite differences: each iteration is two batches of likelihood calls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nestcep.numerics.weights import LOG_2PI

PROBE = 0.3
Function = Callable[[np.ndarray], np.ndarray]
STEP_LENGTHS = np.array([4, 2, 1.4, 1, 0.7, 0.4, 0.2, 0.1, 0.03, 0.01, 1e-3])


@dataclass(frozen=True)
class Mode:
    """A maximum at z (ndim,) of height `log_p`, with the inverse of its curvature (ndim, ndim).

    It has not `settled` if the iterations ran out, as they do against a wall, and then that curvature means little.
    """

    z: np.ndarray
    log_p: float
    covariance: np.ndarray
    settled: bool

    @property
    def log_mass(self) -> float:
        """Laplace's approximation: ln p + ½ ln |2π C|."""
        return float(self.log_p + 0.5 * (np.linalg.slogdet(self.covariance)[1] + len(self.z) * LOG_2PI))


def holding(function: Function, z: np.ndarray, free: np.ndarray | slice) -> Function:
    """`function` of the `free` columns alone, with the others held as they are in z (ndim,)."""

    def of_free(parts: np.ndarray) -> np.ndarray:
        points = np.tile(z, (len(parts), 1))
        points[:, free] = parts
        return function(points)

    return of_free


def climb(
    function: Function, z: np.ndarray, *, tolerance: float = 0.02, iterations: int = 60, axes: np.ndarray | None = None
) -> Mode:
    """Maximise a log density of points (n, ndim), from `z`, until a step gains less than `tolerance`.

    Differences are taken `PROBE` standard deviations along the axes of the current estimate of the peak, so
    they suit any scale and correlation. The rows of `axes` (ndim, ndim) are a first guess at those axes.
    """
    ndim = len(z)
    first, second = np.triu_indices(ndim, 1)
    unit = np.eye(ndim)
    stencil = PROBE * np.vstack([unit, unit[first] + unit[second]])
    axes, log_p, settled = 1e-3 * unit if axes is None else axes, -np.inf, False
    for _ in range(iterations):
        values = function(z + np.vstack([np.zeros(ndim), stencil, -stencil]) @ axes)
        log_p = values[0]
        if not np.isfinite(values).all():
            axes = axes / 4
            continue
        ahead, behind = (values[1:] - log_p).reshape(2, -1)
        gradient, bends = (ahead - behind)[:ndim] / (2 * PROBE), -(ahead + behind) / PROBE**2
        curvature = np.diag(bends[:ndim])
        curvature[first, second] = curvature[second, first] = (bends[ndim:] - bends[first] - bends[second]) / 2
        eigenvalues, vectors = np.linalg.eigh(curvature)
        # Saddles are climbed like peaks, and no direction is taken to be much wider than the prior.
        eigenvalues = np.maximum(np.abs(eigenvalues), 0.25 * np.square(vectors.T @ axes).sum(axis=1))
        step = (gradient @ vectors / eigenvalues) @ vectors.T @ axes
        axes = (vectors / np.sqrt(eigenvalues)).T @ axes
        trials = z + STEP_LENGTHS[:, None] * step / max(1, np.linalg.norm(step) / 2)
        gains = function(trials) - log_p
        if gains.max() > 0:
            z, log_p = trials[gains.argmax()], log_p + gains.max()
        if settled := bool(gains.max() < tolerance and np.abs(np.log(eigenvalues)).max() < 3):
            break
    return Mode(z, float(log_p), axes.T @ axes * (1 + 1e-13 * unit) + 1e-26 * unit, settled)
