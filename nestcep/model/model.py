"""A model: named parameters, their prior, and a likelihood."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nestcep.errors import InputError, LikelihoodError, unknown
from nestcep.model.joint_prior import Batched, CubeTransform, NamedPriors, locate
from nestcep.model.linear import LinearGaussian
from nestcep.model.tuning import Tuning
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


def _pure_numbers(values: Any) -> Any:
    """Log probabilities without the unit or mask that NumPy would silently drop.

    An astropy Quantity in km²/m² is a million times its value, and a masked number is no number.
    """
    if hasattr(values, "to_value"):
        try:
            return values.to_value("")
        except ValueError:
            raise LikelihoodError(
                f"a log probability has the unit {values.unit}, but must be a pure number. Divide each residual by "
                "its error, and take the logarithm of values without units."
            ) from None
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values


def _call(
    function: Callable[..., Any], vectorized: bool, convert: Callable[[Any], Any], points: np.ndarray, *more: Any
) -> np.ndarray:
    points = points.copy()  # users' functions often write into their argument
    if vectorized:
        return np.asarray(convert(function(points, *more)), float)
    values = [value if isinstance(value := function(point, *more), float) else convert(value) for point in points]
    try:
        return np.asarray(values, float)
    except ValueError:  # a one-parameter likelihood often gives shape (1,) here and a bare -inf there
        return np.asarray([np.squeeze(value) for value in values], float)


def _batched(function: Callable[..., Any] | None, vectorized: bool, convert: Callable[[Any], Any] = np.asarray) -> Any:
    """`function` for points (n, ndim), with `convert` applied to whatever it returns."""
    return None if function is None else partial(_call, function, vectorized, convert)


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
        Points (k, ndim) from which a climb reaches a mode that the searches from the prior might miss. Each set
        counts as one search, so a mode that both lead to has been found twice; choose the two in different ways.
    explorer
        The model's own search, in place of the general ones: `explorer(target, rng, effort, check)` returns a
        description and a `nestcep.densities.Density`. When `check` is true it must search in another way,
        which shares no starting point with the first. A higher `effort` asks for a new and larger search.
    tuning
        A `Tuning` that suits the explorer's kind of density.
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
        tuning: Tuning | None = None,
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
        self._log_likelihood: Batched = _batched(log_likelihood, vectorized, _pure_numbers)
        self.derived: dict[str, Batched] = {k: _batched(f, vectorized) for k, f in (derived or {}).items()}
        self.pointwise: Batched | None = _batched(pointwise, vectorized, _pure_numbers)
        self.predict: Callable[..., np.ndarray] | None = _batched(predict, vectorized)
        self.nests = {k: _batched(n, vectorized, _pure_numbers) if callable(n) else n for k, n in (nests or {}).items()}
        self.n_data = n_data
        self.starts, self.check_starts, self.explorer = starts, check_starts, explorer
        self.tuning, self.collapsed, self.labels = tuning or Tuning(), collapsed, dict(labels or {})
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
        transform, inverse = _batched(prior_transform, vectorized), _batched(inverse_transform, vectorized)
        prior = CubeTransform(names, transform, _batched(log_prior, vectorized, _pure_numbers), inverse)
        return cls(name, prior, log_likelihood, vectorized=vectorized, **options)

    @classmethod
    def from_linear(
        cls,
        name: str,
        priors: Mapping[Any, Any],
        linear: Sequence[str],
        fit: Callable[[np.ndarray], LinearGaussian],
        *,
        vectorized: bool = False,
        **options: Any,
    ) -> "Model":
        """A model whose parameters named in `linear` are integrated out exactly, and drawn afterwards.

        `fit(theta)` gives their `LinearGaussian` at the other parameters, which are those of `priors`.
        """

        def fits(points: np.ndarray) -> Iterable[tuple[Any, LinearGaussian]]:
            return [(slice(None), fit(points.copy()))] if vectorized else enumerate(map(fit, points.copy()))

        def draw(points: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            beta, log_evidence = np.empty(noise.shape), np.empty(len(points))
            for rows, own in fits(points):
                if len(own.prior[1].T) != len(linear):
                    raise InputError(f"model {name!r}: the design needs one column for each of {', '.join(linear)}.")
                beta[rows], log_evidence[rows] = own.draw(noise[rows])[0], own.log_evidence
            return beta, log_evidence

        def full(points: np.ndarray) -> np.ndarray:
            theta, beta = np.hsplit(points, [-len(linear)])
            return np.hstack([own.log_likelihood(beta[rows]) for rows, own in fits(theta)])

        options |= {"vectorized": vectorized, "collapsed": Collapsed(tuple(linear), draw, full)}
        return cls(name, priors, lambda theta: fit(theta).log_evidence, **options)

    def through(self, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> "Model":
        """This model with its batched likelihoods wrapped, to be counted, recorded or spread over workers."""
        wrapped = copy(self)
        wrapped._log_likelihood = wrap(self._log_likelihood)
        if self.collapsed is not None:
            draw, full = wrap(self.collapsed.draw), wrap(self.collapsed.log_likelihood)
            wrapped.collapsed = replace(self.collapsed, draw=draw, log_likelihood=full)
        return wrapped

    def index(self, parameter: str) -> int:
        """The column of a parameter."""
        if parameter not in self.names:
            raise InputError(f"model {self.name!r}: {unknown('parameter', parameter, self.names)}")
        return self.names.index(parameter)

    def located_starts(self) -> list[np.ndarray]:
        """`starts` and `check_starts` as points z (k, ndim), with k = 0 for a set that was not given."""
        given = [np.reshape([] if x is None else x, (-1, self.ndim)) for x in (self.starts, self.check_starts)]
        return [locate(self.prior, theta, np.zeros(theta.shape)) if len(theta) else theta for theta in given]

    def prior_transform(self, u: np.ndarray) -> np.ndarray:
        """Parameters at points of the unit cube, (ndim,) or (n, ndim)."""
        return self.prior.from_normal(from_cube(np.atleast_2d(u))).reshape(np.shape(u))

    def log_likelihood(self, theta: np.ndarray, on_wall: np.ndarray | bool = False) -> np.ndarray:
        """ln L at parameters (ndim,) or (n, ndim). NaN and +inf raise a `LikelihoodError`.

        Points that are `on_wall` have been rounded onto the prior's edge, where a likelihood may be singular.
        """
        points = np.atleast_2d(np.asarray(theta, float))
        try:
            with np.errstate(all="ignore" if np.any(on_wall) else None):
                log_l = self._log_likelihood(points)
        except (IndexError, TypeError) as error:
            error.add_note(f"nestcep passes the parameters as an array, in this order: {', '.join(self.names)}.")
            raise
        return self.checked(log_l, points, on_wall).reshape(np.shape(theta)[:-1])[()]

    def fingerprint(self, z: np.ndarray) -> np.ndarray:
        """The parameters and ln L (n, ndim + 1) at points z, by which to tell whether two models are the same."""
        if not len(z):
            return np.empty((0, self.ndim + 1))
        theta = self.prior.from_normal(z)
        return np.column_stack([theta, self.log_likelihood(theta)])

    def checked(self, log_l: np.ndarray, theta: np.ndarray, on_wall: np.ndarray | bool) -> np.ndarray:
        """`log_l` as (n,), if it is one valid log probability for each of the points (n, ndim)."""
        if log_l.size != len(theta):
            raise LikelihoodError(
                f"the likelihood of model {self.name!r} must give one number for each point, but for {len(theta)} "
                f"points it gave shape {log_l.shape}. Sum over the data, and check the vectorized= option."
            )
        log_l = _pure_numbers(log_l).ravel()
        log_l = np.where(on_wall & ~np.isfinite(log_l), -np.inf, log_l)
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
