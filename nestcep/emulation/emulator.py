"""A stand-in for ln L over one region, fitted to the calls that were made there."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_expit

from nestcep.emulation.calls import Calls, depth_of_bulk
from nestcep.emulation.regression import Classifier, Kernel, Regression, squared_distances
from nestcep.emulation.trend import Trend
from nestcep.model import Model
from nestcep.priors import Normal

# The fit takes up to the first number of calls, sifted from the second. The third number of the latest always count.
MOST_CALLS, SIFTED_CALLS, LATEST_CALLS = 1000, 2500, 200
# The kernel is tuned on so many of them, with so many trials at each fit.
TUNING_CALLS, TUNING_TRIALS = 320, 8
# Distances are measured to so many of the high calls, and the edge of the possible is learnt from so many calls.
ANCHORS, CLASSIFIED_CALLS = 200, 400
# In whitened coordinates, calls are fitted out to the first number times √ndim from the nearest high call, and the
# emulator is trusted out to the second. Beyond that it falls by the third times the square of the excess.
NEAR, TRUSTED, FALL = 3.0, 1.6, 2.0
# Below the bulk, values are compressed over this many times its depth. The emulator may rise by the second multiple.
COMPRESSION, HIGHEST = 2.0, 3.0
# The trend's errors are the first share of the last surprise, kept within these limits, and the second share of a
# call's depth below the bulk.
SURPRISE_SHARE, SURPRISES, DEPTH_SHARE = 0.5, (0.1, 2.0), 0.1
# Points are evaluated in blocks that stay in the cache.
BLOCK = 256


def _most_telling(x: np.ndarray, lowness: np.ndarray) -> np.ndarray:
    """The rows of up to `MOST_CALLS` calls: the latest, and then those that stand most apart and are not too low."""
    if len(x) <= MOST_CALLS:
        return np.arange(len(x))
    squares = squared_distances(x, x)
    np.fill_diagonal(squares, np.inf)
    worth = np.sqrt(squares.min(axis=1)) * np.exp(-lowness)
    worth[-LATEST_CALLS:] = np.inf
    return np.argsort(-worth)[:MOST_CALLS]


class Emulator:
    """A `Trend` and a Gaussian process for what that leaves, fitted to β (ln L − `top`) near the high `calls`.

    Lower calls only have to show that it is low there, so their values are compressed and taken as noisy. Far from
    every high call the emulator falls away, and so it does where the calls suggest that ln L is −inf.

    `spread` (m, ndim) holds points z that show the region's shape. The fit goes on from an `earlier` emulator, whose
    predictions were off by the `surprise`.
    """

    def __init__(
        self,
        calls: Calls,
        beta: float,
        spread: np.ndarray,
        earlier: "Emulator | None",
        surprise: float,
        rng: np.random.Generator,
    ) -> None:
        high, ndim = calls.high(beta), spread.shape[1]
        self.coordinates, self.beta, self.bulk = calls.coordinates, beta, depth_of_bulk(ndim)
        self.best, self.top = calls.z[high[0]], calls.log_l[high[0]]
        self._whiten_by(spread, calls.z[high])
        x, possible = self.whiten(calls.z), calls.log_l > -np.inf
        self.anchors = x[high[:: len(high) // ANCHORS + 1]]
        distances = squared_distances(x, self.anchors).min(axis=1)
        near = np.argsort(distances)[: max(np.sum(distances < NEAR**2 * ndim), 2 * len(high))]
        near, impossible = np.union1d(near[possible[near]], high)[-SIFTED_CALLS:], near[~possible[near]]
        below = np.maximum(calls.depths(beta)[near] - self.bulk, 0)
        kept = _most_telling(x[near], below / self.bulk)
        near, below = near[kept], below[kept]
        rows = np.append(impossible[: CLASSIFIED_CALLS // 2], rng.permutation(near))[:CLASSIFIED_CALLS]
        self.log_odds = Classifier(x[rows], possible[rows]) if len(impossible) else None

        x, y = x[near], beta * (calls.log_l[near] - self.top)
        trend, kernel = (Trend.round(ndim), Kernel.round(ndim)) if earlier is None else self._taken_over(earlier)
        self.trend: Trend = trend.fitted(
            x, y, np.hypot(SURPRISE_SHARE * np.clip(surprise, *SURPRISES), DEPTH_SHARE * below)
        )
        left, doubts = self._compressed(y) - self._compressed(self.trend(x)), self._shrunk(below)
        some = rng.permutation(len(near))[:TUNING_CALLS]
        self.regression: Regression = Regression(
            kernel.tuned(x[some], left[some], doubts[some], TUNING_TRIALS), x, left, doubts
        )

    def _whiten_by(self, *groups: np.ndarray) -> None:
        shapes = [self.coordinates(z, self.best) for z in groups]
        self.centre = np.mean([shape.mean(axis=0) for shape in shapes], axis=0)
        covariance = np.mean([(shape - self.centre).T @ (shape - self.centre) / len(shape) for shape in shapes], axis=0)
        self.root = np.linalg.cholesky(covariance + np.diag(1e-9 * np.diag(covariance) + 1e-26)).T
        self.whitener = np.linalg.inv(self.root)

    def whiten(self, z: np.ndarray) -> np.ndarray:
        return (self.coordinates(z, self.best) - self.centre) @ self.whitener

    def _taken_over(self, earlier: "Emulator") -> tuple[Trend, Kernel]:
        origin, axes = earlier.whiten(self.best[None])[0] + self.centre @ earlier.whitener, self.root @ earlier.whitener
        trend = earlier.trend.moved(origin, axes, self.beta / earlier.beta, self.beta * (earlier.top - self.top))
        return trend, earlier.regression.kernel

    def _shrunk(self, below: np.ndarray) -> np.ndarray:
        return COMPRESSION * self.bulk * np.log1p(below / (COMPRESSION * self.bulk))

    def _compressed(self, y: np.ndarray) -> np.ndarray:
        return np.maximum(y, -self.bulk) - self._shrunk(np.maximum(-self.bulk - y, 0))

    def extrapolated(self, z: np.ndarray) -> np.ndarray:
        """ln L (n,) by the trend's quadratic part alone, which is a guess at how the region's basin goes on."""
        return self.top + self.trend.straightened()(self.whiten(z)) / self.beta

    def overreach(self, x: np.ndarray) -> np.ndarray:
        """How far (n,) whitened points lie beyond where the emulator is trusted."""
        return np.maximum(np.sqrt(squared_distances(x, self.anchors).min(axis=1)) - TRUSTED * np.sqrt(x.shape[1]), 0)

    def _block(self, x: np.ndarray) -> np.ndarray:
        y = np.minimum(self._compressed(self.trend(x)) + self.regression(x), HIGHEST * self.bulk)
        y -= FALL * self.overreach(x) ** 2
        return y if self.log_odds is None else y + log_expit(self.log_odds(x))

    def tempered(self, z: np.ndarray) -> np.ndarray:
        """β (ln L − `top`) at points (n, ndim)."""
        return np.concatenate([self._block(x) for x in np.array_split(self.whiten(z), len(z) // (BLOCK + 1) + 1)])

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """ln L at points (n, ndim)."""
        return self.top + self.tempered(z) / self.beta


def emulated_model(log_l: Callable[[np.ndarray], np.ndarray], model: Model, **options: Any) -> Model:
    """A model with another's z as its parameters, on which the searches, guides and engines can run for free."""
    priors, periodic = dict.fromkeys(model.names, Normal(0, 1)), [model.names[index] for index in model.periodic]
    return Model(model.name, priors, log_l, vectorized=True, periodic=periodic, **options)
