"""A model: named parameters, their prior, and a likelihood."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nestcep.errors import InputError, LikelihoodError, unknown
from nestcep.model.joint_prior import Batched, CubeTransform, NamedPriors
from nestcep.priors import from_cube

MAX_PARAMETERS = 200
# Scripts write -1e30, -1e100 and the like for -inf.
IMPOSSIBLE = -1e25


@dataclass(frozen=True)
class Collapsed:
    """Parameters β that a model's likelihood has integrated out, perhaps approximately.

    `draw(theta, noise)` maps points (n, ndim) and standard normal noise (n, k) to draws of β (n, k) from a
    density g(β | θ), and ln[L(θ, β) π(β | θ) / g(β | θ)] (n,), with L the full likelihood. That ratio is an
    unbiased estimate of the true collapsed likelihood, so it can check the model's own, and replace it.
    `log_likelihood` is ln L at points (n, ndim + k).

    If the collapse is only `approximate`, it serves for exploring and for coarse runs, and every estimate of a
    verified evidence uses the full likelihood.
    """

    names: Sequence[str]
    draw: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    log_likelihood: Batched
    approximate: bool = False


def _call(function: Callable[..., Any], vectorized: bool, points: np.ndarray, *more: Any) -> np.ndarray:
    points = points.copy()  # users' functions often write into their argument
    if vectorized:
        return np.asarray(function(points, *more), float)
    values = [function(point, *more) for point in points]
    try:
        return np.asarray(values, float)
    except ValueError:  # a one-parameter likelihood often gives shape (1,) here and a bare -inf there
        return np.asarray([np.squeeze(value) for value in values], float)


def _batched(function: Callable[..., Any] | None, vectorized: bool) -> Any:
    return None if function is None else partial(_call, function, vectorized)


class Model:
    """A prior and a likelihood.

    Each function of the parameters takes an array (ndim,) in the order of `priors`, or (n, ndim) if `vectorized`.

    Parameters
    ----------
    priors
        A prior for each parameter name; a `GPrior` goes under a tuple of names.
    log_likelihood
        ln L with all its constants; −inf for an impossible point.
    periodic
        Names of the parameters whose range wraps round.
    derived
        Functions of the parameters, by name, to be sampled and averaged beside them.
    pointwise
        ln L of each datum, for cross-validation.
    n_data
        The number of data, for AICc and BIC, if there is no `pointwise`.
    predict
        `predict(theta, x)`, for averaged predictions.
    starts, check_starts
        Points (k, ndim) from which an optimiser reaches every mode. `starts` replaces the first exploration and
        `check_starts` the second, so the two must be chosen in different ways.
    explorer
        The model's own search, in place of both: `explorer(target, rng, effort, check)` returns a description and
        a `nestcep.densities.guide.Density`. It must search in another way when `check` is true.
    collapsed
        What the likelihood has integrated out. `derived`, `pointwise` and `predict` get those parameters too,
        after the others.
    nests
        Smaller models that this one contains, by name, for the Savage-Dickey check. Each entry gives the values
        that make this model that one, such as ``{"flat": {"slope": 0}}``. For collapsed parameters, it is instead a
        function of the others: ln[p(null | parameters, data) / π(null | parameters)].
    labels
        What tells this model from its siblings, such as ``{"order": 3}``.
    """

    def __init__(
        self,
        name: str,
        priors: Mapping[Any, Any] | CubeTransform,
        log_likelihood: Callable[..., Any],
        *,
        vectorized: bool = False,
        periodic: Sequence[str] = (),
        derived: Mapping[str, Callable[..., Any]] | None = None,
        pointwise: Callable[..., Any] | None = None,
        n_data: int | None = None,
        predict: Callable[..., Any] | None = None,
        starts: np.ndarray | None = None,
        check_starts: np.ndarray | None = None,
        explorer: Callable[..., tuple[str, Any]] | None = None,
        collapsed: Collapsed | None = None,
        nests: Mapping[str, Mapping[str, float] | Callable[..., Any]] | None = None,
        labels: Mapping[str, int | str] | None = None,
    ) -> None:
        self.name = str(name)
        self.prior = priors if isinstance(priors, CubeTransform) else NamedPriors(priors)
        self.names = self.prior.names
        self.ndim = len(self.names)
        self.all_names = self.names + tuple(collapsed.names if collapsed else ())
        self.vectorized = vectorized
        self._log_likelihood: Batched = _batched(log_likelihood, vectorized)
        self.derived: dict[str, Batched] = {k: _batched(f, vectorized) for k, f in (derived or {}).items()}
        self.pointwise: Batched | None = _batched(pointwise, vectorized)
        self.predict: Callable[..., np.ndarray] | None = _batched(predict, vectorized)
        self.nests = {k: _batched(n, vectorized) if callable(n) else n for k, n in (nests or {}).items()}
        self.n_data = n_data
        self.starts, self.check_starts, self.explorer = starts, check_starts, explorer
        self.collapsed, self.labels = collapsed, dict(labels or {})
        if not 1 <= self.ndim <= MAX_PARAMETERS:
            raise InputError(f"model {name!r} has {self.ndim} parameters; it needs 1 to {MAX_PARAMETERS}.")
        if len({*self.all_names, *self.derived}) < len(self.all_names) + len(self.derived):
            raise InputError(f"model {name!r} uses a parameter name twice.")
        self.periodic = tuple(map(self.index, [periodic] if isinstance(periodic, str) else periodic))

    @classmethod
    def from_transform(
        cls,
        name: str,
        names: Sequence[str],
        prior_transform: Callable[..., Any],
        log_likelihood: Callable[..., Any],
        *,
        vectorized: bool = False,
        log_prior: Callable[..., Any] | None = None,
        inverse_transform: Callable[..., Any] | None = None,
        **options: Any,
    ) -> "Model":
        """A model from the two functions that dynesty and ultranest take.

        `log_prior` (the prior's normalised density) and `inverse_transform` (parameters to cube) serve the
        estimators that need them. Other options are those of `Model`.
        """
        functions = (_batched(f, vectorized) for f in (prior_transform, log_prior, inverse_transform))
        return cls(name, CubeTransform(names, *functions), log_likelihood, vectorized=vectorized, **options)

    def through(self, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> "Model":
        """This model with its batched likelihoods wrapped, to be recorded or spread over workers."""
        wrapped = copy(self)
        wrapped._log_likelihood = wrap(self._log_likelihood)
        if self.collapsed is not None:
            wrapped.collapsed = replace(self.collapsed, draw=wrap(self.collapsed.draw))
        return wrapped

    def index(self, parameter: str) -> int:
        """The column of a parameter."""
        if parameter not in self.names:
            raise InputError(f"model {self.name!r}: {unknown('parameter', parameter, self.names)}")
        return self.names.index(parameter)

    def prior_transform(self, u: np.ndarray) -> np.ndarray:
        """Parameters at points of the unit cube, (ndim,) or (n, ndim)."""
        return self.prior.from_normal(from_cube(np.atleast_2d(u))).reshape(np.shape(u))

    def log_likelihood(self, theta: np.ndarray, on_wall: np.ndarray | bool = False) -> np.ndarray:
        """ln L at parameters (ndim,) or (n, ndim). NaN and +inf raise a `LikelihoodError`.

        Points that are `on_wall` have been rounded onto the prior's edge, where a likelihood may be singular.
        """
        points = np.atleast_2d(np.asarray(theta, float))
        try:
            log_l = self._log_likelihood(points)
        except (IndexError, TypeError) as error:
            error.add_note(f"nestcep passes the parameters as an array, in this order: {', '.join(self.names)}.")
            raise
        return self.checked(log_l, points, on_wall).reshape(np.shape(theta)[:-1])[()]

    def checked(self, log_l: np.ndarray, theta: np.ndarray, on_wall: np.ndarray | bool) -> np.ndarray:
        """`log_l` as (n,), if it is one valid log probability for each of the points (n, ndim)."""
        if log_l.size != len(theta):
            raise LikelihoodError(
                f"the likelihood of model {self.name!r} must give one number for each point, but for {len(theta)} "
                f"points it gave shape {log_l.shape}. Sum over the data, and check the vectorized= option."
            )
        log_l = np.where(on_wall & ~np.isfinite(log_l.ravel()), -np.inf, log_l.ravel())
        if not (valid := log_l < np.inf).all():
            first = int(np.argmin(valid))
            point = ", ".join(f"{name}={float(x)!r}" for name, x in zip(self.names, theta[first], strict=True))
            raise LikelihoodError(
                f"the likelihood of model {self.name!r} is {'NaN' if np.isnan(log_l[first]) else '+inf'} at "
                f"{point}. Return -inf where a point is impossible, or narrow the prior."
            )
        return np.where(log_l > IMPOSSIBLE, log_l, -np.inf)

    def __repr__(self) -> str:
        return f"Model({self.name!r}, parameters: {', '.join(self.names)})"
