"""The shape and the evidence of the peak at which a climb ended."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from nestcep.densities import Guide, Mixture, Warp
from nestcep.model import Target
from nestcep.numerics.newton import climb, holding
from nestcep.numerics.weights import LOG_2PI, log_mean, normalise, power_for_size
from nestcep.search.climbs import Reached, along_axes

# A Gaussian falls by this much at one standard deviation.
DROP = 0.5
# The distances in z at which that fall is looked for, and how often the gap between two of them is then halved.
DISTANCES, HALVINGS = np.geomspace(1e-9, 1, 10), 2
# A peak that is this many times wider on one side than on the other leans on a wall or a step.
LOPSIDED = 4.0
NEWTON_STEPS = 5
# The factor by which Laplace's approximation may overrate the narrow part of a funnel.
LAPLACE_ERROR = 2.5
# A shape is fitted again to its own draws while they show this much more mass, in ln Z, than it was given.
UNDERRATED, MAX_REFITS = 1.5, 3
# It is trimmed if they show this much less.
OVERRATED = 3.0


@dataclass(frozen=True)
class Tail:
    """A funnel along one `column`: the `places` of its slices from tip to mouth, and the share of its evidence that
    Laplace's approximation puts `inside` each, on the side of the tip."""

    column: int
    places: np.ndarray
    inside: np.ndarray

    def cut_off(self, z: np.ndarray, weights: np.ndarray) -> float:
        """The share of the funnel that weighted posterior points lack, where they lack far more than that
        approximation could be wrong by."""
        outwards = np.sign(self.places[-1] - self.places[0])
        order = np.argsort(depths := outwards * z[:, self.column])
        seen = np.append(0, np.cumsum(weights[order]))[np.searchsorted(depths[order], outwards * self.places)]
        return float(np.max(np.where(seen < self.inside / LAPLACE_ERROR, self.inside - seen, 0)))


@dataclass(frozen=True)
class Neck:
    """What funnels add to their peak, whose shape then has a component for each slice: the slices' `centres` in z and
    their `heights`, and each funnel's `Tail`."""

    centres: np.ndarray
    heights: np.ndarray
    tails: tuple[Tail, ...]


@dataclass(frozen=True)
class Peak:
    """A local maximum at `z` (ndim,), where a climb has this `height`. Its `true_height` is ln L − z² / 2 in all
    the coordinates, the flat ones too.

    `widths` (ndim,) are its reaches along the axes, on the narrower side. `shape` follows the posterior about it, after
    the `warp`, and `log_mass` is a rough ln of its evidence. `irregular` counts the coordinates in which it is flat or
    leans on a wall, so that climbs end anywhere across it. It is `followed` once it has been tried for a neck and for
    symmetries, and `topped` once it has been tried for a spike.
    """

    z: np.ndarray
    height: float
    true_height: float
    widths: np.ndarray
    shape: Mixture
    log_mass: float
    irregular: int = 0
    followed: bool = False
    topped: bool = False
    neck: Neck | None = None
    warp: Warp = field(default_factory=Warp)

    def holds(self, z: np.ndarray, heights: np.ndarray, *, plainly: bool = False) -> np.ndarray:
        """Which of the points (n, ndim) are on this peak: those no higher than it and well inside it, and, unless
        they must be on it `plainly`, those further out that are about as low as its slope would make them."""
        ndim, drop, z = self.shape.ndim, self.height - heights, self.warp.forward(z)[0]
        limit = (ndim + 1) / 4 + 3 * self.irregular
        if self.neck is not None:
            return self._in_funnel(z, drop, limit + 2 if plainly else limit + 4 * ndim + 20)
        if not plainly:
            limit = np.minimum(limit + 3 + 4 * drop, limit + 4 * ndim + 20)
        return (self.shape.squared_radii(z).min(axis=0) < limit) & (drop > -1)

    def passes(self, test: Reached) -> bool:
        """Apply a test of points (n, ndim) and their heights (n,) to the top of this peak."""
        return bool(test(self.z[None], np.array([self.true_height]))[0])

    def _in_funnel(self, z: np.ndarray, drop: np.ndarray, limit: float) -> np.ndarray:
        """Which points lie within a squared radius `limit` of a slice of any one funnel. A point further up a neck
        than the last slice counts as on that slice, however high it is."""
        assert self.neck is not None
        held, beyond = np.zeros(len(z), bool), len(self.neck.tails) > 1
        for tail in self.neck.tails:
            moved, centre = z.copy(), self.shape.means[self.shape.weights.argmax()]
            for other in self.neck.tails:
                moved[:, other.column] = centre[other.column]
            moved[:, tail.column] = z[:, tail.column].clip(tail.places.min(), tail.places.max())
            within = self.shape.squared_radii(moved).min(axis=0) < limit
            held |= within & (beyond | (drop > -1) | (moved[:, tail.column] != z[:, tail.column]))
        return held


def reaches(log_p: Callable[[np.ndarray], np.ndarray], z: np.ndarray) -> np.ndarray:
    """How far (2, ndim) each coordinate can be lowered, and raised, before ln(L π) falls by `DROP`."""
    floor, sides = log_p(z[None])[0] - DROP, np.array([[-1.0], [1.0]])
    # The first fall counts, since further out there may be another peak.
    offsets = np.broadcast_to(DISTANCES[:, None, None] * sides, (len(DISTANCES), 2, len(z)))
    inside = along_axes(log_p, z, offsets.reshape(-1, len(z))).reshape(offsets.shape) > floor
    factor = np.sqrt(DISTANCES[1] / DISTANCES[0])
    reach = DISTANCES[0] * factor ** (2 * np.logical_and.accumulate(inside).sum(axis=0) - 1.0)
    for _ in range(HALVINGS):
        factor = np.sqrt(factor)
        reach *= np.where(along_axes(log_p, z, sides * reach) > floor, factor, 1 / factor)
    return reach


def measure_peak(target: Target, z: np.ndarray, height: float, rng: np.random.Generator) -> Peak:
    """A Gaussian from the peak's curvature, or from its width along each axis where it is not smooth."""
    below, above = reaches(target.log_p, z)
    mean, widths = z + (above - below) / 2, (above + below) / 2
    flat = along_axes(target.log_l, z, (mean - z + widths / 2)[None])[0] == target.log_l(z[None])
    smooth = np.flatnonzero(~flat & (np.abs(np.log(above / below)) < np.log(LOPSIDED)))
    if not target.log_p(mean[None])[0] > -np.inf:
        mean = z.copy()
    mean[smooth], covariance = z[smooth], np.diag(widths**2)
    # A step of Newton's method takes about this many calls.
    steps = int(min(NEWTON_STEPS, (target.remaining - 2) / (len(smooth) * (len(smooth) + 1) + 12)))
    if len(smooth) > 1 and steps:
        log_p = holding(target.log_p, mean, smooth)
        mode = climb(log_p, z[smooth], iterations=steps, axes=np.diag(widths[smooth]), tolerance=0.1)
        # No Gaussian is narrower than its slices along the axes, so one that is has been misled by a wall or by noise.
        if np.linalg.slogdet(mode.covariance)[1] / 2 > np.log(widths[smooth]).sum() - len(smooth) / 2:
            mean[smooth], covariance[np.ix_(smooth, smooth)] = mode.z, mode.covariance
    shape = Mixture(np.ones(1), mean[None], covariance[None])
    at_end, at_mean = target.log_p(np.array([z, mean]))
    top, log_volume = max(at_end, at_mean), len(z) * LOG_2PI / 2 - shape.log_heights[0]
    height = max(height, at_mean + (len(z) * LOG_2PI + mean[flat] @ mean[flat]) / 2)
    summit, true_height = mean if at_mean > at_end else z, top + len(z) * LOG_2PI / 2
    peak = Peak(summit, height, true_height, np.minimum(below, above), shape, top + log_volume, len(z) - len(smooth))
    if (drawn := weighed(target, peak, rng)).log_mass > peak.log_mass - OVERRATED:
        return drawn
    return max(drawn, weighed(target, _trimmed(target, peak), rng), key=lambda fit: fit.log_mass)


def _trimmed(target: Target, peak: Peak) -> Peak:
    """The peak with each principal axis of its Gaussian cut to the distance at which ln(L π) really falls.

    A flat top has no curvature, so its Gaussian is far too wide, and draws from that may all miss it.
    """
    variances, axes = np.linalg.eigh(peak.shape.covariances[0])
    below, above = reaches(lambda steps: target.log_p(peak.z + steps @ axes.T), np.zeros(target.ndim))
    widths = np.minimum(np.sqrt(np.abs(variances)), (below + above) / 2)
    covariance = (axes * widths**2) @ axes.T * (1 + 1e-13 * np.eye(target.ndim))
    shape = Mixture(np.ones(1), (peak.z + axes @ (above - below) / 2)[None], covariance[None])
    return replace(peak, shape=shape, log_mass=peak.true_height - shape.log_heights[0])


def weighed(target: Target, peak: Peak, rng: np.random.Generator) -> Peak:
    """The peak with its mass from importance draws, since Laplace's can be far too low at a cusp or on heavy tails."""
    ndim, shape = target.ndim, peak.shape
    for _ in range(MAX_REFITS):
        if target.remaining < (size := (40 + 10 * ndim) * min(shape.size, 10)):
            break
        guide = Guide(shape, peak.warp)
        z = guide.sample(size, rng)
        log_p, radii = target.log_p(z), shape.squared_radii(peak.warp.forward(z)[0]).min(axis=0)
        # Draws that land on a higher peak, or far away, say nothing of this one.
        own = (log_p + ndim * LOG_2PI / 2 < peak.height + 1) & (radii < 100 * ndim)
        log_w = np.where(own, log_p - guide.log_density(z), -np.inf)
        underrated = log_mean(log_w) > peak.log_mass + UNDERRATED
        peak = replace(peak, shape=shape, log_mass=log_mean(log_w))
        if not underrated or np.isfinite(log_w).sum() < 10:
            break
        stretch = normalise(power_for_size(log_w, len(z) / 8) * log_w) @ radii / ndim
        shape = Mixture(shape.weights, shape.means, stretch * shape.covariances)
    return peak
