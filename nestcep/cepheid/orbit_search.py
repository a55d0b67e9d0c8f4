"""Searching for a companion's orbit once for a star, in its velocities alone, to guide every pair of orders."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.binary import ORBIT, orbit_velocity, with_angles
from nestcep.cepheid.binary_guide import ORBIT_SIZE, BinaryGuide
from nestcep.cepheid.rows import Rows
from nestcep.cepheid.smooth import Smooth
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.model.model import Model
from nestcep.model.target import Target
from nestcep.numerics.newton import climb, find_modes, laplace_mixture
from nestcep.numerics.weights import log_standard_normal, resample
from nestcep.orbits.periodogram import Periodogram, Precision, Proposal
from nestcep.orbits.shapes import Shapes
from nestcep.priors import Prior
from nestcep.search.populations import explore_nested, explore_tempered

WALKERS, PEAKS = 1000, 3
# The periodogram goes up to this many orbits in the time that the rows span.
MOST_ORBITS = 2500


@dataclass(frozen=True)
class OrbitSearch:
    """Mixtures over z of the velocities' error scale and the orbit, one from each kind of exploration; and the
    orbit's posterior mean at the rows, in km/s."""

    mixtures: tuple[Mixture, ...]
    curve: np.ndarray


def search_orbit(rows: Rows, pulsation: Smooth, priors: Mapping[str, Prior]) -> OrbitSearch:
    """The likelihood is that of the velocities with the terms of the `pulsation` fit integrated out."""
    series, rng = rows.series, np.random.default_rng(0)
    white = pulsation.design / series.error[:, None]
    free = len(white) - np.trace(white.T @ white @ pulsation.fit.covariance)

    def log_likelihood(points: np.ndarray) -> np.ndarray:
        orbit = orbit_velocity(series.time, dict(zip(model.names, points.T, strict=True)))
        left = (series.value - np.median(series.value) - orbit) / series.error
        misfit = np.square(left).sum(axis=1) - ((left @ white @ pulsation.fit.covariance) * (left @ white)).sum(axis=1)
        return -misfit / (2 * points[:, 0] ** 2) - free * np.log(points[:, 0])

    model = Model(
        "orbit",
        {"sigma_velocity": priors["sigma_velocity"]} | with_angles(priors),
        log_likelihood,
        vectorized=True,
    )
    clouds = [explore(Target(model), WALKERS, rng) for explore in (explore_nested, explore_tempered)]
    best = max(clouds, key=lambda cloud: cloud.log_z)
    points = model.prior.from_normal(best.z[resample(best.weights, 200, rng)])
    curve = orbit_velocity(series.time, dict(zip(model.names, points.T, strict=True))).mean(axis=0)
    return OrbitSearch(tuple(c.mixture or Guide.fit(c.z, c.weights, rng).mixture for c in clouds), curve)


def orbit_periodogram(rows: Rows, pulsation: Smooth, priors: Mapping[str, Prior]) -> Proposal:
    """A density of the orbit's z. Each order needs its own, since what a poor curve leaves makes peaks too."""
    time, values = (x - np.median(x) for x in (rows.series.time, rows.series.value))
    period, amplitude, eccentricity = (priors[name] for name in ORBIT)
    low_rank = rows.weights[:, None] * pulsation.design @ np.linalg.cholesky(pulsation.fit.covariance)
    window = 0, max(MOST_ORBITS / np.ptp(time), 2 / period.transform([0.5])[0])
    grid = Periodogram(
        time, np.ptp(values), period, amplitude, Precision(rows.weights, low_rank), Shapes(eccentricity), window
    )
    return Proposal(grid, values[None], 0.9)


def explore_binary(
    search: OrbitSearch,
    periodogram: Callable[[], Proposal],
    starts: Mapping[str, np.ndarray],
    target: Target,
    rng: np.random.Generator,
    effort: int,
    check: bool,
) -> tuple[str, BinaryGuide]:
    """One search's mixture for the orbit, times a Gaussian about the best of the other parameters.

    `starts` holds z of the model without the orbit, whose five columns come last here.
    """
    orbit, size = search.mixtures[check], target.ndim
    own = np.array([target.model.index("sigma_velocity"), *range(size - ORBIT_SIZE, size)])
    rest = np.setdiff1d(np.arange(size), own)
    means, covariances = np.zeros((orbit.size, size)), np.zeros((orbit.size, size, size))
    means[:, own], covariances[:, own[:, None], own] = orbit.means, orbit.covariances

    def log_p(part: np.ndarray) -> np.ndarray:
        z = np.tile(means[orbit.weights.argmax()], (len(part), 1))
        z[:, rest] = part
        return target.log_l(z) + log_standard_normal(z)

    mode = max(
        (climb(log_p, z[rest]) for z in starts["check_starts" if check else "starts"]),
        key=lambda m: m.log_mass,
    )
    means[:, rest], covariances[:, rest[:, None], rest] = mode.z, mode.covariance
    # The search was made at one order. At a poor one the orbit's peaks move, so the chief ones are climbed again.
    peaks = laplace_mixture(find_modes(target, means[np.argsort(-orbit.weights)[:PEAKS]]))
    parts = (orbit.weights, peaks.weights), (means, peaks.means), (covariances, peaks.covariances)
    method = f"an optimiser, and {'tempering' if check else 'nested sampling'} for the orbit"
    others = Mixture(peaks.weights, peaks.means[:, :-ORBIT_SIZE], peaks.covariances[:, :-ORBIT_SIZE, :-ORBIT_SIZE])
    return method, BinaryGuide(Guide(Mixture(*map(np.concatenate, parts))), Guide(others), periodogram())
