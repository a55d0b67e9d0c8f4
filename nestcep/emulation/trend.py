"""The emulator's trend: the ln L of a least-squares fit whose model is gently curved.

Most likelihoods are of that kind, so the trend follows a curved ridge beyond the last call. A Gaussian process alone
cuts the ridge off there.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

# There are two bends, and this many more for each parameter.
BENDS_PER_PARAMETER = 0.3
# The prior widths of the slopes of the level, the log scale, the residuals and the bends. An intercept's is the first
# factor times that, and the level's own is the second.
SLOPE_WIDTHS, INTERCEPT_FACTOR, LEVEL_FACTOR = (1.0, 0.15, 0.5, 0.3), 3.0, 30.0
# The prior width of a bend's effect on a residual, and the size of the bends' slopes before any fit.
MIXING_WIDTH, FIRST_BEND = 1.0, 0.5
# The misses have Student's distribution with so many degrees of freedom, so that a stray call cannot drag the fit.
FREEDOM = 4
# A fit goes on from the last one, so a few steps will do. Each has so many tries at its damping.
STEPS, TRIES = 5, 6
LARGEST_LOG_SCALE = 3.0


class _Parts(NamedTuple):
    level: np.ndarray
    scale: np.ndarray
    residuals: np.ndarray
    bends: np.ndarray


@dataclass(frozen=True)
class Trend:
    """f(x) = level − exp(log scale) |r|² / 2, with the residuals r = r₀ + (bends² / 2) `mixing`.

    The level, the log scale, r₀ (ndim,) and the bends (k,) are linear in the whitened point x. They are the columns
    of `maps` (1 + ndim, 2 + ndim + k), whose first row holds the intercepts. The scale stands for a free noise level.
    """

    maps: np.ndarray
    mixing: np.ndarray

    @classmethod
    def round(cls, ndim: int) -> "Trend":
        """f(x) = −|x|² / 2. The bends point in fixed, scattered directions, so that a fit can tell them apart."""
        bends = np.random.default_rng(0).standard_normal((ndim + 1, 2 + int(BENDS_PER_PARAMETER * ndim)))
        maps = np.hstack([np.zeros((ndim + 1, 2)), np.eye(ndim + 1)[:, 1:], FIRST_BEND * bends / np.sqrt(ndim)])
        return cls(maps, np.zeros((bends.shape[1], ndim)))

    def _parts(self, x: np.ndarray) -> _Parts:
        level, log_scale, straight, bends = np.hsplit(self.maps[0] + x @ self.maps[1:], [1, 2, 2 + x.shape[1]])
        scale = np.exp(log_scale[:, 0].clip(-LARGEST_LOG_SCALE, LARGEST_LOG_SCALE))
        return _Parts(level[:, 0], scale, straight + bends**2 / 2 @ self.mixing, bends)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """f (n,) at points (n, ndim)."""
        level, scale, residuals, _ = self._parts(x)
        return level - scale * np.square(residuals).sum(axis=1) / 2

    def straightened(self) -> "Trend":
        """Without its bends and its change of scale, neither of which holds far from the calls."""
        maps = self.maps.copy()
        maps[1:, 1] = 0
        return Trend(maps, 0 * self.mixing)

    def slopes(self, x: np.ndarray) -> np.ndarray:
        """The derivatives (n, ·) of f with respect to the entries of `maps`, and then of `mixing`."""
        _, scale, residuals, bends = self._parts(x)
        pulls, ones = -scale[:, None] * residuals, np.ones(len(x))
        by_column = np.column_stack([ones, (pulls * residuals).sum(axis=1) / 2, pulls, pulls @ self.mixing.T * bends])
        pairs = (np.column_stack([ones, x]), by_column), (bends**2 / 2, pulls)
        return np.hstack([(rows[:, :, None] * columns[:, None]).reshape(len(x), -1) for rows, columns in pairs])

    def moved(self, origin: np.ndarray, axes: np.ndarray, factor: float, shift: float) -> "Trend":
        """`factor` f + `shift`, as a function of new coordinates x′, where x = `origin` + x′ `axes`."""
        maps, straight = (
            np.vstack([self.maps[0] + origin @ self.maps[1:], axes @ self.maps[1:]]),
            slice(2, 2 + len(axes)),
        )
        maps[:, 0] *= factor
        maps[0, 0] += shift
        size = np.sqrt(factor * np.exp(maps[0, 1].clip(-LARGEST_LOG_SCALE, LARGEST_LOG_SCALE)))
        # Turning the residuals leaves f as it is, so they are turned to where the prior expects them.
        left, _, right = np.linalg.svd(maps[1:, straight].T)
        turn = size * left @ right
        maps[0, 1], maps[:, straight] = 0, maps[:, straight] @ turn
        return Trend(maps, self.mixing @ turn)

    def _widths(self) -> np.ndarray:
        bends, ndim = self.mixing.shape
        widths = np.outer([INTERCEPT_FACTOR, *[1] * ndim], np.repeat(SLOPE_WIDTHS, [1, 1, ndim, bends]))
        widths[0, 0] = LEVEL_FACTOR * SLOPE_WIDTHS[0]
        return np.append(widths, np.full(self.mixing.size, MIXING_WIDTH))

    def fitted(self, x: np.ndarray, y: np.ndarray, errors: np.ndarray) -> "Trend":
        """The trend after a few steps of Marquardt's (1963) method towards values y (n,) with these errors (n,)."""
        plain, widths = self.round(x.shape[1]), self._widths()
        centre = np.append(plain.maps, plain.mixing)

        def at(offsets: np.ndarray) -> Trend:
            maps, mixing = np.split(centre + widths * offsets, [self.maps.size])
            return Trend(maps.reshape(self.maps.shape), mixing.reshape(self.mixing.shape))

        def cost(offsets: np.ndarray) -> float:
            misses = (y - at(offsets)(x)) / errors
            return float((FREEDOM + 1) * np.log1p(misses**2 / FREEDOM).sum() + offsets @ offsets)

        # The last fit may be far off at the new calls, and the round trend is then the better start.
        offsets, damping = min((np.append(self.maps, self.mixing) - centre) / widths, 0 * centre, key=cost), 1.0
        for _ in range(STEPS):
            misses, least = (y - at(offsets)(x)) / errors, cost(offsets)
            weights = np.sqrt((FREEDOM + 1) / (FREEDOM + misses**2))
            slopes = at(offsets).slopes(x) * widths * (weights / errors)[:, None]
            curvature, pull = slopes.T @ slopes, slopes.T @ (misses * weights) - offsets
            for _ in range(TRIES):
                damped = curvature + np.diag(1 + damping + 1e-10 * np.diag(curvature))
                trial = offsets + cho_solve(cho_factor(damped, check_finite=False), pull, check_finite=False)
                if cost(trial) < least:
                    offsets, damping = trial, damping / 3
                    break
                damping = 5 * damping + 1
        return at(offsets)
