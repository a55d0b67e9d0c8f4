"""Checked Bayesian evidences and model averaging for astronomers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nestcep.version import __version__

if TYPE_CHECKING:
    from nestcep import cepheid, estimators, fourier, planets, priors
    from nestcep.comparison.api import compare, evidence, rank
    from nestcep.comparison.result import Comparison, load
    from nestcep.errors import InputError, LikelihoodError
    from nestcep.model.linear import LinearGaussian
    from nestcep.model.model import Collapsed, Model
    from nestcep.results.evidence import Evidence

# Names load on first use, so that `import nestcep` and `nestcep --help` stay instant.
_HOMES = {
    "Collapsed": "model.model",
    "Comparison": "comparison.result",
    "Evidence": "results.evidence",
    "InputError": "errors",
    "LikelihoodError": "errors",
    "LinearGaussian": "model.linear",
    "Model": "model.model",
    "compare": "comparison.api",
    "evidence": "comparison.api",
    "load": "comparison.result",
    "rank": "comparison.api",
}
_PACKAGES = "cepheid", "estimators", "fourier", "planets", "priors"
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"nestcep.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"nestcep.{name}")
    raise AttributeError(f"module 'nestcep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
