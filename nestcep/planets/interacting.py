"""The model of planets that pull on each other, and the search that leads to it from the Keplerian solution."""

from copy import copy
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from nestcep.densities.density import Density
from nestcep.densities.guide import SPREAD
from nestcep.densities.sieve import Sieve
from nestcep.model.target import Target
from nestcep.numerics.newton import climb
from nestcep.numerics.weights import effective_size, log_mean, log_standard_normal, normalise, resample
from nestcep.planets.explorer import explore
from nestcep.planets.guide import PlanetGuide
from nestcep.planets.guide_fitting import fit_guide
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.nbody import require_rebound, star_velocities
from nestcep.priors import Uniform
from nestcep.search.modes import laplace_mixture

# A transit needs an orbit that is about this near to edge on.
TRANSIT_COSINE = 0.05
# The fit starts from rows near the epoch, where the planets have yet to disturb each other, and widens in turn:
# by the first factor for the guide, and by the second for its check.
WIDENINGS = (1.5, 1.3)
STARTS, TRIALS, DRAWS = 3, 300, 6000
# ln of how much more mass the N-body peak must hold than the Keplerian guide sees, for the planets to have moved.
MOVED = 2.0
# The two likelihoods are alike if this share of the stable trials, and this many, stay effective under their ratio.
ALIKE, FEWEST_ALIKE = 0.35, 20
UNSTABLE = 1e6  # m/s


class Interacting(Likelihood):
    """The same parameters and priors as a `Likelihood`, and an isotropic inclination of the orbits' plane."""

    def __init__(self, keplerian: Likelihood, stellar_mass: float) -> None:
        require_rebound()
        noise, self.stellar_mass = copy(keplerian.noise), stellar_mass
        transits = any(planet.transit for planet in keplerian.planets)
        noise.priors = noise.priors | {"cos_inclination": Uniform(0, TRANSIT_COSINE if transits else 1)}
        super().__init__(noise, keplerian.planets)

    def velocities(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """An unstable system gets velocities that no data allow."""
        sin_i = np.sqrt(np.maximum(1 - self.given(points)["cos_inclination"] ** 2, 1e-12))
        velocities = star_velocities(time, self.elements(points), sin_i, self.stellar_mass)
        return np.where(np.isnan(velocities), UNSTABLE * (-1) ** np.arange(len(time)), velocities)


def _follow_the_data(likelihood: Interacting, z: np.ndarray, widening: float) -> np.ndarray:
    """z after least-squares fits to ever more rows, with the noise held at the stated errors."""
    noise = likelihood.noise
    free = np.arange(likelihood.names.index("cos_inclination"), likelihood.ndim)
    nearest, offsets = np.argsort(np.abs(noise.time)), noise.design[:, : len(noise.instruments)]
    # Few rows say little, so each fit stays near the last, in its periods most of all.
    leash, count = np.full(len(free), 0.2), 3.0 * len(free)
    leash[1::5] = 0.003

    def misfits(trial: np.ndarray, rows: np.ndarray, last: np.ndarray) -> np.ndarray:
        point = likelihood.prior.from_normal(np.append(last[: free[0]], trial)[None])
        left = (noise.values[rows] - likelihood.velocities(point, noise.time[rows])[0]) / noise.errors[rows]
        design = offsets[rows] / noise.errors[rows, None]
        return np.append(left - design @ np.linalg.lstsq(design, left)[0], (trial - last[free]) / leash)

    while True:
        rows = nearest[: int(count)]
        z = np.append(z[: free[0]], least_squares(misfits, z[free], x_scale="jac", max_nfev=15, args=(rows, z)).x)
        if len(rows) == len(nearest):
            return z
        count *= widening


def _refit(
    keplerian: Likelihood, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float
) -> PlanetGuide:
    return fit_guide(keplerian, z, weights, rng, spread, partial(_refit, keplerian))


def explore_interacting(
    likelihood: Interacting, target: Target, rng: np.random.Generator, effort: int, check: bool
) -> tuple[str, Density]:
    """The Keplerian guide if the planets hardly interact, or else one about the peak that its draws lead to."""
    keplerian = Likelihood(likelihood.noise, likelihood.planets)
    quick = keplerian.target()
    method, guide = explore(keplerian, quick, rng, effort, check)
    draws = guide.draw(quick, DRAWS, rng, full=False)
    chosen = resample(normalise(draws.log_w), TRIALS, rng)
    log_ratios = target.log_l(draws.z[chosen]) - draws.log_l[chosen]
    stable = np.sum(log_ratios > -UNSTABLE)  # the χ² of an unstable system is far beyond this
    if effective_size(log_ratios) > max(ALIKE * stable, FEWEST_ALIKE):
        return f"{method}, sieved by the Keplerian likelihood", Sieve.of(guide, quick, rng)

    def log_p(z: np.ndarray) -> np.ndarray:
        return target.log_l(z) + log_standard_normal(z)

    starts = draws.z[rng.choice(chosen, STARTS * effort, replace=False)]
    ends = np.array([_follow_the_data(likelihood, start, WIDENINGS[check]) for start in starts])
    peak = climb(log_p, ends[log_p(ends).argmax()])
    if peak.log_mass < log_mean(draws.log_w) + log_mean(log_ratios) + MOVED:
        return method, guide
    z = laplace_mixture([peak]).offsets(np.zeros(DRAWS, int), rng.standard_normal((DRAWS, len(peak.z)))) + peak.z
    return f"{method}, then fits to ever more rows", _refit(keplerian, z, np.full(DRAWS, 1 / DRAWS), rng, SPREAD)
