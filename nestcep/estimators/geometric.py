"""Geometric-path Monte Carlo (Hou, Goodman & Hogg 2014, arXiv:1401.6128)."""

from typing import Any

import numpy as np

from nestcep.densities import StandardNormal, adapt
from nestcep.errors import Declined
from nestcep.estimators.estimate import Estimate
from nestcep.estimators.importance_sampling import mean_weight
from nestcep.estimators.posterior import Posterior, Seed
from nestcep.mcmc import Ensemble, Independent, raise_beta
from nestcep.model import Model, Target
from nestcep.numerics.weights import normalise, resample
from nestcep.priors import to_cube

# A step leaves the first share of the walkers effective, and they then move until the second share has done so.
STEP_EFFICIENCY, MOVED = 0.8, 0.95
MAX_STEPS, MAX_MOVES = 40, 60


def geometric_path(model: Model | Target, samples: Any = None, *, walkers: int = 4000, seed: Seed = None) -> Estimate:
    """Z = Π E_β[w^Δβ] along q^(1−β) (L π)^β, where w = L π / q and q is fitted to the samples.

    Each step is as long as a fixed variance allows. The walkers then make Metropolis jumps to new draws from q
    until nearly all have moved, so the steps' errors add in quadrature.
    """
    posterior = Posterior.of(model, samples, seed)
    target, rng = posterior.target, posterior.rng
    guide = adapt(target, [posterior.guide()], rng)

    def log_w(normal: np.ndarray) -> np.ndarray:
        """In the normal coordinates of the guide's cube, q is the prior and w is the likelihood."""
        z = guide.transform(to_cube(normal))
        return target.weigh(z, guide.log_density(z), rng, full=target.needs_full).log_w

    jump, steps = Independent(StandardNormal(guide.cube_size)), list[Estimate]()
    ensemble = Ensemble(log_w, jump.density.sample(walkers, rng), rng)
    ensemble.beta = 0.0
    while len(steps) < MAX_STEPS:
        steps.append(mean_weight(log_factors := raise_beta(ensemble, STEP_EFFICIENCY)))
        if ensemble.beta == 1:
            error = float(np.linalg.norm([step.log_z_err for step in steps]))
            return Estimate(sum(step.log_z for step in steps), error, {"steps": len(steps)})
        ensemble.take(resample(normalise(log_factors), walkers, rng))
        moved = np.zeros(walkers, bool)
        for _ in range(MAX_MOVES):
            moved |= ensemble.offer(*jump.propose(ensemble.z, rng))
            if moved.mean() > MOVED:
                break
        else:
            break
    raise Declined("the fitted density is too far from the posterior for the walkers to mix.")
