"""Results as other packages' objects. Each package is imported only when it is asked for."""

import warnings
from collections.abc import Sequence
from typing import Any

from nestcep.model import Model
from nestcep.samples import Samples
from nestcep.sampling.run import NestedRun


def to_arviz(samples: Samples, model: Model | None) -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz

    log_likelihood = None
    if model is not None and model.pointwise is not None:
        log_likelihood = {"data": model.pointwise(samples.columns(model.all_names))[None]}
    return arviz.from_dict({name: values[None] for name, values in samples.items()}, log_likelihood=log_likelihood)


def to_anesthetic(run: NestedRun, names: Sequence[str]) -> Any:
    from anesthetic import NestedSamples

    columns = list(names[: run.points.shape[1]])
    return NestedSamples(
        run.points.copy(),
        columns=columns,
        logL=run.log_l.copy(),
        logL_birth=run.log_l_birth.copy(),
        logzero=-1e300,
    )
