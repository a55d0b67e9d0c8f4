"""Many Markov chains at once over a model's orbits and noise."""

from contextlib import suppress
from functools import partial
from itertools import combinations

import numpy as np

from nestcep.densities import Guide, StandardNormal
from nestcep.mcmc import CrankNicolson, Ensemble, Independent, RandomWalk
from nestcep.model import Target
from nestcep.numerics.newton import climb, holding
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.moves import OrbitSwap, PeriodJump, SharedDifference, orbit_widths
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.periodogram import Periodogram

# The sweeps of a burn-in, and how often `sample` fits its moves anew, with up to so many components.
BURN_IN, FITS, COMPONENTS = 6, 7, 12
# A chain is stuck if its mean ln posterior lies this far under that of the best tenth.
STUCK = 10.0
# A point is hopeless this far under the best, and 3 √ndim more. That covers the scatter within a mode, and the gap
# between a weak planet's sharp peaks and the broad region where its K is near zero.
HOPELESS = 14.0
# Each state is the points z (chains, ndim), and their ln posterior (chains,).
States = list[tuple[np.ndarray, np.ndarray]]


def _hopeful(log_p: np.ndarray, ndim: int, best: float = -np.inf) -> np.ndarray:
    return log_p > max(log_p.max(), best) - HOPELESS - 3 * np.sqrt(ndim)


def hopeful_points(states: States) -> np.ndarray:
    z, log_p = map(np.concatenate, zip(*states, strict=True))
    return z[_hopeful(log_p, z.shape[1])]


class OrbitChains(Ensemble):
    """Moves one orbit at a time. `periodograms` holds one for each orbit, and is empty until the first `retune`."""

    beta: float

    def __init__(self, model: OrbitModel, target: Target, z: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__(target.log_l, z, rng)
        self.model, self.target, self.periodograms = model, target, list[Periodogram]()
        self.noise_walk = RandomWalk(slice(model.noise_size), (0.01, 1), share=2 / model.noise_size)
        self.difference = SharedDifference(model)

    def restarted(self, z: np.ndarray, rng: np.random.Generator) -> "OrbitChains":
        """New chains at these points, with the same periodograms."""
        chains = OrbitChains(self.model, self.target, z, rng)
        chains.periodograms = self.periodograms
        return chains

    def retune(self) -> None:
        """Make periodograms for the noise that the chains now have. Orbits with the same prior share one."""
        model = self.model
        precision = model.precision(model.prior.from_normal(np.median(self.z, axis=0, keepdims=True)))
        by_prior = {p: Periodogram(model, o, precision) for p, o in {o.period: o for o in model.orbits}.items()}
        self.periodograms = [by_prior[orbit.period] for orbit in model.orbits]

    def move_orbit(self, index: int, steps: int) -> None:
        """Jump to a peak of the periodogram, jump to a draw from the prior for a weak signal, and take some steps."""
        model, periodogram, columns = self.model, self.periodograms[index], self.model.columns(index)
        if model.orbits[index].conjunction is None:
            self.step(PeriodJump(model, index, periodogram, self.beta))
        self.step(Independent(StandardNormal(ORBIT_SIZE), columns))
        self.step(RandomWalk(columns, (0.3, 2), partial(orbit_widths, model, index, periodogram, self.beta)), steps)

    def sweep(self) -> None:
        """Move every orbit and the noise."""
        for (i, first), (j, second) in combinations(enumerate(self.model.orbits), 2):
            if first.period is not second.period and first.conjunction is second.conjunction is None:
                self.step(OrbitSwap(self.model, i, j))
        self._sort()
        for index in range(len(self.model.orbits)):
            self.move_orbit(index, 4)
            self.step(self.difference)
        self.step(self.noise_walk, 2 + self.model.noise_size // 2)
        self.step(self.difference)

    def _sort(self) -> None:
        """Put the strongest exchangeable orbit first, so that a column means much the same in every chain."""
        if (count := sum(orbit.exchangeable for orbit in self.model.orbits)) > 1:
            blocks = self.z[:, -ORBIT_SIZE * count :].reshape(len(self.z), count, ORBIT_SIZE)
            order = np.argsort(-np.square(blocks[:, :, 1:3]).sum(axis=2), axis=1)
            self.z[:, -ORBIT_SIZE * count :] = np.take_along_axis(blocks, order[:, :, None], 1).reshape(len(self.z), -1)

    def sample(self) -> States:
        """States of the posterior, by moves that are fitted again and again to the chains' own recent states."""
        model, recent, states = self.model, [self.z.copy()], []
        blocks = [slice(model.noise_size), *map(model.columns, range(len(model.orbits)))]
        for _ in range(FITS):
            self.sweep()
            z, recent = np.vstack([*recent, self.z]), []
            mixtures = [Guide.fit(z[:, block], None, self.rng, most=COMPONENTS).mixture for block in blocks]
            for _ in range(len(blocks) + 1):
                for move in *map(CrankNicolson, mixtures, blocks), self.difference:
                    self.step(move)
                recent.append(self.z.copy())
                states.append((recent[-1], self.log_p))
        return states[len(blocks) + 1 :]

    def settle_noise(self) -> None:
        """Bring the noise to its posterior, with the orbits held as they are."""
        for _ in range(10 + 5 * self.model.noise_size):
            self.step(self.noise_walk)
            self.cull()
        self.retune()

    def settle(self) -> None:
        """Burn in, and restart the chains that stay low throughout, such as those that split one signal between two
        orbits. This may drop a chain that holds a weak planet; the period jumps find such planets again."""
        heights = np.zeros(len(self.z))
        for _ in range(BURN_IN):
            self.sweep()
            heights += self.log_p / BURN_IN
        self._keep(heights > np.quantile(heights, 0.9) - STUCK)

    def cull(self) -> None:
        """Restart the chains that are hopelessly far below the best from ones that are not."""
        self._keep(_hopeful(self.log_p, self.model.ndim))

    def take_in(self, others: "OrbitChains") -> None:
        """Put the `others` in place of some of these, unless they are hopeless."""
        places = np.flatnonzero(_hopeful(others.log_p, self.model.ndim, self.log_p.max()))
        self.z[places], self.log_l[places] = others.z[places], others.log_l[places]
        self.cull()

    def _keep(self, good: np.ndarray) -> None:
        self.take(np.where(good, np.arange(len(good)), self.rng.choice(np.flatnonzero(good), len(good))))

    def polish(self, orbits: int) -> None:
        """Take the best chain to its peak in the noise and the first so many `orbits`, by Newton's method. A random
        walk would be slow to climb a sharp peak."""
        best, size = int(self.log_p.argmax()), self.model.columns(orbits).start
        log_p = holding(self.target.log_p, self.z[best], slice(size))
        with suppress(np.linalg.LinAlgError):
            mode = climb(log_p, self.z[best, :size].copy(), tolerance=0.5, iterations=12)
            # A draw about the peak, not the peak, since the other chains are measured against this one.
            trials = mode.z + self.rng.standard_normal((8, size)) @ np.linalg.cholesky(mode.covariance).T * 0.5
            if (heights := log_p(trials)).max() > self.log_p[best]:
                self.z[best, :size] = trials[heights.argmax()]
                self.log_l[best] = self.log_likelihood(self.z[[best]])[0]
        self.cull()
        self.retune()
