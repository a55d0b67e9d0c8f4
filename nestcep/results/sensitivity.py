"""How results move when a prior is widened or narrowed, by reweighting the posterior samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nestcep.errors import Declined
from nestcep.model import NamedPriors
from nestcep.numerics.weights import PARETO_LIMIT, effective_size, log_sum, normalise, pareto_k
from nestcep.priors import Given, GPrior, Polar, Prior
from nestcep.results.evidence import ModelFit

# Models below the first probability cannot make a row unreliable, and those below the second are left as they are.
MATTERS, IGNORED = 1e-3, 1e-12
FEWEST_EFFECTIVE = 0.05


def _log_ratio(prior: Prior, x: np.ndarray, given: Given, factor: float) -> np.ndarray:
    """ln of the stretched prior over the prior, at samples x.

    The stretch is in the logarithm for priors of scale. It is about the median, or about zero for a prior that
    starts there. Raises `Declined` if it opens ground beyond a wall that the posterior touches.
    """
    if isinstance(prior, Polar):
        return _log_ratio(prior.radius, x[:, 0], given, factor)
    if isinstance(prior, GPrior):
        return prior.log_density(x / factor, given) - prior.size * np.log(factor) - prior.log_density(x, given)
    low, median, high = (prior.from_normal(np.full(len(x), z), given) for z in (-30.0, 0.0, 30.0))
    origin = prior.log_origin
    forward = (lambda v: v) if origin is None else (lambda v: np.log(np.maximum(v + origin, 1e-300)))
    from_zero = origin != 0 and np.abs(low).max() < 1e-12 * np.abs(median).max()
    y, anchor = forward(x), forward(0.0 if from_zero else median)
    for wall in [high] if from_zero else [low, high]:
        if factor > 1 and np.abs(forward(wall) - y).min() < 0.3 * y.std():
            raise Declined("the posterior reaches the prior's edge")
    pulled = anchor + (y - anchor) / factor
    source, log_slope = (pulled, 0.0) if origin is None else (np.exp(pulled) - origin, pulled - y)
    return prior.log_density(source, given) + log_slope - np.log(factor) - prior.log_density(x, given)


def _reweigh(fit: ModelFit, name: str, factor: float) -> np.ndarray:
    """ln of each sample's weight."""
    model = fit.model
    assert model is not None
    if name not in fit.priors:
        return np.zeros(len(fit.samples.array))
    if not isinstance(model.prior, NamedPriors):
        raise Declined("a cube transform hides each parameter's own prior")
    theta, (prior, columns) = fit.samples.columns(model.names), model.prior.blocks[name]
    return _log_ratio(prior, theta[:, columns], model.prior.given(theta), factor)


def _row(fits: Sequence[ModelFit], log_p: np.ndarray, name: str, factor: float, quantity: str | None) -> list[float]:
    """The new probabilities, then the quantity's new mean and standard deviation."""
    changes, moments = np.zeros(len(fits)), np.full((len(fits), 2), np.nan)
    for index, (fit, probability) in enumerate(zip(fits, normalise(log_p), strict=True)):
        if probability < IGNORED:
            continue
        try:
            log_w = _reweigh(fit, name, factor)
            enough = effective_size(log_w) > FEWEST_EFFECTIVE * len(log_w)
            # A heavy tail is harmless while no weight is large.
            if not enough or (pareto_k(log_w) > PARETO_LIMIT and normalise(log_w).max() > 0.01):
                raise Declined("too few samples lie where the new prior has its weight")
        except Declined:
            if probability > MATTERS:
                raise
            log_w = np.zeros(len(fit.samples.array))
        changes[index] = log_sum(log_w) - np.log(len(log_w))
        if quantity is not None and quantity in fit.samples:
            moments[index] = normalise(log_w) @ fit.samples[quantity][:, None] ** [1, 2]
    has = ~np.isnan(moments[:, 0])
    mean, square = normalise((log_p + changes)[has]) @ moments[has] if has.any() else (np.nan, np.nan)
    return [*normalise(log_p + changes), mean, np.sqrt(np.maximum(square - mean**2, 0))]


def sensitivity(
    fits: Sequence[ModelFit], log_p: np.ndarray, quantity: str | None, factors: Sequence[float]
) -> list[dict[str, Any]]:
    """A row for the priors as they are, and one for each prior and factor. `log_p` is ln(model prior × Z)."""
    if any(fit.model is None for fit in fits):
        raise Declined("a loaded result has no priors to change. Ask for the table before saving.")
    columns = [*(f"P({fit.name})" for fit in fits), "mean", "sd"]
    names = dict.fromkeys(name for fit in fits for name in fit.priors)
    rows = []
    for name, factor in [("as given", 1.0), *((name, factor) for name in names for factor in factors)]:
        try:
            values, note = _row(fits, log_p, name, factor, quantity), ""
        except Declined as reason:
            values, note = [np.nan] * len(columns), f"not reliable: {reason}; run again with that prior"
        numbers = dict(zip(columns[: None if quantity else -2], values, strict=False))
        rows.append({"prior": name, "width": factor, **numbers, "note": note})
    return rows
