"""AIC, AICc and BIC. They rank models by their best fit, and are not evidences."""

from typing import Any

import numpy as np

from nestcep.estimators.estimate import Score
from nestcep.estimators.posterior import Posterior, Seed
from nestcep.mcmc import draw_possible
from nestcep.model import Z_LIMIT, Model, Target, as_target
from nestcep.numerics.newton import climb

TOLERANCE = 1e-3
STARTS = 12


def information_criteria(model: Model | Target, samples: Any = None, *, seed: Seed = None) -> dict[str, Score]:
    """AIC = 2k − 2 ln L̂, AICc = AIC + 2k(k + 1) / (n − k − 1), BIC = k ln n − 2 ln L̂. Lower is better.

    L̂ is the highest likelihood within the prior's range, climbed to from the best of the `samples`; or, with no
    sampling at all, from the model's `starts` or the best of some prior draws. Collapsed parameters count in k
    and sit at their conditional mode. AICc and BIC are left out if the model gives neither `n_data` nor `pointwise`.
    """
    target, rng = as_target(model), np.random.default_rng(seed)
    if samples is not None:
        posterior = Posterior.of(target, samples, rng)
        target, candidates = posterior.target, posterior.z[:500]
    elif target.model.starts is not None:
        candidates = target.model.prior.to_normal(np.atleast_2d(target.model.starts))
    else:
        candidates = draw_possible(target, 2000 * target.ndim, rng)[0].z
    fit = _Fit(target)
    starts = candidates[np.argsort(-fit(candidates))[: STARTS if samples is None else 2]]
    best = max((climb(fit, start, tolerance=TOLERANCE) for start in starts), key=lambda mode: mode.log_p)
    k, n = fit.count(best.z)
    penalties: dict[str, float] = {"aic": 2 * k}
    if n:
        penalties |= {"aicc": 2 * k + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else np.inf, "bic": k * np.log(n)}
    diagnostics = {"max_log_l": best.log_p, "parameters": k, "data": n}
    return {name: Score(float(p - 2 * best.log_p), 2 * TOLERANCE, diagnostics) for name, p in penalties.items()}


class _Fit:
    """ln L of the data, given every parameter."""

    def __init__(self, target: Target) -> None:
        self.target, self.model = target, target.model

    def _parameters(self, z: np.ndarray) -> np.ndarray:
        theta, collapsed = self.model.prior.from_normal(np.clip(z, -Z_LIMIT, Z_LIMIT)), self.model.collapsed
        if collapsed is None:
            return theta
        return np.hstack([theta, collapsed.draw(theta, np.zeros((len(z), len(collapsed.names))))[0]])

    def __call__(self, z: np.ndarray) -> np.ndarray:
        if self.model.collapsed is None:
            return self.target.log_l(z)
        return self.model.collapsed.log_likelihood(self._parameters(z))

    def count(self, z: np.ndarray) -> tuple[int, int]:
        """The number of parameters, less the hyperparameters that the likelihood ignores; and the number of data."""
        model, (best, other) = self.model, self._parameters(np.array([z, z - 0.01 * np.sign(z) - 0.1 * z]))
        points = np.vstack([best, np.where(np.eye(len(best), dtype=bool), other, best)])
        log_l = (model.collapsed or model).log_likelihood(points)
        ignored = np.abs(log_l[1 : 1 + model.ndim] - log_l[0]) < 1e-13 * abs(log_l[0])
        n_data = model.n_data or (model.pointwise(points).shape[1] if model.pointwise else 0)
        return len(best) - int(ignored.sum()), n_data
