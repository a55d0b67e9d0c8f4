"""A model's evidence from a nested neighbour's, by the Savage-Dickey ratio between them."""

from collections.abc import Mapping

import numpy as np

from nestcep.errors import Declined, InputError
from nestcep.estimators import Estimate, savage_dickey, savage_dickey_conditional
from nestcep.estimators.posterior import distinct
from nestcep.model.model import Model
from nestcep.results.evidence import NEGLIGIBLE, UNVERIFIED, Evidence

NO_NEIGHBOUR = "no model in the comparison nests this one or is nested in it; say so with nests= on the larger model."
MAX_SAMPLES = 1500


def check_nests(models: Mapping[str, Model]) -> None:
    """Refuse a mistaken `nests` before any sampling is spent."""
    for model in models.values():
        for name, null in model.nests.items():
            if name in models and not callable(null):
                if not 1 <= len(null) <= 2:
                    raise InputError(f"model {model.name!r}: nests can fix one or two parameters.")
                for parameter in *null, *models[name].names:
                    model.index(parameter)


def _ratio(larger: Evidence, smaller: Evidence, budget: float) -> Estimate | str:
    """ln(Z of smaller / Z of larger), or why it cannot be had."""
    assert larger.model is not None
    null = larger.model.nests[smaller.name]
    try:
        if not callable(null):
            return savage_dickey(
                larger.model, larger.samples, null, null_model=smaller.model, max_calls=budget - larger.calls
            )
        theta, weights = distinct(larger.samples.columns(larger.model.names)[:MAX_SAMPLES])
        return savage_dickey_conditional(null(theta), weights)
    except Declined as reason:
        return str(reason)


def estimate_from_neighbours(
    evidences: Mapping[str, Evidence], known: dict[tuple[Evidence, str], Estimate | str], budget: float
) -> dict[str, tuple[Estimate | str, str]]:
    """For each model that carries weight: the most precise estimate of its ln Z and the neighbour that gave it, or
    else the reason why there is none. `known` keeps the ratios from call to call."""
    found: dict[str, tuple[Estimate | str, str]] = {
        n: (NO_NEIGHBOUR, "") for n, e in evidences.items() if e.verdict != NEGLIGIBLE
    }
    for larger in evidences.values():
        for smaller in (evidences[name] for name in (larger.model.nests if larger.model else ()) if name in evidences):
            for own, other, sign in (smaller, larger, 1), (larger, smaller, -1):
                if own.name not in found or other.verdict == UNVERIFIED:
                    continue
                if (larger, smaller.name) not in known:
                    known[larger, smaller.name] = _ratio(larger, smaller, budget)
                estimate = ratio = known[larger, smaller.name]
                if isinstance(ratio, Estimate):
                    error = float(np.hypot(other.log_z_err, ratio.log_z_err))
                    estimate = Estimate(other.log_z + sign * ratio.log_z, error, ratio.diagnostics)
                if getattr(estimate, "log_z_err", np.inf) <= getattr(found[own.name][0], "log_z_err", np.inf):
                    found[own.name] = estimate, other.name
    return found
