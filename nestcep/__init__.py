"""Checked Bayesian evidences and model averaging for astronomers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from nestcep import cepheid, estimators, fourier, planets, priors
    from nestcep.comparison.api import compare, evidence, load, rank
    from nestcep.comparison.result import Comparison
    from nestcep.errors import InputError, LikelihoodError
    from nestcep.model.model import Collapsed, Model
    from nestcep.results.evidence import Evidence

__all__ = [
    "Collapsed",
    "Comparison",
    "Evidence",
    "InputError",
    "LikelihoodError",
    "Model",
    "cepheid",
    "compare",
    "estimators",
    "evidence",
    "fourier",
    "load",
    "planets",
    "priors",
    "rank",
]

# Names load on first use, so that `import nestcep` and `nestcep --help` stay instant.
_HOMES = {
    "Collapsed": "model.model",
    "Comparison": "comparison.result",
    "Evidence": "results.evidence",
    "InputError": "errors",
    "LikelihoodError": "errors",
    "Model": "model.model",
    "compare": "comparison.api",
    "evidence": "comparison.api",
    "load": "comparison.api",
    "rank": "comparison.api",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"nestcep.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"nestcep.{name}")
    raise AttributeError(f"module 'nestcep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
