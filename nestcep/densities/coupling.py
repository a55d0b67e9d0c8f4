"""Straightening curved ridges and funnels, one pair of coordinates at a time.

Each step is an affine coupling (Dinh, Sohl-Dickstein & Bengio 2017) with polynomials in place of networks, so
least squares fits it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

# The gain in mean log density, in nats, that a coupling must bring.
WORTHWHILE = 0.04


@dataclass(frozen=True)
class Coupling:
    """y[column] → (y[column] − shift(x)) / exp(log_scale(x)), x being y[source] mapped to ±1 over the fitted range."""

    source: int
    column: int
    centre: float
    half_range: float
    shift: np.ndarray
    log_scale: np.ndarray

    def _curves(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = np.clip((y[:, self.source] - self.centre) / self.half_range, -1.6, 1.6)
        return polyval(x, self.shift), np.clip(polyval(x, self.log_scale), -60, 60)

    def forward(self, y: np.ndarray) -> np.ndarray:
        """Change `y` (n, ndim) in place, and return ln of the Jacobian."""
        shift, log_scale = self._curves(y)
        y[:, self.column] = (y[:, self.column] - shift) * np.exp(-log_scale)
        return -log_scale

    def backward(self, y: np.ndarray) -> None:
        shift, log_scale = self._curves(y)
        y[:, self.column] = y[:, self.column] * np.exp(log_scale) + shift


def _regress(basis: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = basis.T * weights
    return np.linalg.lstsq(weighted @ basis, weighted @ values, rcond=1e-13)[0]


def _fit(y: np.ndarray, weights: np.ndarray, source: int, column: int, terms: int) -> tuple[float, Coupling]:
    """A coupling whose shift has this many `terms`, and its gain over a straight line of constant width."""
    centre, half_range = (y[:, source].max() + y[:, source].min()) / 2, np.ptp(y[:, source]) / 2
    basis, values = np.vander((y[:, source] - centre) / half_range, 4, increasing=True), y[:, column]
    straight = values - basis[:, :2] @ _regress(basis[:, :2], values, weights)
    widths = np.ones(len(y))
    for _ in range(4):
        shift = _regress(basis[:, :terms], values, weights / widths**2)
        residuals = values - basis[:, :terms] @ shift
        log_scale = _regress(basis[:, :3], np.log(np.abs(residuals) + 1e-30), weights)
        widths = np.exp(basis[:, :3] @ log_scale)
    log_scale[0] += 0.5 * np.log(weights @ (residuals / widths) ** 2)
    gain = 0.5 * np.log(weights @ straight**2) - weights @ basis[:, :3] @ log_scale
    # Down a funnel's neck, the noise of a needless cubic soon exceeds the width.
    return float(gain) - WORTHWHILE / 2 * (terms > 1), Coupling(source, column, centre, half_range, shift, log_scale)


def _suspects(y: np.ndarray, weights: np.ndarray) -> list[tuple[int, int]]:
    """For each column, the source that best predicts its curvature and the one that best predicts its width."""

    def standardise(x: np.ndarray) -> np.ndarray:
        x = x - weights @ x
        return x / np.sqrt(weights @ (x * x) + 1e-300)

    x = standardise(y)
    squares = standardise(x * x - x * (weights @ (x * x * x)))
    pairs = set()
    for predictor, response in (squares, x), (x, standardise(np.log(np.abs(x) + 1e-3))):
        correlations = np.abs((predictor.T * weights) @ response) * (1 - np.eye(y.shape[1]))
        pairs |= {(int(row.argmax()), column) for column, row in enumerate(correlations.T) if row.max() > 0.15}
    return sorted(pairs)


def fit_couplings(y: np.ndarray, counts: np.ndarray) -> tuple[tuple[Coupling, ...], np.ndarray]:
    """Couplings for points (n, ndim) whose weights sum to their effective number, and the points after them."""
    y, weights, couplings = y.copy(), counts / counts.sum(), []
    for _ in range(2):
        fits = sorted(
            (_fit(y, weights, *pair, terms) for pair in _suspects(y, weights) for terms in (1, 4)),
            key=lambda fit: -fit[0],
        )
        changed, sources = set[int](), set[int]()
        for gain, coupling in fits:
            free = coupling.source not in changed and coupling.column not in changed | sources
            if free and gain > WORTHWHILE + 15 / counts.sum():
                coupling.forward(y)
                couplings.append(coupling)
                changed.add(coupling.column)
                sources.add(coupling.source)
        if not changed:
            break
    return tuple(couplings), y
