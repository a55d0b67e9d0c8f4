"""The guide: a density q that covers the posterior, and that an engine can take as its prior."""

from dataclasses import dataclass, field
from math import lgamma

import numpy as np

from nestcep.priors import from_cube
from nestcep.sampling.fitting import MixtureFitter
from nestcep.sampling.mixture import Mixture, shares
from nestcep.sampling.target import Draws, Target
from nestcep.sampling.warp import Warp
from nestcep.weights import LOG_2PI, log_standard_normal, resample

PRIOR_SHARE, HEAVY_SHARE = 0.03, 0.35
DEGREES_OF_FREEDOM = 4
SPREAD = 0.45


@dataclass(frozen=True)
class Guide:
    """A warped mixture, widened, with Student-t twins of its components and the prior mixed in.

    Widths grow by 1 + `spread` / √ndim, which costs about the same efficiency in any dimension.
    """

    mixture: Mixture
    warp: Warp = field(default_factory=Warp)
    spread: float = SPREAD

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
        earlier: "Guide | None" = None,
    ) -> "Guide":
        """From points (n, ndim) whose weights (n,) sum to one."""
        size = 2000 + 200 * z.shape[1]
        kept, counts = np.unique(resample(weights, size, rng), return_counts=True)
        z, weights = z[kept], counts * size / np.square(counts).sum()
        warps = [Warp.unwrapping(z, weights, periodic)]
        if try_warp:
            warps.append(warps[0].gaussianising(z, weights))
        start = earlier.mixture.responsibilities(earlier.warp.forward(z)[0])[0] if earlier else None
        fits = []
        for warp in warps:
            y, log_jacobian = warp.forward(z)
            mixture, score = MixtureFitter(y, weights, rng).fit(start)
            knot_count = 0 if warp.knots is None else warp.knots.size + 7 * len(warp.couplings)
            fits.append((score + (weights @ log_jacobian - knot_count) / weights.sum(), mixture, warp))
        _, mixture, warp = max(fits, key=lambda fit: fit[0])
        # Light components get more than their due, in case their weight was underrated.
        return cls(
            Mixture(mixture.weights + 0.1 / mixture.size, mixture.means, mixture.covariances), warp, spread
        )

    @property
    def cube_size(self) -> int:
        """One coordinate per parameter, two that choose the component and its kind, and two for the t scale."""
        return self.mixture.ndim + 4

    @property
    def _width(self) -> float:
        return 1 + self.spread / np.sqrt(self.mixture.ndim)

    def transform(self, cube: np.ndarray) -> np.ndarray:
        """z (n, ndim), distributed as q if the points (n, cube_size) are uniform."""
        noise, components, kind = from_cube(cube[:, :-4]), self.mixture.pick(cube[:, -4]), cube[:, -3]
        chi_squared = -2 * np.log(
            np.clip(cube[:, -2] * cube[:, -1], 1e-300, 1 - 1e-16)
        )  # four degrees of freedom
        scale = self._width * np.where(kind < HEAVY_SHARE, np.sqrt(DEGREES_OF_FREEDOM / chi_squared), 1)
        y = self.mixture.means[components] + self.mixture.offsets(components, noise * scale[:, None])
        return np.where(kind[:, None] > 1 - PRIOR_SHARE, noise, self.warp.backward(y))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self.transform(rng.random((size, self.cube_size)))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """ln q (n,) at points (n, ndim)."""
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
        return np.logaddexp(fitted + log_jacobian, np.log(PRIOR_SHARE) + log_standard_normal(z))

    def draw(self, target: Target, size: int, rng: np.random.Generator, *, full: bool) -> Draws:
        """`size` weighted draws; `full` weighs a collapsed model by its full likelihood."""
        batches = (self.sample(min(size - first, 8192), rng) for first in range(0, size, 8192))
        return Draws.join([target.weigh(z, self.log_density(z), rng, full=full) for z in batches])
