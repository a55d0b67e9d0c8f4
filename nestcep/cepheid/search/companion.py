"""The search for a companion. It is made once for a star, in its velocities alone, and guides every pair of orders."""

from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.model.binary import ORBIT
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.search.distance import scan_distance
from nestcep.densities import Blend, Density, Guide, Mixture, Product
from nestcep.model import Target, Tuning
from nestcep.numerics.newton import climb, holding
from nestcep.orbits import (
    METHODS,
    ORBIT_SIZE,
    Orbit,
    OrbitChains,
    OrbitDensity,
    OrbitModel,
    Periodogram,
    Rows,
    Setting,
    Shapes,
    noise_settings,
    search_orbits,
)
from nestcep.search import find_modes, laplace_mixture

# So many of the orbit's peaks are climbed again in each model.
PEAKS = 3
# Successive states of a chain are alike, and a mixture with more components than this would follow single chains.
COMPONENTS = 12
# The periodogram goes up to this many orbits in the time that the rows span.
MOST_ORBITS = 2500
# A mixture is fitted to so many states of each chain, which are this many sweeps apart.
STATES, APART = 300, 4
# The widest prior of the mean velocity or an offset, in km/s.
WIDEST = 1000.0
# With no clear companion the orbit is spread over many weak peaks, as a spare planet's is. A fair guide must do.
TUNING = Tuning(draws=2, efficiency=0.04, pareto_k=0.56, patience=1, live_points=64)


class Velocities(OrbitModel):
    """A star's velocities as one orbit with an error scale σ. The pulsation of some `order`, the mean and the offsets
    are integrated out, under the model's priors at the τ of a quick fit."""

    def __init__(self, setup: Setup, order: int) -> None:
        rows, (fit, prior) = setup.data.rows["velocity"], setup.expansion.fit("velocity", order)
        self.rising = rising = np.argsort(rows.series.time, kind="stable")
        time, values = (x[rising] - np.median(x) for x in (rows.series.time, rows.series.value))
        shapes, levels = np.vsplit(fit.design.T[:, rising], [2 * order])
        design = np.ascontiguousarray(np.vstack([np.linalg.solve(prior.root.T, shapes), levels]))
        widths = np.append(
            np.full(2 * order, prior.best_scale(fit.shape)), np.minimum(fit.posterior.prior[1][2 * order :], WIDEST)
        )
        unlimited, errors = np.outer([-np.inf, np.inf], np.ones(len(design))), rows.series.error[rising]
        data = Rows(
            time,
            values,
            errors,
            np.zeros(len(time), int),
            design,
            widths,
            np.zeros(len(design), bool),
            unlimited,
            noise_settings(1),
        )
        period, amplitude, eccentricity = (setup.priors[name] for name in ORBIT)
        scale = {"sigma": (setup.priors["sigma_velocity"], Setting.ERROR_SCALE)}
        super().__init__(data, scale, [Orbit("1", period, amplitude, eccentricity)])

    def search(self, effort: int, rng: np.random.Generator, *, check: bool) -> OrbitChains:
        return search_orbits(self, np.array([-np.inf, 0]), rng, check=check, effort=effort)

    def mean_curve(self, chains: OrbitChains) -> np.ndarray:
        """The chains' mean orbit at the rows, in km/s."""
        states = chains.run(STATES, kept=STATES // 20).states
        return self.velocities(self.prior.from_normal(chains.z(states)), self.time[np.argsort(self.rising)]).mean(
            axis=0
        )

    def density(self) -> OrbitDensity:
        """Of the orbit's z. Each order needs its own, since what a poor curve leaves makes peaks too."""
        orbit = self.orbits[0]
        window = 0, max(MOST_ORBITS / self.baseline, 2 / orbit.period.transform([0.5])[0])
        grid = Periodogram(self, orbit, self.precision(self.rows.settings), Shapes(orbit.eccentricity), window)
        return OrbitDensity(grid, self.values[None])


@dataclass(frozen=True)
class Companion:
    """Each side's mixture over z of the velocities' error scale and the orbit, and the mean orbit at the rows."""

    mixtures: tuple[Mixture, ...]
    curve: np.ndarray

    @classmethod
    def of(cls, velocities: Velocities) -> "Companion":
        """Every model of the star shares this, so its seed is fixed."""
        sides = [velocities.search(1, np.random.default_rng(check), check=bool(check)) for check in (0, 1)]
        return cls(tuple(map(_mixture, sides)), velocities.mean_curve(max(sides, key=lambda side: side.log_mass.max())))


def _mixture(chains: OrbitChains) -> Mixture:
    chains.settle(STATES)
    states = chains.run(APART * STATES, kept=STATES, tuning=False).states
    return Guide.fit(chains.z(states), None, chains.rng, most=COMPONENTS).mixture


def explore_binary(
    companion: Companion,
    velocities: Velocities,
    starts: np.ndarray,
    target: Target,
    rng: np.random.Generator,
    effort: int,
    check: bool,
) -> tuple[str, Density]:
    """One side's mixture for the orbit, times a Gaussian about the best of the other parameters.

    A clear orbit is one peak, which that fits. Without one, the posterior is spread over every weak peak of the
    periodogram, so that is blended in. Later searches of the orbit are new and larger, and swap their methods.
    `starts` holds z of the model without the orbit, whose columns come last here. Only the first search uses them.
    """
    annealed, size = check ^ bool(round(np.log2(effort)) % 2), target.ndim
    orbit = companion.mixtures[check] if effort == 1 else _mixture(velocities.search(effort, rng, check=annealed))
    if check or effort > 1:
        landscape = scan_distance(target, rng, effort, orbit.means[orbit.weights.argmax(), 1:])
        starts = landscape.ends.z[[landscape.ends.height.argmax()]]
    star, last = np.split(np.arange(size), [-ORBIT_SIZE])
    own = np.append(target.model.index("sigma_velocity"), last)
    rest = np.setdiff1d(star, own)
    means, covariances = np.zeros((orbit.size, size)), np.zeros((orbit.size, size, size))
    means[:, own], covariances[:, own[:, None], own] = orbit.means, orbit.covariances
    log_p = holding(target.log_p, means[orbit.weights.argmax()], rest)
    mode = max((climb(log_p, z[rest]) for z in starts), key=lambda mode: mode.log_mass)
    means[:, rest], covariances[:, rest[:, None], rest] = mode.z, mode.covariance
    # The search was made at one order. At a poor one the orbit's peaks move, so the chief ones are climbed again.
    peaks = laplace_mixture(find_modes(target, means[np.argsort(-orbit.weights)[:PEAKS]]))
    joint = Mixture.join([Mixture(orbit.weights, means, covariances), peaks], np.ones(2))
    apart = Product([(star, Guide(peaks.marginal(star))), (last, velocities.density())])
    return f"an optimiser, and chains for the orbit, {METHODS[annealed]}", Blend.evenly(apart, Guide(joint))
