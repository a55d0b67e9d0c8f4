"""Following a funnel from the tip of its neck, where climbs end, to its mouth.

In a funnel one parameter sets the width of others, as a hierarchical model's scatter does. The tip is far higher
than any posterior sample, and holds little of the evidence itself. The neck that leads to it can hold much, and
population searches cut it off. So the neck is cut into slices, and each gets Laplace's approximation. Where there are
several funnels, each is cut while the others' parameters are held where those have most of their evidence.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nestcep.densities import Mixture
from nestcep.densities.warp import Unbending, Warp
from nestcep.model import Target
from nestcep.numerics.newton import climb, holding
from nestcep.numerics.weights import LOG_2PI, log_sum, normalise
from nestcep.search.climbs import along_axes
from nestcep.search.peaks import Neck, Peak, Tail, reaches, weighed

# A coordinate makes a funnel if moving it over the peak's own width changes the others' volume by this much, in ln.
FLARE = 0.6
# What tapers by less than this factor from end to end is no funnel, and an ordinary guide covers it.
LEAST_TAPER = 4.0
MAX_FUNNELS, MAX_SLICES = 8, 300
# The first slice is cut where the neck is this wide, in z, since a tip can be too narrow to measure.
WIDE_ENOUGH = 1e-5
# No slice is cut that is narrower than this, or this many times longer than it is wide.
NARROWEST, MAX_ELONGATION = 1e-12, 1e6
# The walk along the neck ends where the evidence of a slice has fallen this far, in ln, below the largest.
FADED = 9.0
# The change of that evidence from one slice to the next that the walk aims for, and the limits of its step in z.
MASS_STEP, SHORTEST_STRIDE, LONGEST_STRIDE = 1.5, 1e-8, 0.5
# A step that changes the slice this many times more than was aimed for is taken again, shorter.
TOO_FAR = 1.4
# Coordinates that are narrower than this at the tip are unbent.
THIN = 0.02


class Slice(NamedTuple):
    """The highest point `z` (ndim,) with the funnels' own coordinates held, and ln(L π) there; and over the other
    coordinates, the `covariance` and ln of Laplace's integral."""

    z: np.ndarray
    log_p: float
    covariance: np.ndarray
    log_mass: float

    @property
    def log_volume(self) -> float:
        return self.log_mass - self.log_p


def _mouth(slices: list[Slice]) -> Slice:
    """The widest of the slices that hold much of the evidence."""
    heaviest = max(cut.log_mass for cut in slices)
    return max((cut for cut in slices if cut.log_mass > heaviest - FADED / 3), key=lambda cut: cut.log_volume)


def follow_neck(target: Target, peak: Peak, rng: np.random.Generator) -> Peak:
    """The peak with a Gaussian for each slice of its funnels, or as it is if it has none."""
    level, *nudged = target.log_l(np.vstack([peak.z, peak.z + np.diag(1e-4 * peak.widths)]))
    # Discrete parameters and steps are held as they are.
    smooth = np.flatnonzero(np.array(nudged) != level)
    flares = np.zeros(target.ndim)
    flares[smooth] = [_flare(target, peak, column, smooth[smooth != column]) for column in smooth.tolist()]
    strongest = np.argsort(-np.abs(flares))[: min(MAX_FUNNELS, len(smooth) // 2)]
    columns = [int(column) for column in strongest if abs(flares[column]) > FLARE]
    outwards = np.sign(flares) * np.minimum(peak.widths, LONGEST_STRIDE)
    while columns:
        across = np.setdiff1d(smooth, columns)
        thin = tuple(column for column in _uniform_columns(target) if column in across and peak.widths[column] < THIN)
        funnels = _Funnels(target, Unbending(columns=thin), columns, across, outwards)
        necks = funnels.cut_all(peak.z)
        if len(tapering := [column for column in columns if funnels.tapers(necks.get(column, []))]) == len(columns):
            # Laplace's approximation is rough where the slices are not Gaussian.
            return weighed(target, funnels.joined(peak, necks), rng)
        columns = tapering or (columns[:1] if len(columns) > 1 else [])
    return peak


def _uniform_columns(target: Target) -> list[int]:
    """The columns whose prior is uniform, so that the parameter is linear in its coordinate of the unit cube."""
    steps = np.diff(target.model.prior_transform(np.outer([0.2, 0.4, 0.6, 0.8], np.ones(target.ndim))), axis=0)
    return np.flatnonzero(np.ptp(steps, axis=0) < 1e-9 * np.abs(steps[0])).tolist()


def _flare(target: Target, peak: Peak, column: int, others: np.ndarray) -> float:
    """How much Σ ln(width) of the `others` grows as this coordinate moves from two widths below to two above."""
    z, widths, log_widths = peak.z, peak.widths, []
    step = widths[column] * np.eye(len(z))[column]
    for moved in z - 2 * step, z + 2 * step:
        top, sides = target.log_p(moved[None])[0], along_axes(target.log_p, moved, np.array([-widths, widths]))
        if not np.isfinite([top, *sides.ravel()]).all():
            return 0.0
        bends = (2 * top - sides.sum(axis=0))[others]
        log_widths.append(-0.5 * np.log(np.where(bends > 0, bends, np.nan)))
    return float(np.nansum(log_widths[1] - log_widths[0]))


@dataclass
class _Funnels:
    """Funnels along some `columns`, in the coordinates of a `warp` that leaves those columns as they are.

    Slices run `across` some other columns. `outwards` (ndim,) holds a first step along each funnel, towards its mouth.
    """

    target: Target
    warp: Warp
    columns: list[int]
    across: np.ndarray
    outwards: np.ndarray

    def _log_p(self, y: np.ndarray) -> np.ndarray:
        z = self.warp.backward(y)
        return self.target.log_p(z) - self.warp.forward(z)[1]

    def _widths(self, z: np.ndarray) -> np.ndarray:
        return reaches(self._log_p, z).mean(axis=0)[self.across]

    def _cut(self, z: np.ndarray, axes: np.ndarray) -> Slice | None:
        """The slice through z, by Newton's method. None if it is too thin to measure, or leans on a wall."""
        z, across = z.copy(), self.across
        mode = climb(holding(self._log_p, z, across), z[across], iterations=8, axes=axes, tolerance=0.3)
        widths = np.sqrt(np.diag(mode.covariance))
        thinnest = np.linalg.eigvalsh(mode.covariance / np.outer(widths, widths))[0]
        if mode.settled and widths.min() > NARROWEST and thinnest > MAX_ELONGATION**-2:
            z[across] = mode.z
            return Slice(z, mode.log_p, mode.covariance, mode.log_mass)
        return None

    def cut_all(self, tip: np.ndarray) -> dict[int, list[Slice]]:
        """Each funnel's slices, from its tip to its mouth. A first pass finds where the others are to be held."""
        z, necks = self.warp.forward(tip[None])[0][0], dict[int, list[Slice]]()
        for _ in range(round(8 / LONGEST_STRIDE)):
            if (widths := self._widths(z)).min() > WIDE_ENOUGH:
                break
            z[self.columns] += np.sign(self.outwards[self.columns]) * LONGEST_STRIDE / 2
        if (start := self._cut(z, np.diag(widths))) is None:
            return necks
        for column in self.columns + self.columns[:-1]:
            # Outwards first, so that the walk inwards knows how heavy the heaviest slice is.
            outer = self._walk(start, column, self.outwards[column], start.log_mass)
            heaviest = max([start, *outer], key=lambda cut: cut.log_mass)
            necks[column] = [*self._walk(start, column, -self.outwards[column], heaviest.log_mass)[::-1], start, *outer]
            start = heaviest
        return necks

    def _walk(self, last: Slice, column: int, stride: float, heaviest: float) -> list[Slice]:
        """Slices on from the `last`, each close enough to the one before for their Gaussians to overlap."""
        slices, heading = [], np.eye(self.target.ndim)[column]
        for _ in range(MAX_SLICES):
            if last.log_mass < heaviest - FADED or abs(stride) < SHORTEST_STRIDE:
                break
            if (new := self._cut(last.z + stride * heading, np.linalg.cholesky(last.covariance).T)) is None:
                break
            gain, rise = new.log_mass - last.log_mass, new.log_p - last.log_p
            # Gaussians of n dimensions overlap while their volumes differ by less than about √n in ln.
            overlap = np.sqrt(len(self.across) / len(self.columns) + 1)
            change = max(abs(gain - rise) / overlap, abs(gain) / MASS_STEP, 0.5)
            if change < TOO_FAR:
                heading, last, heaviest = (new.z - last.z) / stride, new, max(heaviest, new.log_mass)
                slices.append(new)
            stride = float(np.clip(stride / min(change, 5), -LONGEST_STRIDE, LONGEST_STRIDE))
        return slices

    def tapers(self, slices: list[Slice]) -> bool:
        """Whether the slices grow higher as they grow narrower, by `LEAST_TAPER` along some axis. On a thin shell their
        width changes too, but not their height."""
        if len(slices) < 3:
            return False
        narrow, wide = min(slices, key=lambda cut: cut.log_volume), _mouth(slices)
        growth = self._widths(wide.z) / self._widths(narrow.z)
        return bool(growth.max() > LEAST_TAPER and narrow.log_p - wide.log_p > np.log(LEAST_TAPER) + 1)

    def joined(self, peak: Peak, necks: dict[int, list[Slice]]) -> Peak:
        """The peak with a Gaussian for each slice, stretched along the neck to fill the gaps to its neighbours."""
        strides = {c: np.gradient(np.array([cut.z for cut in necks[c]]), axis=0) for c in necks}
        log_masses = {c: [cut.log_mass for cut in necks[c]] + np.log(np.abs(strides[c][:, c])) for c in necks}
        held = {c: strides[c][np.argmax([cut.log_mass for cut in necks[c]])] for c in necks}
        # How many times a funnel's evidence is that of a unit length of its heaviest slice.
        lengths = {c: log_sum(log_masses[c]) - max(cut.log_mass for cut in necks[c]) for c in necks}
        fixed = np.delete(np.arange(self.target.ndim), [*self.columns, *self.across])
        variances = peak.shape.covariances[0, fixed, fixed]
        log_fixed = float(np.log(2 * np.pi * variances).sum() / 2)
        parts, tails = [], []
        for column, slices in necks.items():
            covariances = np.zeros((len(slices), self.target.ndim, self.target.ndim))
            covariances[:, self.across[:, None], self.across] = [cut.covariance for cut in slices]
            covariances[:, fixed, fixed] = variances
            covariances += 0.5 * strides[column][:, :, None] * strides[column][:, None, :]
            covariances += sum(np.outer(held[other], held[other]) for other in necks if other != column)
            shares, means = normalise(log_masses[column]), np.array([cut.z for cut in slices])
            parts.append(Mixture(shares + 1e-300, means, covariances * (1 + 1e-13 * np.eye(self.target.ndim))))
            # Only narrow slices can be cut off, and Laplace's approximation can be far out in the wide ones.
            widest = _mouth(slices).log_volume - np.log(LEAST_TAPER)
            shares = np.where([cut.log_volume < widest for cut in slices], shares, 0)
            # A walk inwards that ended before the evidence had faded leaves an unknown part of the neck beyond it.
            inside = np.cumsum(shares) - shares / 2 + shares[0] * len(slices)
            tails.append(Tail(column, means[:, column], inside))
        shape, column = Mixture.join(parts, np.ones(len(parts))), self.columns[-1]
        centres = self.warp.backward(shape.means)
        heights = self.target.log_p(centres) + self.target.ndim * LOG_2PI / 2
        return replace(
            peak,
            z=centres[heights.argmax()],
            height=float(heights.max()),
            true_height=float(heights.max()),
            shape=shape,
            log_mass=log_sum(log_masses[column]) + sum(lengths.values()) - lengths[column] + log_fixed,
            neck=Neck(centres, heights, tuple(tails)),
            warp=self.warp,
            # The top of a neck that rises all the way is its tip, where many likelihoods are singular.
            topped=len(necks) > 1 or bool(heights.argmax() == 0),
        )
