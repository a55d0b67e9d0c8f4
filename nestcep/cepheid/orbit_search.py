"""Searching for a companion's orbit once for a star, in its velocities alone, to guide every pair of orders."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.binary import ORBIT, orbit_velocity, with_angles
from nestcep.cepheid.binary_guide import ORBIT_SIZE, BinaryGuide
from nestcep.cepheid.distance_search import scan_distance
from nestcep.cepheid.rows import Rows
from nestcep.cepheid.smooth import Smooth
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.model.model import Model
from nestcep.model.target import Target
from nestcep.numerics.newton import climb
from nestcep.numerics.weights import resample
from nestcep.orbits.periodogram import Periodogram, Precision, Proposal
from nestcep.orbits.shapes import Shapes
from nestcep.priors import Prior
from nestcep.search.modes import find_modes, laplace_mixture
from nestcep.search.populations import POPULATIONS, Cloud

WALKERS, PEAKS = 1000, 3
# The periodogram goes up to this many orbits in the time that the rows span.
MOST_ORBITS = 2500


@dataclass(frozen=True)
class OrbitSearch:
    """Mixtures over z of the velocities' error scale and the orbit, one from each kind of exploration; and the
    orbit's posterior mean at the rows, in km/s."""

    mixtures: tuple[Mixture, ...]
    curve: np.ndarray


@dataclass(frozen=True)
class Velocities:
    """A star's velocity `rows`, a fit of the `pulsation` to them, and the `priors` of the orbit."""

    rows: Rows
    pulsation: Smooth
    priors: Mapping[str, Prior]

    def model(self) -> Model:
        """The error scale and the orbit, with the terms of the pulsation integrated out of the likelihood."""
        series, covariance = self.rows.series, self.pulsation.fit.covariance
        white = self.pulsation.design / series.error[:, None]
        free = len(white) - np.trace(white.T @ white @ covariance)

        def log_likelihood(points: np.ndarray) -> np.ndarray:
            orbit = orbit_velocity(series.time, dict(zip(model.names, points.T, strict=True)))
            left = (series.value - np.median(series.value) - orbit) / series.error
            misfit = np.square(left).sum(axis=1) - ((left @ white @ covariance) * (left @ white)).sum(axis=1)
            return -misfit / (2 * points[:, 0] ** 2) - free * np.log(points[:, 0])

        priors = {"sigma_velocity": self.priors["sigma_velocity"]} | with_angles(self.priors)
        model = Model("orbit", priors, log_likelihood, vectorized=True)
        return model

    def periodogram(self) -> Proposal:
        """A density of the orbit's z. Each order needs its own, since what a poor curve leaves makes peaks too."""
        rows, pulsation = self.rows, self.pulsation
        time, values = (x - np.median(x) for x in (rows.series.time, rows.series.value))
        period, amplitude, eccentricity = (self.priors[name] for name in ORBIT)
        low_rank = rows.weights[:, None] * pulsation.design @ np.linalg.cholesky(pulsation.fit.covariance)
        window = 0, max(MOST_ORBITS / np.ptp(time), 2 / period.transform([0.5])[0])
        grid = Periodogram(
            time, np.ptp(values), period, amplitude, Precision(rows.weights, low_rank), Shapes(eccentricity), window
        )
        return Proposal(grid, values[None], 0.9)


def _mixture(cloud: Cloud, rng: np.random.Generator) -> Mixture:
    return cloud.mixture or Guide.fit(cloud.z, cloud.weights, rng).mixture


def search_orbit(velocities: Velocities) -> OrbitSearch:
    """By each kind of population search. The rows' weights depend on the result, so its seed is fixed."""
    model, rng = velocities.model(), np.random.default_rng(0)
    clouds = [explore(Target(model), WALKERS, rng) for explore in POPULATIONS.values()]
    best = max(clouds, key=lambda cloud: cloud.log_z)
    points = model.prior.from_normal(best.z[resample(best.weights, 200, rng)])
    curve = orbit_velocity(velocities.rows.series.time, dict(zip(model.names, points.T, strict=True))).mean(axis=0)
    return OrbitSearch(tuple(_mixture(cloud, rng) for cloud in clouds), curve)


def explore_binary(
    search: OrbitSearch,
    velocities: Velocities,
    starts: np.ndarray,
    target: Target,
    rng: np.random.Generator,
    effort: int,
    check: bool,
) -> tuple[str, BinaryGuide]:
    """One population's mixture for the orbit, times a Gaussian about the best of the other parameters.

    At first the populations are those of the star's `search`. Later ones are new and larger, and swap sides. `starts`
    holds z of the model without the orbit, whose five columns come last here. Only the first search of all uses them.
    """
    kind, size = list(POPULATIONS)[(check + round(np.log2(effort))) % 2], target.ndim
    if effort == 1:
        orbit = search.mixtures[check]
    else:
        orbit = _mixture(POPULATIONS[kind](Target(velocities.model()), WALKERS * effort, rng), rng)
    if check or effort > 1:
        landscape = scan_distance(target, rng, effort, orbit.means[orbit.weights.argmax(), 1:])
        starts = landscape.ends.z[[landscape.ends.height.argmax()]]
    own = np.array([target.model.index("sigma_velocity"), *range(size - ORBIT_SIZE, size)])
    rest = np.setdiff1d(np.arange(size), own)
    means, covariances = np.zeros((orbit.size, size)), np.zeros((orbit.size, size, size))
    means[:, own], covariances[:, own[:, None], own] = orbit.means, orbit.covariances

    def log_p(part: np.ndarray) -> np.ndarray:
        z = np.tile(means[orbit.weights.argmax()], (len(part), 1))
        z[:, rest] = part
        return target.log_p(z)

    mode = max((climb(log_p, z[rest]) for z in starts), key=lambda mode: mode.log_mass)
    means[:, rest], covariances[:, rest[:, None], rest] = mode.z, mode.covariance
    # The search was made at one order. At a poor one the orbit's peaks move, so the chief ones are climbed again.
    peaks = laplace_mixture(find_modes(target, means[np.argsort(-orbit.weights)[:PEAKS]]))
    parts = (orbit.weights, peaks.weights), (means, peaks.means), (covariances, peaks.covariances)
    method = f"an optimiser, and {kind} for the orbit"
    others = Mixture(peaks.weights, peaks.means[:, :-ORBIT_SIZE], peaks.covariances[:, :-ORBIT_SIZE, :-ORBIT_SIZE])
    return method, BinaryGuide(Guide(Mixture(*map(np.concatenate, parts))), Guide(others), velocities.periodogram())
