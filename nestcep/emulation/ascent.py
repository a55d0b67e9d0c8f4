"""A climb that is led by the emulator, and that leaves the posterior mapped when it ends."""

from collections import deque
from dataclasses import replace

import numpy as np

from nestcep.densities import Blend, Density, Guide, Mixture, Pinned, Symmetry
from nestcep.emulation.calls import Calls, depth_of_bulk, fewest_high
from nestcep.emulation.emulator import Emulator, emulated_model
from nestcep.emulation.regression import squared_distances
from nestcep.emulation.scouts import scout
from nestcep.mcmc import Population
from nestcep.model import Target
from nestcep.numerics.weights import log_standard_normal, normalise, power_for_size

# A batch has so many calls, which keeps as many ranks busy. It has that many more for each so many calls before it.
BATCH, CALLS_PER_GROWTH = 32, 2000
# So many walkers follow the emulator, in so many stages of up to so many steps. The best calls join them each time.
WALKERS, STAGES, STEPS, JOINING = 256, 3, 5, 8
# A guide has a Gaussian at so many of its thinnest places, each fitted to so many neighbours for each parameter.
THIN_PLACES, NEIGHBOURS = 24, 3
# At the last β the draws are this much wider than the posterior in variance: 1 / β = 1 + this / √ndim.
WIDENING = 2.2
# β rises by a factor within these limits, which is the ratio of the second share of ln L's scatter to the surprise.
GROWTH, TOLERATED = (1.2, 3.0), 0.7
# β is also held low enough for the high calls to lie within this share of the bulk's depth.
DEPTH_SHARE = 0.7
# From this share of the last β on, this share of a batch are scouts. Earlier, they would slow the climb.
SCOUTING_FROM, SCOUT_SHARE = 0.3, 0.5
# Walkers are pushed on by up to this multiple of the way that they have gone over so many batches.
PUSH, MEMORY = 2.0, 4
# The surprise is this quantile of the predictions' errors.
SURPRISE_LEVEL = 0.75
# A batch is quiet if its surprise is under this share of ln L's scatter, and no high call was underrated by this much.
QUIET, DISCOVERY = 0.3, 1.0
# A climb has reached its top when so many batches at the last β have raised ln L, and the region's rough
# ln evidence, by less than ln L's scatter.
LEVEL_BATCHES = 3


class Ascent:
    """Calls the likelihood on draws from π Lᵝ as the emulator has it, and raises β as its predictions come true.

    It stays where points are folded by the `symmetry`. `tops` holds, for each batch at the last β, the highest ln L and
    the rough ln evidence so far. `quiet_batches` counts the latest batches that held nothing unexpected.
    """

    def __init__(self, target: Target, calls: Calls, symmetry: Symmetry, rng: np.random.Generator) -> None:
        self.target, self.calls, self.rng = target, calls, rng
        self.walkers = calls.z[calls.log_l > -np.inf]
        self.beta = self.last_beta = float(1 / (1 + WIDENING / np.sqrt(target.ndim)))
        self.scatter = float(np.sqrt(target.ndim / 2))  # of a Gaussian's ln density over its own draws
        self.surprise, self.quiet_batches, self.tops = np.inf, 0, list[np.ndarray]()
        self.centres: deque[np.ndarray] = deque(maxlen=MEMORY)
        for _ in range(3):  # the depths themselves depend on β
            self._set_beta(1.0)
        self.fold_by(symmetry)

    def fold_by(self, symmetry: Symmetry) -> None:
        self.symmetry, self.walkers = symmetry, symmetry.fold(self.walkers)
        self.calls = replace(self.calls, z=symmetry.fold(self.calls.z))
        self._refit(None, self.walkers if len(self.walkers) == WALKERS else self._high)

    @property
    def _high(self) -> np.ndarray:
        return self.calls.z[self.calls.high(self.beta)]

    def _set_beta(self, growth: float) -> None:
        depths = np.sort(self.calls.depths(self.beta))
        deepest = depths[np.isfinite(depths)][: fewest_high(self.target.ndim)][-1]
        allowed = DEPTH_SHARE * depth_of_bulk(self.target.ndim) / (deepest + 1e-9)
        self.beta = min(self.beta * min(growth, allowed), self.last_beta)

    def _tempered(self, z: np.ndarray) -> np.ndarray:
        return np.where((self.symmetry.fold(z) == z).all(axis=1), self.emulator.tempered(z), -np.inf)

    def _refit(self, earlier: Emulator | None, spread: np.ndarray) -> None:
        """Fit the emulator to the calls, and move the walkers onto it."""
        self.emulator = Emulator(self.calls, self.beta, spread, earlier, self.surprise, self.rng)
        z = np.vstack([spread, self._high[:JOINING]])
        walkers = Population(Target(emulated_model(self._tempered, self.target.model)), z, self.rng, self._tempered(z))
        log_factors = walkers.log_l - (earlier.tempered(z) if earlier else 0)
        factors = normalise(power_for_size(log_factors, len(z) / 3) * log_factors)
        for _ in range(STAGES):
            walkers.advance(factors, WALKERS, STEPS)
            factors = np.ones(WALKERS)
        self.walkers, self.mixture = walkers.z, walkers.mixture
        self.log_mass = self._rough_log_mass()

    def learn(self, z: np.ndarray, log_l: np.ndarray) -> None:
        """Take in more calls."""
        self.calls = self.calls.adding(self.symmetry.fold(z), log_l)
        self._set_beta(float(np.clip(TOLERATED * self.scatter / (self.surprise + 1e-9), *GROWTH)))
        self._refit(self.emulator, self._pushed_on())

    def _pushed_on(self) -> np.ndarray:
        """The walkers, half of them sent further the way that they have been going. On a long slope they would
        otherwise bunch up and stall."""
        self.centres.append(self.walkers.mean(axis=0))
        pushes = self.rng.uniform(0, PUSH, (WALKERS, 1)) * (np.arange(WALKERS) % 2)[:, None]
        return self.symmetry.fold(self.walkers + pushes * (self.centres[-1] - self.centres[0]))

    @property
    def batch(self) -> int:
        return BATCH * (1 + len(self.calls.z) // CALLS_PER_GROWTH)

    def _next_points(self) -> tuple[np.ndarray, int]:
        """A batch of points z, and how many of the first are walkers. The rest are scouts."""
        scouts = int(SCOUT_SHARE * self.batch) if self.beta > SCOUTING_FROM * self.last_beta else 0
        z = self.rng.permutation(np.unique(self.walkers, axis=0))[: self.batch - scouts]
        z = z[~np.isin(z[:, 0], self.calls.z[:, 0])]  # a call that joined the walkers may not have moved
        if len(z) == self.batch:
            return z, len(z)
        far = scout(self.emulator, self.walkers, self._high, self.batch - len(z), self.rng)
        return np.vstack([z, self.symmetry.fold(far)]), len(z)

    def step(self) -> None:
        """Make one batch of calls, see how well the emulator foretold them, and learn from them."""
        z, drawn = self._next_points()
        log_l = self.target.log_l(z)
        errors = self.beta * (log_l - self.emulator(z))
        sizes = np.abs(errors[:drawn][log_l[:drawn] > -np.inf])
        self.surprise = float(np.quantile(sizes, SURPRISE_LEVEL)) if len(sizes) else np.inf
        is_high = self.calls.adding(z, log_l).depths(self.beta)[-len(z) :] < self.emulator.bulk
        is_quiet = self.surprise < QUIET * self.scatter and not (errors[is_high] > DISCOVERY).any()
        self.quiet_batches = self.quiet_batches + 1 if is_quiet and self.beta == self.last_beta else 0
        self.tops = [*self.tops, self._standing] if self.beta == self.last_beta else []
        self.learn(z, log_l)

    @property
    def _standing(self) -> np.ndarray:
        return np.array([self.calls.log_l.max(), self.log_mass])

    @property
    def is_at_top(self) -> bool:
        if len(self.tops) < LEVEL_BATCHES:
            return False
        return bool((self._standing < self.tops[-LEVEL_BATCHES] + self.scatter).all())

    def guide(self, rng: np.random.Generator) -> Density:
        """A guide to folded points. Only the scouts have been to a ridge's thin ends, and a fit to all the points
        would pass over those. So each call that the fit underrates gets a Gaussian, shaped like its neighbours."""
        z = np.vstack([self.walkers, self._high])
        guide = Guide.fit(z, None, rng, periodic=self.target.model.periodic, try_warp=True)
        log_w = self.emulator(z) + log_standard_normal(z) - guide.log_density(z)
        x, ndim = self.emulator.whiten(z), z.shape[1]
        ends = np.argsort(-log_w)[:THIN_PLACES]
        near = np.argsort(squared_distances(x[ends], x), axis=1)[:, : NEIGHBOURS * ndim + 2]
        offsets = z[near] - z[near].mean(axis=1, keepdims=True)
        covariances = offsets.transpose(0, 2, 1) @ offsets / near.shape[1] + 1e-9 * np.diag(z.var(axis=0) + 1e-12)
        return Blend.evenly(guide, Pinned(Mixture(np.ones(len(ends)), z[ends], covariances)))

    def _rough_log_mass(self) -> float:
        """A rough ln of the region's evidence, from the walkers' mixture as if they were drawn from it."""
        log_w = np.minimum(self.emulator(self.walkers), self.calls.log_l.max()) + log_standard_normal(self.walkers)
        return float(np.quantile(log_w - self.mixture.responsibilities(self.walkers)[1], SURPRISE_LEVEL))

    def holds(self, z: np.ndarray, log_l: float) -> bool:
        """Whether a call at a folded point (ndim,) is what the emulator expects of one in or near its bulk."""
        expected, bulk = self.emulator.tempered(z[None])[0], self.emulator.bulk
        return bool(expected > -bulk and abs(self.beta * (log_l - self.emulator.top) - expected) < self.scatter + 1)
