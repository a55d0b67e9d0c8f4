"""Leave-one-out cross-validation: elpd = Σ ln p(yᵢ | the other data). Higher is better. It is not an evidence."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nestcep.densities import Guide, adapt
from nestcep.errors import Declined
from nestcep.estimators.density_ratio import posterior_mean
from nestcep.estimators.estimate import Estimate, Score
from nestcep.estimators.posterior import Posterior, Seed, as_array
from nestcep.model import Model, Target
from nestcep.numerics.arviz_import import import_arviz
from nestcep.numerics.weights import PARETO_LIMIT, log_sum, normalise
from nestcep.priors import Normal


def _pointwise(model: Model) -> Callable[[np.ndarray], np.ndarray]:
    if model.pointwise is None:
        raise Declined("cross-validation needs the likelihood of each datum: pass pointwise= to the model.")
    return model.pointwise


def _score(terms: Sequence[Estimate], **diagnostics: float) -> Score:
    values = np.array([term.log_z for term in terms])
    scatter = {"standard_error": float(np.sqrt(len(values)) * values.std()), "data": len(values)}
    return Score(float(values.sum()), float(np.linalg.norm([term.log_z_err for term in terms])), scatter | diagnostics)


def psis_loo(model: Model, samples: Any) -> Score:
    """By ArviZ's Pareto-smoothed importance sampling (Vehtari, Gelman & Gabry 2017), with no new likelihood fits.

    `diagnostics["unreliable"]` counts the data whose Pareto k is above 0.7; `refit_loo` gets those right.
    """
    with warnings.catch_warnings(action="ignore"):
        rows = as_array(samples, model.all_names)
        log_l = _pointwise(model)(rows).T
        log_w, k = import_arviz().psislw(-log_l)
    elpd = np.array([log_sum(row) for row in log_w + log_l])
    # All terms come from the same samples, so their errors are summed sample by sample; repeats count together.
    influence = (np.exp(log_w + log_l - elpd[:, None]) - np.exp(log_w)).sum(axis=0)
    error = np.linalg.norm(np.bincount(np.unique(rows, axis=0, return_inverse=True)[1], influence))
    score = _score([Estimate(x, 0) for x in elpd], unreliable=int((k > PARETO_LIMIT).sum()), pareto_k=float(k.max()))
    return Score(score.value, float(error), score.diagnostics)


def refit_loo(
    model: Model, samples: Any = None, *, points: Sequence[int] | None = None, draws: int = 4000, seed: Seed = None
) -> Score:
    """By fitting the posterior again without each datum (or each of `points`), and averaging its likelihood there."""
    pointwise, posterior = _pointwise(model), Posterior.of(model, samples, seed)
    rng, hidden = posterior.rng, len(model.all_names) - model.ndim

    def terms_at(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ln L of all the data and of each, at points that hold z and then the collapsed parameters' noise."""
        theta = posterior.target.model.prior.from_normal(x[:, : model.ndim])
        if model.collapsed is None:
            return posterior.target.log_l(x), pointwise(theta)
        linear, log_l = model.collapsed.draw(theta, x[:, model.ndim :])
        return log_l, pointwise(np.hstack([theta, linear]))

    def without(x: np.ndarray) -> np.ndarray:
        log_l, each = terms_at(x)
        return np.subtract(log_l, each[:, point], out=np.full(len(x), -np.inf), where=log_l > -np.inf)

    priors = {f"x{index}": Normal(0, 1) for index in range(model.ndim + hidden)}
    reduced = Target(Model(model.name, priors, without, vectorized=True))
    x = np.hstack([posterior.z, rng.standard_normal((len(posterior.z), hidden))])
    guide, terms = Guide.fit(x, posterior.weights, rng), []
    for point in range(terms_at(x[:1])[1].shape[1]) if points is None else points:
        drawn = adapt(reduced, [guide], rng).draw(reduced, draws, rng, full=False)
        weights = normalise(drawn.log_w)
        terms.append(posterior_mean(terms_at(drawn.z[weights > 0])[1][:, point], weights[weights > 0]))
    return _score(terms)
