"""A weighted population of walkers that is resampled and moved, stage by stage (Gilks & Berzuini 2001)."""

import numpy as np

from nestcep.densities import Mixture
from nestcep.densities.fitting import MixtureFitter
from nestcep.errors import LikelihoodError, OutOfCalls
from nestcep.mcmc.ensemble import Ensemble
from nestcep.mcmc.moves.adaptive_mix import AdaptiveMix
from nestcep.model import Target
from nestcep.numerics.weights import normalise, resample

# A light component is boosted towards this fraction of an equal share of the walkers, by at most this factor.
FAIR_SHARE, MAX_BOOST = 0.7, 300.0
# A stage ends when the walkers have forgotten this share of their start, on average.
FORGOTTEN = 0.65
MAX_PRIOR_DRAWS = 2_000_000


def draw_possible(target: Target, size: int, rng: np.random.Generator, fewest: int = 3) -> tuple["Population", float]:
    """Those of `size` prior draws that have a non-zero likelihood, and ln of their share of the prior.

    If that is under a quarter of them, more are drawn. It is an error to end with under `fewest`.
    """
    z, log_l, drawn = np.empty((0, target.ndim)), np.empty(0), 0
    while len(z) < size / 4 and (room := min(MAX_PRIOR_DRAWS - drawn, target.remaining)) >= 1:
        batch = rng.standard_normal((int(min(max(size, drawn // 2), room)), target.ndim))
        values = target.log_l(batch)
        z, log_l = np.vstack([z, batch[values > -np.inf]]), np.append(log_l, values[values > -np.inf])
        drawn += len(batch)
    if len(z) < fewest:
        if target.remaining < 1:
            raise OutOfCalls("too few draws from the prior had a non-zero likelihood.")
        raise LikelihoodError(
            f"the likelihood of model {target.model.name!r} is -inf at {drawn - len(z)} of {drawn} draws from the "
            "prior. Narrow the prior to where the model is possible."
        )
    return Population(target, z, rng, log_l), float(np.log(len(z) / drawn))


class Population(Ensemble):
    """Walkers with `weights` (n,) that sum to one, and the `mixture` that was last fitted to them.

    A mode that is light now may be heavy later. So light components get more than their share of walkers, and those
    walkers get less weight.
    """

    mixture: Mixture

    def __init__(self, target: Target, z: np.ndarray, rng: np.random.Generator, log_l: np.ndarray) -> None:
        super().__init__(target.log_l, z, rng, log_l)
        self.weights, self._move = np.full(len(self.z), 1 / len(self.z)), AdaptiveMix()

    def advance(self, factors: np.ndarray, size: int, max_steps: int) -> None:
        """Become `size` walkers on the present density. `factors` (n,) is its ratio to the one that they follow."""
        rows = np.flatnonzero(factors > 0)
        # Copies of a walker that has not moved tell nothing new about the shape, so they are fitted as one point.
        _, first, copy_of = np.unique(self.z[rows, 0], return_index=True, return_inverse=True)
        counts = np.bincount(copy_of, factors[rows] / factors.sum())
        kept = np.flatnonzero(counts > 1e-3 / len(rows))
        weights = np.bincount(copy_of, (self.weights * factors)[rows])[kept]
        self.take(rows[first[kept]])
        fitter = MixtureFitter(self.z, counts[kept] / np.square(counts).sum(), self.rng)
        fit = fitter.refit(getattr(self, "mixture", None))
        masses = fit.responsibilities(self.z)[0] @ weights / weights.sum() + 1e-300
        boosts = np.clip(FAIR_SHARE / len(masses) / masses, 1, MAX_BOOST)
        # A component fitted to few points hugs them, and jumps would then drain its mode. So it is widened.
        slack = 1 + 4 / np.maximum(fit.weights * fitter.count / (1 + 2 / fit.ndim), 2)
        self.mixture = Mixture(masses * boosts, fit.means, slack[:, None, None] * fit.covariances)
        self.take(resample(weights * (boosts @ self.mixture.responsibilities(self.z)[0]), size, self.rng))
        self._move.begin(self.z, self.mixture, boosts)
        for step in range(max_steps):
            self.step(self._move)
            if step and np.minimum(self._move.forgotten, 1).mean() > FORGOTTEN:
                break
        self.weights = normalise(-self._move.log_boost)
