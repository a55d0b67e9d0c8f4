"""Many Markov chains at once over a system's planets and noise, and their moves."""

from contextlib import suppress
from itertools import combinations

import numpy as np

from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.model.target import Target
from nestcep.numerics.newton import climb
from nestcep.numerics.weights import log_standard_normal
from nestcep.orbits.periodogram import Periodogram, Precision, Proposal
from nestcep.planets.likelihood import Likelihood

BURN_IN, FITS = 6, 7
# How far a chain's mean ln posterior may lie under that of the better chains.
STUCK = 10.0
# How many frequencies, summed over the chains whose periodograms serve the others, go into one jump.
JUMP_BUDGET, MAX_TEMPLATES = 200_000, 24


class Chains:
    """Metropolis-Hastings on π Lᵝ, one planet at a time."""

    def __init__(self, likelihood: Likelihood, target: Target, z: np.ndarray, rng: np.random.Generator) -> None:
        self.likelihood, self.target, self.rng, self.beta = likelihood, target, rng, 1.0
        self.noise, self.planets = likelihood.noise, likelihood.planets
        self.z, self.log_l = z, target.log_l(z)
        self.kept: list[tuple[np.ndarray, np.ndarray]] = []

    def _try(self, z: np.ndarray, log_hastings: np.ndarray | float = 0.0) -> None:
        log_l = self.target.log_l(z)
        log_odds = (
            self.beta * (log_l - self.log_l) + log_standard_normal(z) - log_standard_normal(self.z) + log_hastings
        )
        accepted = log_odds > -self.rng.exponential(size=len(z))
        self.z[accepted], self.log_l[accepted] = z[accepted], log_l[accepted]

    def _with(self, index: int, block: np.ndarray) -> np.ndarray:
        z = self.z.copy()
        z[:, self.likelihood.columns(index)] = block
        return z

    def _elements(self, z: np.ndarray) -> np.ndarray:
        return self.likelihood.elements(self.likelihood.prior.from_normal(z))

    def _scales(self, low: float, high: float) -> np.ndarray:
        return np.exp(self.rng.uniform(np.log(low), np.log(high), (len(self.z), 1)))

    def retune(self) -> None:
        """Periodograms for the noise that the chains now have."""
        given = self.likelihood.given(self.likelihood.prior.from_normal(np.median(self.z, axis=0, keepdims=True)))
        amplitudes, noise = {planet.period: planet.amplitude for planet in self.planets}, self.noise
        precision = Precision(*self.noise.precision(given))
        self.periodograms = {
            period: Periodogram(noise.time, noise.range, period, amplitude, precision)
            for period, amplitude in amplitudes.items()
        }

    def jump(self, index: int) -> None:
        """A new period from the periodogram of the other planets' residuals in one of a few chains; then, for the
        faint planets that no peak holds, a draw from the prior."""
        periodogram, old = (
            self.periodograms[self.planets[index].period],
            self.z[:, self.likelihood.columns(index)],
        )
        if self.planets[index].transit is None:
            count = int(np.clip(JUMP_BUDGET // len(periodogram.masses), 3, MAX_TEMPLATES))
            others = np.delete(self._elements(self.z[self.rng.choice(len(self.z), count)]), index, axis=1)
            proposal = Proposal(periodogram, self.likelihood.residuals(others), self.beta)
            rows = self.rng.integers(count, size=len(old))
            new = proposal.transform(self.rng.random((len(old), proposal.cube_size)), rows)
            self._try(self._with(index, new), (proposal.log_density(old, rows) - proposal.log_density(new, rows))[0])
        new = self.rng.standard_normal(old.shape)
        self._try(self._with(index, new), log_standard_normal(old) - log_standard_normal(new))

    def _widths(self, index: int, block: np.ndarray) -> np.ndarray:
        """About how well the data fix each of a planet's coordinates, from its K and period."""
        planet = self.planets[index]
        periodogram = self.periodograms[planet.period]
        if planet.transit is not None:
            return np.array([[1.0, 0.3, 1.0, 1.0, 1.0]])
        size = periodogram.amplitude.from_normal(block[:, 1:3], {})[:, 0]
        relative = periodogram.typical_error / np.sqrt(self.beta) / (size + 1e-9)
        period, (short, long) = (
            planet.period.from_normal(block[:, 0], {}),
            planet.period.transform([0.16, 0.84]),
        )
        drift = relative * period / (self.noise.baseline * np.log(long / short))
        return np.minimum(np.column_stack([drift, 0.5 * relative, 0.5 * relative, 4 * relative, 4 * relative]), 1)

    def walk(self, index: int, steps: int) -> None:
        for _ in range(steps):
            old, scale = self.z[:, self.likelihood.columns(index)], self._scales(0.3, 2)
            there, step = scale * self._widths(index, old), self.rng.standard_normal(old.shape)
            back = scale * self._widths(index, new := old + there * step)
            log_hastings = (np.log(there / back) + step**2 * (1 - (there / back) ** 2) / 2).sum(axis=1)
            self._try(self._with(index, new), log_hastings)

    def walk_noise(self) -> None:
        z, count = self.z.copy(), len(self.noise.priors)
        moving = self.rng.random((len(z), count)) < 2 / count
        z[:, :count] += moving * self._scales(0.01, 1) * self.rng.standard_normal((len(z), count))
        self._try(z)

    def difference(self) -> None:
        """Differential evolution in the noise and in the planets that both donors share, which follows correlations."""
        first, second = self.rng.integers(len(self.z), size=(2, len(self.z)))
        step, cycles = self.z[first] - self.z[second], self.noise.baseline / self._elements(self.z)[:, :, 0]
        shared = np.abs(cycles[first] - cycles[second]) < 0.5
        step[:, len(self.noise.priors) :] *= np.repeat(shared, 5, axis=1)
        self._try(self.z + self._scales(0.2, 2) / np.sqrt(step.shape[1]) * step)

    def slide(self, columns: slice, mixture: Mixture) -> None:
        """A long Crank-Nicolson step within one of the mixture's components, or a jump to any of them."""
        z, size = self.z.copy(), len(self.z)
        share, log_q = mixture.responsibilities(z[:, columns])
        z[:, columns] = mixture.slide(z[:, columns], share, self.rng.choice([0.5, 0.9, 0.9, 1.0], size), self.rng)
        self._try(z, log_q - mixture.responsibilities(z[:, columns])[1])

    def sample(self) -> np.ndarray:
        """Points of the posterior, by moves fitted to the chains' own recent states, after those of earlier calls."""
        recent = [self.z.copy()]
        blocks = [slice(len(self.noise.priors)), *map(self.likelihood.columns, range(len(self.planets)))]
        for fit in range(FITS):
            self.sweep()
            z, recent = np.vstack([*recent, self.z]), []
            mixtures = [Guide.fit(z[:, b], np.full(len(z), 1 / len(z)), self.rng, most=12).mixture for b in blocks]
            for _ in range(2 + len(self.planets)):
                for columns, mixture in zip(blocks, mixtures, strict=True):
                    self.slide(columns, mixture)
                self.difference()
                recent.append(self.z.copy())
                self.kept += [(recent[-1], self._log_p())] * bool(fit)
        z, log_p = map(np.concatenate, zip(*self.kept, strict=True))
        return z[self._hopeful(log_p)]

    def swap(self) -> None:
        """Exchange two planets whose period priors differ but overlap; the likelihood does not change."""
        for (i, first), (j, second) in combinations(enumerate(self.planets), 2):
            if first.period is not second.period and not (first.transit or second.transit):
                a, b = self.z[:, self.likelihood.columns(i)], self.z[:, self.likelihood.columns(j)]
                own, other = first.period.from_normal(a[:, 0], {}), second.period.from_normal(b[:, 0], {})
                log_odds = first.period.log_density(other) + second.period.log_density(own)
                log_odds -= first.period.log_density(own) + second.period.log_density(other)
                rows = (log_odds > -self.rng.exponential(size=len(a))) & (self.rng.random(len(a)) < 0.5)
                a[rows], b[rows] = b[rows], a[rows]
                a[rows, 0], b[rows, 0] = first.period.to_normal(other[rows], {}), second.period.to_normal(own[rows], {})

    def sweep(self) -> None:
        self.swap()
        self._sort()
        for index in range(len(self.planets)):
            self.jump(index)
            self.walk(index, 4)
            self.difference()
        for _ in range(2 + len(self.noise.priors) // 2):
            self.walk_noise()
        self.difference()

    def _sort(self) -> None:
        """The strongest exchangeable planet first, so that a slot means much the same in every chain."""
        count = sum(planet.exchangeable for planet in self.planets)
        if count > 1:
            blocks = self.z[:, -5 * count :].reshape(len(self.z), count, 5)
            order = np.argsort(-np.square(blocks[:, :, 1:3]).sum(axis=2), axis=1)
            self.z[:, -5 * count :] = np.take_along_axis(blocks, order[:, :, None], axis=1).reshape(len(self.z), -1)

    def _log_p(self) -> np.ndarray:
        return self.beta * self.log_l + log_standard_normal(self.z)

    def _hopeful(self, log_p: np.ndarray) -> np.ndarray:
        """The margin covers the scatter within a mode, and a faint planet's broad floor beside its sharp peaks."""
        return log_p > log_p.max() - 14 - 3 * np.sqrt(self.z.shape[1])

    def settle_noise(self) -> None:
        for _ in range(10 + 5 * len(self.noise.priors)):
            self.walk_noise()
            self.cull()
        self.retune()

    def settle(self) -> None:
        """Burn in, and restart the chains that stay low throughout, such as those that split one signal between two
        planets. A faint planet's floor is low too, but the jumps bring it back."""
        heights = np.zeros(len(self.z))
        for _ in range(BURN_IN):
            self.sweep()
            heights += self._log_p() / BURN_IN
        self._keep(heights > np.quantile(heights, 0.9) - STUCK)

    def cull(self) -> None:
        """Restart the chains that are hopelessly far below the best from ones that are not."""
        self._keep(self._hopeful(self._log_p()))

    def take_in(self, others: "Chains") -> None:
        """Put the `others` in place of some of these, unless they are hopeless."""
        places = np.flatnonzero(self._hopeful(np.append(others._log_p(), self._log_p().max()))[:-1])
        self.z[places], self.log_l[places] = others.z[places], others.log_l[places]
        self.cull()

    def _keep(self, good: np.ndarray) -> None:
        donors = self.rng.choice(np.flatnonzero(good), np.sum(~good))
        self.z[~good], self.log_l[~good] = self.z[donors], self.log_l[donors]

    def polish(self, planets: int) -> None:
        """Take the best chain to its peak in the noise and the first `planets`; a walk is slow to, if it is sharp."""
        best, size = int(self._log_p().argmax()), len(self.noise.priors) + 5 * planets

        def log_p(front: np.ndarray) -> np.ndarray:
            z = np.hstack([front, np.tile(self.z[best, size:], (len(front), 1))])
            return self.target.log_l(z) + log_standard_normal(z)

        with suppress(np.linalg.LinAlgError):
            mode = climb(log_p, self.z[best, :size].copy(), tolerance=0.5, iterations=12)
            # A draw about the peak, not the peak, since the other chains are measured against this one.
            trials = mode.z + self.rng.standard_normal((8, size)) @ np.linalg.cholesky(mode.covariance).T * 0.5
            if (heights := log_p(trials)).max() > self._log_p()[best]:
                self.z[best, :size] = trials[heights.argmax()]
                self.log_l[best] = self.target.log_l(self.z[[best]])[0]
        self.cull()
