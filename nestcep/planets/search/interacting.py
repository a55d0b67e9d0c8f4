"""The search of planets that pull on each other, which starts from the Keplerian solution."""

from functools import partial

import numpy as np
from scipy.optimize import least_squares

from nestcep.densities import INFLATION, Density, RejectionControl, WeightedPoints
from nestcep.model import Target
from nestcep.numerics.newton import climb
from nestcep.numerics.weights import effective_size, log_mean, normalise, resample
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.model.nbody import UNSTABLE, Interacting
from nestcep.planets.search.explorer import explore
from nestcep.planets.search.guide import PlanetGuide
from nestcep.planets.search.guide_fitting import fit_guide
from nestcep.search import laplace_mixture

# The fit starts from rows near the epoch, where the planets have yet to disturb each other, and widens in turn:
# by the first factor for the guide, and by the second for its check.
WIDENINGS = (1.5, 1.3)
STARTS, TRIALS, DRAWS = 3, 300, 6000
# ln of how much more mass the N-body peak must hold than the Keplerian guide sees, for the planets to have moved.
MOVED = 2.0
# The two likelihoods are alike if this share of the stable trials, and this many, stay effective under their ratio.
ALIKE, FEWEST_ALIKE = 0.35, 20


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


def _refit(keplerian: Likelihood, points: WeightedPoints) -> PlanetGuide:
    return fit_guide(keplerian, points, partial(_refit, keplerian))


def explore_interacting(
    likelihood: Interacting, target: Target, rng: np.random.Generator, effort: int, check: bool
) -> tuple[str, Density]:
    """The Keplerian guide if the planets hardly interact, or else one about the peak that its draws lead to."""
    keplerian = Likelihood(likelihood.noise, likelihood.orbits)
    quick = keplerian.target()
    method, guide = explore(keplerian, keplerian, quick, rng, effort, check)
    draws = guide.draw(quick, DRAWS, rng, full=False)
    chosen = resample(normalise(draws.log_w), TRIALS, rng)
    log_ratios = target.log_l(draws.z[chosen]) - draws.log_l[chosen]
    stable = np.sum(log_ratios > -UNSTABLE)  # the χ² of an unstable system is far beyond this
    if effective_size(log_ratios) > max(ALIKE * stable, FEWEST_ALIKE):
        return f"{method}, thinned by the Keplerian likelihood", RejectionControl.of(guide, quick, rng)
    starts = draws.z[rng.choice(chosen, STARTS * effort, replace=False)]
    ends = np.array([_follow_the_data(likelihood, start, WIDENINGS[check]) for start in starts])
    peak = climb(target.log_p, ends[target.log_p(ends).argmax()])
    if peak.log_mass < log_mean(draws.log_w) + log_mean(log_ratios) + MOVED:
        return method, guide
    z = laplace_mixture([peak]).offsets(np.zeros(DRAWS, int), rng.standard_normal((DRAWS, len(peak.z)))) + peak.z
    points = WeightedPoints(z, np.full(DRAWS, 1 / DRAWS), rng, INFLATION)
    return f"{method}, then fits to ever more rows", _refit(keplerian, points)
