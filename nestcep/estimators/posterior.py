"""Users' posterior samples, brought into the samplers' coordinates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nestcep.densities import Guide, adapt
from nestcep.errors import Declined, InputError
from nestcep.model import Z_LIMIT, Model, Samples, Target, as_target
from nestcep.numerics.weights import normalise, resample
from nestcep.priors import Normal
from nestcep.search.populations import explore_nested, usual_walkers

Seed = int | np.random.Generator | None


def as_array(samples: Any, names: Sequence[str]) -> np.ndarray:
    """(n, len(names)) from a mapping or table by name, or from an array whose first columns they are."""
    if isinstance(samples, Mapping) or hasattr(samples, "columns"):
        if missing := [name for name in names if name not in getattr(samples, "names", samples.keys())]:
            raise InputError(f"the samples lack {', '.join(missing)}.")
        samples = np.column_stack([np.ravel(samples[name]) for name in names])
    array = np.asarray(samples, float)
    if array.ndim == 1 and len(names) == 1:
        array = array[:, None]
    if array.ndim != 2 or array.shape[1] < len(names) or len(array) < 100 or not np.isfinite(array).all():
        raise InputError(f"samples must be finite, of shape (100 or more, {len(names)}); these are {array.shape}.")
    return array[:, : len(names)]


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in their order without repeats, and weights that sum to one."""
    _, first, counts = np.unique(rows, axis=0, return_index=True, return_counts=True)
    return rows[np.sort(first)], counts[np.argsort(first)] / len(rows)


@dataclass(frozen=True)
class Posterior:
    """Distinct samples z (n, ndim) of a target, with weights (n,) that sum to one."""

    target: Target
    z: np.ndarray
    weights: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, model: Model | Target, samples: Any, seed: Seed) -> "Posterior":
        target, rng = as_target(model), np.random.default_rng(seed)
        if samples is None:
            cloud = explore_nested(target, usual_walkers(target.ndim), rng)
            guide = adapt(target, [cloud.guide(target.model.periodic, rng)], rng)
            draws = guide.draw(target, 20_000, rng, full=False)
            z = draws.z[resample(normalise(draws.log_w), 4000, rng)]
        elif isinstance(samples, Samples) and samples.z is not None:
            z = samples.z
        else:
            theta = as_array(samples, target.model.names)
            try:
                z = target.model.prior.to_normal(theta)
            except Declined:
                target = Target(_with_normal_prior(target.model, theta))
                z = target.model.prior.to_normal(theta)
            if not np.isfinite(z).all() or np.abs(z).max() > Z_LIMIT:
                raise InputError("some samples lie outside the model's prior. Check the order of the columns.")
        return cls(target, *distinct(z), rng)

    def guide(self) -> Guide:
        return Guide.fit(self.z, self.weights, self.rng, periodic=self.target.model.periodic, try_warp=True)


def _with_normal_prior(model: Model, theta: np.ndarray) -> Model:
    """The same posterior and evidence under a Gaussian stand-in prior, for a prior with a density but no inverse."""
    try:
        model.prior.log_density(theta[:1])
    except Declined:
        raise Declined(
            "samples from elsewhere need log_prior= or inverse_transform= in Model.from_transform."
        ) from None

    def log_likelihood(points: np.ndarray) -> np.ndarray:
        log_l = model.prior.log_density(points) - stand_in.prior.log_density(points)
        if (possible := log_l > -np.inf).any():
            log_l[possible] += model.log_likelihood(points[possible])
        return log_l

    priors = {name: Normal(x.mean(), 3 * x.std()) for name, x in zip(model.names, theta.T, strict=True)}
    stand_in = Model(model.name, priors, log_likelihood, vectorized=True)
    return stand_in
