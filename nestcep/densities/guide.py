"""The guide: a density q that covers the posterior, and that an engine can take as its prior."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import lgamma

import numpy as np

from nestcep.densities.fitting import MAX_COMPONENTS, MixtureFitter
from nestcep.densities.mixture import Mixture, shares
from nestcep.densities.warp import Warp
from nestcep.model.target import Z_LIMIT, Draws, Target
from nestcep.numerics.weights import LOG_2PI, log_standard_normal, resample
from nestcep.priors import from_cube

PRIOR_SHARE, HEAVY_SHARE, BACKSTOP_SHARE = 0.03, 0.35, 0.12
DEGREES_OF_FREEDOM = 4
SPREAD = 0.45
# What a warp must gain in mean log density, in nats, to be worth its time.
WARP_COST = 0.1
# With fewer effective points, a warp's curves pass through them all and leave no width.
FEWEST_FOR_WARP = 60
# A z so far out that the target gives it no likelihood.
DISCARDED = Z_LIMIT + 1


class Density(ABC):
    """A density of z that can guide a run. It may discard some of its mass, by mapping it to `DISCARDED`."""

    cube_size: int
    # How many draws a refit needs, against a `Guide` of the same dimension.
    appetite = 1

    @abstractmethod
    def transform(self, cube: np.ndarray) -> np.ndarray:
        """z (n, ndim), distributed as q if the points (n, cube_size) are uniform."""

    @abstractmethod
    def log_density(self, z: np.ndarray) -> np.ndarray:
        """ln q (n,) at points (n, ndim)."""

    @abstractmethod
    def refit(
        self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int
    ) -> "Density":
        """A density of the same kind for points whose weights sum to one, at this `step` of an adaptation."""

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self.transform(rng.random((size, self.cube_size)))

    def draw(self, target: Target, size: int, rng: np.random.Generator, *, full: bool) -> Draws:
        """`size` weighted draws; `full` weighs a collapsed model by its full likelihood."""
        batches = (self.sample(min(size - first, 8192), rng) for first in range(0, size, 8192))
        return Draws.join([target.weigh(z, self.log_density(z), rng, full=full) for z in batches])


@dataclass(frozen=True)
class Guide(Density):
    """A warped mixture, widened, with Student-t twins of its components and the prior mixed in.

    Widths grow by 1 + `spread` / √ndim, which costs about the same efficiency in any dimension.
    A fitted warp can extrapolate badly, so it comes with an unwarped `backstop`, which is mixed in too.
    """

    mixture: Mixture
    warp: Warp = field(default_factory=Warp)
    spread: float = SPREAD
    backstop: "Guide | None" = None

    @classmethod
    def fit(
        cls,
        z: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
        *,
        periodic: tuple[int, ...] = (),
        spread: float = SPREAD,
        try_warp: bool = False,
        most: int = MAX_COMPONENTS,
        earlier: "Guide | None" = None,
    ) -> "Guide":
        """From points (n, ndim) whose weights (n,) sum to one, with at `most` so many components."""
        size = 2000 + 200 * z.shape[1]
        kept, counts = np.unique(resample(weights, size, rng), return_counts=True)
        z, weights = z[kept], counts * size / np.square(counts).sum()
        warps = [Warp.unwrapping(z, weights, periodic)]
        if try_warp and weights.sum() > FEWEST_FOR_WARP:
            warps.append(warps[0].gaussianising(z, weights))
        start = earlier.mixture.responsibilities(earlier.warp.forward(z)[0])[0] if earlier else None
        fits: list[tuple[float, Guide]] = []
        for warp in warps:
            y, log_jacobian = warp.forward(z)
            mixture, score = MixtureFitter(y, weights, rng, most).fit(start)
            knot_count = 0 if warp.knots is None else warp.knots.size + 7 * len(warp.couplings)
            # Light components get more than their due, in case their weight was underrated.
            mixture = Mixture(mixture.weights + 0.1 / mixture.size, mixture.means, mixture.covariances)
            guide = cls(mixture, warp, spread, fits[0][1] if fits else None)
            fits.append(
                (
                    score + (weights @ log_jacobian - knot_count) / weights.sum() - WARP_COST * bool(fits),
                    guide,
                )
            )
        return max(fits, key=lambda fit: fit[0])[1]

    def refit(self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int) -> "Guide":
        try_warp = step % 2 == 0 or self.warp.knots is not None
        return self.fit(
            z, weights, rng, periodic=tuple(self.warp.turns), spread=spread, try_warp=try_warp, earlier=self
        )

    @property
    def cube_size(self) -> int:  # type: ignore[override]
        """One coordinate per parameter; one each for backstop, component and kind; two for the t scale."""
        return self.mixture.ndim + 5

    @property
    def _width(self) -> float:
        return 1 + self.spread / np.sqrt(self.mixture.ndim)

    def transform(self, cube: np.ndarray) -> np.ndarray:
        noise, components, kind = from_cube(cube[:, :-5]), self.mixture.pick(cube[:, -4]), cube[:, -3]
        chi_squared = -2 * np.log(np.clip(cube[:, -2] * cube[:, -1], 1e-300, 1 - 1e-16))  # four degrees of freedom
        scale = self._width * np.where(kind < HEAVY_SHARE, np.sqrt(DEGREES_OF_FREEDOM / chi_squared), 1)
        y = self.mixture.means[components] + self.mixture.offsets(components, noise * scale[:, None])
        z = np.where(kind[:, None] > 1 - PRIOR_SHARE, noise, self.warp.backward(y))
        if self.backstop is not None:
            z[cube[:, -5] < BACKSTOP_SHARE] = self.backstop.transform(cube[cube[:, -5] < BACKSTOP_SHARE])
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        ndim, nu = self.mixture.ndim, DEGREES_OF_FREEDOM
        y, log_jacobian = self.warp.forward(z)
        radii = self.mixture.squared_radii(y) / self._width**2
        heights = self.mixture.log_heights[:, None] - ndim * np.log(self._width)
        light = np.log(1 - HEAVY_SHARE - PRIOR_SHARE) - ndim / 2 * LOG_2PI
        heavy = np.log(HEAVY_SHARE) + lgamma((nu + ndim) / 2) - lgamma(nu / 2) - ndim / 2 * np.log(nu * np.pi)
        fitted = np.logaddexp(
            light + shares(heights - radii / 2)[1],
            heavy + shares(heights - (nu + ndim) / 2 * np.log1p(radii / nu))[1],
        )
        log_q = np.logaddexp(fitted + log_jacobian, np.log(PRIOR_SHARE) + log_standard_normal(z))
        if self.backstop is None:
            return log_q
        return np.logaddexp(np.log1p(-BACKSTOP_SHARE) + log_q, np.log(BACKSTOP_SHARE) + self.backstop.log_density(z))
