"""Results as other packages' objects. Each package is imported only when it is asked for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nestcep.engines.run import NestedRun
from nestcep.model import Model, Samples
from nestcep.numerics.arviz_import import import_arviz


def convergence(chains: Mapping[str, np.ndarray]) -> dict[str, dict[str, float]]:
    """ArviZ's R-hat and bulk effective sample size, of each array (chains, draws) that varies.

    R-hat is the larger of the rank-normalised one, which sees chains with different centres, and the folded one,
    which sees different widths (Vehtari et al. 2021).
    """
    arviz = import_arviz()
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
    posterior = {name: values[None] for name, values in samples.items()}
    return import_arviz().from_dict(posterior, log_likelihood=log_likelihood)


def to_anesthetic(run: NestedRun, names: Sequence[str]) -> Any:
    from anesthetic import NestedSamples

    columns = list(names[: run.points.shape[1]])
    return NestedSamples(
        run.points.copy(), columns=columns, logL=run.log_l.copy(), logL_birth=run.log_l_birth.copy(), logzero=-1e300
    )
