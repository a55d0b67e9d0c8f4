"""The prior of all of a model's parameters: named priors, or the user's own cube transform.

Arrays of points have shape (n, ndim). z = Φ⁻¹(u) is the space in which any prior is a standard normal.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nestcep.errors import Declined, InputError
from nestcep.priors import Given, Prior, as_prior, from_cube, to_cube

Batched = Callable[[np.ndarray], np.ndarray]
# A start whose |z| is beyond the first number is on or outside the prior's edge, and is moved in to the second.
FARTHEST, NEAR_EDGE = 8.0, 3.0


class NamedPriors:
    """Priors by parameter name, each conditional on those before it."""

    def __init__(self, priors: Mapping[Any, Any]) -> None:
        self.names: tuple[str, ...] = ()
        self.blocks: dict[str, tuple[Prior, int | slice]] = {}
        for key, candidate in priors.items():
            prior = as_prior(candidate, key)
            names = (key,) if isinstance(key, str) else tuple(key)
            if len(names) != prior.size:
                raise InputError(f"{prior!r} has {prior.size} parameter(s), but is given for {key!r}.")
            for argument in prior.arguments:
                if isinstance(argument, str) and argument not in self.names:
                    raise InputError(f"the prior of {key!r} depends on {argument!r}, which must come before it.")
            first = len(self.names)
            columns = slice(first, first + prior.size) if prior.joint else first
            self.blocks[names[0] if len(names) == 1 else f"{names[0]}…{names[-1]}"] = (prior, columns)
            self.names += names

    def given(self, theta: np.ndarray) -> Given:
        """The parameters by name."""
        return dict(zip(self.names, theta.T, strict=True))

    def _each(self, theta: np.ndarray) -> Iterator[tuple[Prior, int | slice, Given]]:
        given = self.given(theta)
        return ((prior, columns, given) for prior, columns in self.blocks.values())

    def from_normal(self, z: np.ndarray) -> np.ndarray:
        theta = np.full(z.shape, np.nan)
        for prior, columns, given in self._each(theta):
            theta[:, columns] = prior.from_normal(z[:, columns], given)
        return theta

    def to_normal(self, theta: np.ndarray) -> np.ndarray:
        return np.column_stack([prior.to_normal(theta[:, at], given) for prior, at, given in self._each(theta)])

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        return np.sum([prior.log_density(theta[:, at], given) for prior, at, given in self._each(theta)], axis=0)

    def log_density_of(self, names: Sequence[str], theta: np.ndarray) -> np.ndarray | float:
        """ln of the product of some parameters' own priors."""
        members = {key: set(np.ravel(np.array(self.names)[at])) for key, (_, at) in self.blocks.items()}
        if any(own & set(names) and not own <= set(names) for own in members.values()):
            raise Declined("a nested parameter shares its prior with others; pass null_model= instead.")
        blocks = (self.blocks[key] for key, own in members.items() if own <= set(names))
        return sum((prior.log_density(theta[:, at], self.given(theta)) for prior, at in blocks), start=0.0)

    def describe(self) -> dict[str, str]:
        return {name: repr(prior) for name, (prior, _) in self.blocks.items()}


class CubeTransform:
    """A prior given as a function of the unit cube, with its density and inverse if the user has them."""

    def __init__(
        self, names: Sequence[str], transform: Batched, log_prior: Batched | None, inverse: Batched | None
    ) -> None:
        self.names = tuple(names)
        self._transform, self._log_prior, self._inverse = transform, log_prior, inverse

    def from_normal(self, z: np.ndarray) -> np.ndarray:
        theta = self._transform(to_cube(z))
        if theta.shape != z.shape:
            raise InputError(
                f"prior_transform must return one value for each of the {len(self.names)} names, but for "
                f"{len(z)} points it gave shape {theta.shape}. Pass extra quantities as derived={{...}}."
            )
        return theta

    def to_normal(self, theta: np.ndarray) -> np.ndarray:
        if self._inverse is None:
            raise Declined("this needs the prior's inverse: pass inverse_transform= to Model.from_transform.")
        return from_cube(self._inverse(theta))

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        if self._log_prior is None:
            raise Declined("this needs the prior's density: pass log_prior= to Model.from_transform.")
        return self._log_prior(theta)

    def log_density_of(self, names: Sequence[str], theta: np.ndarray) -> float:
        if names:
            raise Declined("a cube transform hides each parameter's own prior: pass null_model= with its log_prior.")
        return 0.0

    def describe(self) -> dict[str, str]:
        return dict.fromkeys(self.names, "from the cube transform")


def locate(prior: NamedPriors | CubeTransform, theta: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Points z (n, ndim) at or near the parameters `theta`, from which to start a search.

    Where a parameter is NaN, it keeps its value at the given `z`. One that lies outside its prior goes to the
    prior's edge. A cube transform with no inverse is inverted by bisection, one coordinate at a time.
    """
    try:
        with np.errstate(invalid="ignore", divide="ignore"):
            found = prior.to_normal(np.where(np.isnan(theta), prior.from_normal(z), theta))
    except Declined:
        found = z.copy()
        for column, wanted in enumerate(theta.T):
            found[:, column] = np.where(np.isnan(wanted), z[:, column], _bisect(prior, found, column, wanted))
    return np.where(np.abs(found) < FARTHEST, found, NEAR_EDGE * np.sign(np.nan_to_num(found)))


def _bisect(prior: NamedPriors | CubeTransform, z: np.ndarray, column: int, wanted: np.ndarray) -> np.ndarray:
    """The z of one `column` at which that parameter, which may rise or fall with it, has the `wanted` values."""

    def value_at(coordinate: np.ndarray | float) -> np.ndarray:
        trial = z.copy()
        trial[:, column] = coordinate
        return prior.from_normal(trial)[:, column]

    rising, middle = value_at(1.0) > value_at(-1.0), np.zeros(len(z))
    for step in FARTHEST / 2.0 ** np.arange(50):
        middle += np.where((value_at(middle) < wanted) == rising, step, -step) / 2
    return np.where(np.abs(middle) < 0.999 * FARTHEST, middle, 2 * middle)
