"""Following a funnel from the tip of its neck, where climbs end, to its mouth.

In a funnel one parameter sets the width of others, as a hierarchical model's scatter does. The tip is far higher
than any posterior sample, and holds little of the evidence itself. The neck that leads to it can hold much, and
population searches cut it off. So the neck is cut into slices, and each gets Laplace's approximation.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.model.target import Target
from nestcep.numerics.newton import Mode, climb
from nestcep.numerics.weights import LOG_2PI, log_mean, log_sum, normalise
from nestcep.search.climbs import along_axes
from nestcep.search.peaks import Neck, Peak, reaches

# A coordinate makes a funnel if moving it over the peak's own width changes the others' volume by this much, in ln.
FLARE = 0.8
# The first slice is cut where the neck is this wide, in z, since a tip can be too narrow to measure.
WIDE_ENOUGH = 1e-5
# No slice is cut that is narrower than this, or this many times longer than it is wide.
NARROWEST, MAX_ELONGATION = 1e-12, 1e6
MAX_SLICES = 300
# What tapers by less than this factor from end to end is no funnel, and an ordinary guide covers it.
LEAST_TAPER = 4.0
# The walk along the neck ends where the evidence of a slice has fallen this far, in ln, below the largest.
FADED = 9.0
# The change of that evidence from one slice to the next that the walk aims for, and the limits of its step in z.
MASS_STEP, SHORTEST_STRIDE, LONGEST_STRIDE = 1.5, 1e-3, 0.5
# A step that changes the slice this many times more than was aimed for is taken again, shorter.
TOO_FAR = 1.4
# A slice is bent if ln(L π) falls by this much at one standard deviation along it, where a Gaussian falls by 0.5,
# and it is so many times longer than it is wide.
BENT, THIN = 100.0, 200.0
CHECK_DRAWS = 500


class Slice(NamedTuple):
    """The `mode` of the other coordinates, where the funnel's own one is at this `place`."""

    place: float
    mode: Mode


def follow_neck(target: Target, peak: Peak, rng: np.random.Generator) -> Peak:
    """The peak with a Gaussian for each slice of its funnel, or as it is if it has none."""
    if target.ndim == 1:
        return peak
    z, widths = peak.z.copy(), peak.widths.copy()
    flares = np.array([_flare(target, z, widths, column) for column in range(target.ndim)])
    if not abs(flares[column := int(np.abs(flares).argmax())]) > FLARE:
        return peak
    while np.delete(widths, column).min() < WIDE_ENOUGH and abs(z[column] - peak.z[column]) < 8:
        z[column] += np.sign(flares[column]) * LONGEST_STRIDE / 2
        others = np.arange(target.ndim) != column
        widths[others] = reaches(target, z).mean(axis=0)[others]
    slices = [_cut(target, z, column, np.diag(np.delete(widths, column)))]
    if not _is_measurable(slices[0].mode):
        return peak
    stride = np.sign(flares[column]) * min(widths[column], LONGEST_STRIDE)
    # Outwards first, so that the walk inwards knows how heavy the heaviest slice is.
    slices = _walk(target, column, slices, stride)[::-1] + slices
    slices += _walk(target, column, slices, -stride)
    volumes = [mode.log_mass - mode.log_p for _, mode in slices]
    ends = (np.insert(slices[end].mode.z, column, slices[end].place) for end in np.argsort(volumes)[[0, -1]])
    narrow, wide = (np.delete(reaches(target, end).mean(axis=0), column).min() for end in ends)
    if len(slices) < 3 or wide < LEAST_TAPER * narrow:
        return peak
    neck = _joined(target, peak, column, sorted(slices, key=lambda cut: cut.place))
    # Laplace's approximation can be far too high where the slices are not Gaussian, and would then hide other peaks.
    log_w = Guide(neck.shape).draw(target, CHECK_DRAWS, rng, full=False).log_w
    return replace(neck, log_mass=min(neck.log_mass, log_mean(log_w) + 0.5))


def _flare(target: Target, z: np.ndarray, widths: np.ndarray, column: int) -> float:
    """How much Σ ln(width) of the other coordinates grows as this one moves from two widths below to two above."""
    log_widths = []
    for sign in -1, 1:
        moved = z + 2 * sign * widths[column] * np.eye(len(z))[column]
        top, sides = target.log_p(moved[None])[0], along_axes(target.log_p, moved, np.array([-widths, widths]))
        if not np.isfinite([top, *sides.ravel()]).all():
            return 0.0
        bends = np.delete(2 * top - sides.sum(axis=0), column)
        # A bend that has changed this much is a kink or a step, and no funnel.
        log_widths.append(np.where((bends > 0.01) & (bends < 100), -0.5 * np.log(np.maximum(bends, 0.01)), np.nan))
    return float(np.nansum(log_widths[1] - log_widths[0]))


def _cut(target: Target, z: np.ndarray, column: int, axes: np.ndarray) -> Slice:
    def log_p(part: np.ndarray) -> np.ndarray:
        return target.log_p(np.insert(part, column, z[column], axis=1))

    return Slice(z[column], climb(log_p, np.delete(z, column), iterations=8, axes=axes, tolerance=0.3))


def _is_measurable(mode: Mode) -> bool:
    widths = np.sqrt(np.diag(mode.covariance))
    thinnest = np.linalg.eigvalsh(mode.covariance / np.outer(widths, widths))[0]
    return bool(mode.log_p > -np.inf and widths.min() > NARROWEST and thinnest > MAX_ELONGATION**-2)


def _walk(target: Target, column: int, known: list[Slice], stride: float) -> list[Slice]:
    """Slices on from the last that is `known`, each close enough to the one before for their Gaussians to overlap."""
    last, slices, drift = known[-1], list[Slice](), np.zeros(target.ndim - 1)
    heaviest = max(mode.log_mass for _, mode in known)
    for _ in range(MAX_SLICES):
        if last.mode.log_mass < heaviest - FADED:
            break
        guess = np.insert(last.mode.z + drift * stride, column, last.place + stride)
        new = _cut(target, guess, column, np.linalg.cholesky(last.mode.covariance).T)
        if not _is_measurable(new.mode):
            break
        gain, rise = new.mode.log_mass - last.mode.log_mass, new.mode.log_p - last.mode.log_p
        # Gaussians of n dimensions overlap while their volumes differ by less than about √n in ln.
        change = max(abs(gain - rise) / np.sqrt(target.ndim), abs(gain) / MASS_STEP, 0.5)
        if change < TOO_FAR or abs(stride) < SHORTEST_STRIDE:
            drift, last, heaviest = (new.mode.z - last.mode.z) / stride, new, max(heaviest, new.mode.log_mass)
            slices.append(new)
        stride = float(np.clip(stride / min(change, 5), -LONGEST_STRIDE, LONGEST_STRIDE))
    return slices


def _joined(target: Target, peak: Peak, column: int, slices: list[Slice]) -> Peak:
    """Each slice is spread over the gap to its neighbours, along the line that joins their centres."""
    means = np.array([np.insert(mode.z, column, place) for place, mode in slices])
    log_p, log_masses = np.array([(mode.log_p, mode.log_mass) for _, mode in slices]).T
    log_masses += np.log(np.gradient(means[:, column]))
    others, covariances = np.delete(np.arange(target.ndim), column), np.zeros((len(slices), *2 * [target.ndim]))
    covariances[:, others[:, None], others] = [mode.covariance for _, mode in slices]
    variances, axes = np.linalg.eigh(covariances)
    along = np.sqrt(variances[:, -1:]) * axes[:, :, -1]
    lost = np.maximum(target.log_p(means + along), target.log_p(means - along)) < log_p - BENT
    lost &= variances[:, -1] > THIN**2 * variances[:, 1]
    # A walk inwards that ended before the evidence had faded leaves an unknown part of the neck beyond it.
    tip = int(np.argmin(log_masses - log_p))
    lost_masses = [*log_masses[lost], log_masses[tip] + np.log(len(slices)) if tip in (0, len(slices) - 1) else -np.inf]
    heights = log_p + target.ndim * LOG_2PI / 2
    strides = 0.7 * np.gradient(means, axis=0)
    covariances = (covariances + strides[:, :, None] * strides[:, None, :]) * (1 + 1e-13 * np.eye(target.ndim))
    return replace(
        peak,
        z=means[log_p.argmax()],
        height=float(heights.max()),
        shape=Mixture(normalise(log_masses) + 1e-300, means, covariances),
        log_mass=log_sum(log_masses),
        neck=Neck(column, heights, log_sum(np.array(lost_masses))),
        # The top of a neck that rises all the way is its tip, where many likelihoods are singular.
        topped=bool(log_p.argmax() in (0, len(slices) - 1)),
    )
