"""The moves that know about orbits."""

from dataclasses import dataclass

import numpy as np

from nestcep.mcmc import DifferentialEvolution, Move, Proposed
from nestcep.numerics.weights import log_standard_normal
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.periodogram import OrbitDensity, Periodogram

# A jump's periodograms have about this many frequencies in all, and are those of this many walkers.
JUMP_FREQUENCIES, FEWEST_TEMPLATES, MAX_TEMPLATES = 200_000, 3, 24


@dataclass
class PeriodJump(Move):
    """Redraws one orbit from the periodogram of what the other orbits leave, in one of a few template walkers."""

    model: OrbitModel
    index: int
    periodogram: Periodogram
    beta: float

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        model, columns, new = self.model, self.model.columns(self.index), z.copy()
        count = int(np.clip(JUMP_FREQUENCIES // len(self.periodogram.masses), FEWEST_TEMPLATES, MAX_TEMPLATES))
        others = [index for index in range(len(model.orbits)) if index != self.index]
        residuals = model.residuals(model.elements_at(z[rng.choice(len(z), count)], others))
        density, rows = OrbitDensity(self.periodogram, residuals, self.beta), rng.integers(count, size=len(z))
        new[:, columns] = density.transform_by(rng.random((len(z), density.cube_size)), rows)
        return new, (density.log_density_by(z[:, columns], rows) - density.log_density_by(new[:, columns], rows))[0]


@dataclass
class OrbitSwap(Move):
    """Exchanges two orbits whose period priors differ, in half of the walkers in which both priors allow it."""

    model: OrbitModel
    first: int
    second: int

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        a, b = self.model.columns(self.first), self.model.columns(self.second)
        prior_a, prior_b = self.model.orbits[self.first].period, self.model.orbits[self.second].period
        own, other = prior_a.from_normal(z[:, a.start], {}), prior_b.from_normal(z[:, b.start], {})
        log_odds = prior_a.log_density(other) + prior_b.log_density(own)
        log_odds -= prior_a.log_density(own) + prior_b.log_density(other)
        new, rows = z.copy(), np.isfinite(log_odds) & (rng.random(len(z)) < 0.5)
        new[rows, a], new[rows, b] = z[rows, b], z[rows, a]
        new[rows, a.start], new[rows, b.start] = prior_a.to_normal(other[rows], {}), prior_b.to_normal(own[rows], {})
        # The Jacobian of the two periods' z turns the ratio of the priors of z into that of the periods' priors.
        return new, np.where(rows, log_odds, 0) + log_standard_normal(z) - log_standard_normal(new)


class SharedDifference(DifferentialEvolution):
    """Differential evolution in the noise, and in those orbits that both donors have on the same peak."""

    def __init__(self, model: OrbitModel) -> None:
        super().__init__(scales=(0.2, 2))
        self.model = model

    def difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        step, model = first - second, self.model
        for orbit, start in zip(model.orbits, range(model.noise_size, model.ndim, ORBIT_SIZE), strict=True):
            cycles = model.baseline / orbit.period.from_normal(np.append(first[:, start], second[:, start]), {})
            step[np.abs(cycles[: len(step)] - cycles[len(step) :]) > 0.5, start : start + ORBIT_SIZE] = 0
        return step


def orbit_widths(model: OrbitModel, index: int, periodogram: Periodogram, beta: float, z: np.ndarray) -> np.ndarray:
    """About how well the data fix each coordinate (n, 5) of one orbit at its z (n, 5), to size a random walk.

    With r the error of K over K, the period drifts by r cycles over the baseline, K and λ move by r / 2, and e and
    ω by 4 r. No width is above the prior's, which is one.
    """
    orbit = model.orbits[index]
    if orbit.conjunction is not None:
        return np.array([[1.0, 0.3, 1.0, 1.0, 1.0]])
    amplitude = periodogram.amplitude.from_normal(z[:, 1:3], {})[:, 0]
    relative = periodogram.typical_error / np.sqrt(beta) / (amplitude + 1e-9)
    short, long = orbit.period.transform([0.16, 0.84])
    drift = relative * orbit.period.from_normal(z[:, 0], {}) / (model.baseline * np.log(long / short))
    return np.minimum(np.column_stack([drift, np.outer(relative, [0.5, 0.5, 4, 4])]), 1)
