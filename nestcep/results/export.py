"""Results as other packages' objects. Each package is imported only when it is asked for."""

import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from nestcep.engines.run import NestedRun
from nestcep.model import Model, Samples


def _arviz() -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return import_module("arviz")


def convergence(chains: Mapping[str, np.ndarray]) -> dict[str, dict[str, float]]:
    """ArviZ's R-hat and bulk effective sample size, of each array (chains, draws) that varies.

    R-hat is the larger of the rank-normalised one, which sees chains with different centres, and the folded one,
    which sees different widths (Vehtari et al. 2021).
    """
    arviz = _arviz()
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            name: {"r_hat": float(arviz.rhat(draws, method="rank")), "ess": float(arviz.ess(draws))}
            for name, draws in chains.items()
            if np.ptp(draws)
        }


def to_arviz(samples: Samples, model: Model | None) -> Any:
    log_likelihood = None
    if model is not None and model.pointwise is not None:
        log_likelihood = {"data": model.pointwise(samples.columns(model.all_names))[None]}
    return _arviz().from_dict({name: values[None] for name, values in samples.items()}, log_likelihood=log_likelihood)


def to_anesthetic(run: NestedRun, names: Sequence[str]) -> Any:
    from anesthetic import NestedSamples

    columns = list(names[: run.points.shape[1]])
    return NestedSamples(
        run.points.copy(), columns=columns, logL=run.log_l.copy(), logL_birth=run.log_l_birth.copy(), logzero=-1e300
    )
