"""Geometric-path Monte Carlo (Hou, Goodman & Hogg 2014, arXiv:1401.6128)."""

from typing import Any

import numpy as np

from nestcep.densities.adaptation import adapt
from nestcep.errors import Declined
from nestcep.estimators.estimate import Estimate
from nestcep.estimators.importance_sampling import mean_weight
from nestcep.estimators.posterior import Posterior, Seed
from nestcep.model.model import Model
from nestcep.model.target import Target
from nestcep.numerics.weights import normalise, power_for_size, resample

STEP_EFFICIENCY = 0.8
MAX_STEPS, MAX_MOVES = 40, 60


def geometric_path(model: Model | Target, samples: Any = None, *, walkers: int = 4000, seed: Seed = None) -> Estimate:
    """Z = Π E_β[w^Δβ] along q^(1−β) (L π)^β, where w = L π / q and q is fitted to the samples.

    Each step is as long as a fixed variance allows. The walkers then make Metropolis jumps to new draws from q
    until nearly all have moved, so the steps' errors add in quadrature.
    """
    posterior = Posterior.of(model, samples, seed)
    target, rng = posterior.target, posterior.rng
    guide = adapt(target, [posterior.guide()], rng)
    log_w, beta = guide.draw(target, walkers, rng, full=target.needs_full).log_w, 0.0
    steps: list[Estimate] = []
    while len(steps) < MAX_STEPS:
        rise = power_for_size(log_w, STEP_EFFICIENCY * np.isfinite(log_w).sum(), 1 - beta)
        steps.append(mean_weight(rise * log_w))
        if rise >= 1 - beta:
            error = float(np.linalg.norm([step.log_z_err for step in steps]))
            return Estimate(sum(step.log_z for step in steps), error, {"steps": len(steps)})
        beta += rise
        log_w, moved = log_w[resample(normalise(rise * log_w), walkers, rng)], np.zeros(walkers, bool)
        for _ in range(MAX_MOVES):
            proposed = guide.draw(target, walkers, rng, full=target.needs_full).log_w
            accepted = beta * (proposed - log_w) > -rng.exponential(size=walkers)
            log_w, moved = np.where(accepted, proposed, log_w), moved | accepted
            if moved.mean() > 0.95:
                break
        else:
            break
    raise Declined("the fitted density is too far from the posterior for the walkers to mix.")
