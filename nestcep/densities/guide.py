"""The guide: a density q that covers the posterior, and that an engine can take as its prior."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import lgamma
from typing import Any

import numpy as np

from nestcep.densities.blend import Blend
from nestcep.densities.density import Density, StandardNormal, WeightedPoints
from nestcep.densities.fitting import MAX_COMPONENTS, MixtureFitter
from nestcep.densities.mixture import Mixture, shares
from nestcep.densities.warp import Warp
from nestcep.numerics.weights import LOG_2PI, resample
from nestcep.priors import from_cube

# The shares of a guide's draws that come from the prior and from its backstop, and of the rest from Student-t twins.
PRIOR_SHARE, BACKSTOP_SHARE, HEAVY_SHARE = 0.03, 0.12, 0.36
DEGREES_OF_FREEDOM = 4
INFLATION = 0.45
# A fit is made to the first number of resampled points, and the second for each dimension.
FIT_POINTS, FIT_POINTS_PER_DIMENSION = 2000, 200
# What a warp must gain in mean log density, in nats, to be worth its time.
WARP_COST = 0.1
NUMBERS_PER_COUPLING = 7
# With fewer effective points, a warp's curves pass through them all and leave no width.
FEWEST_FOR_WARP = 60


@dataclass(frozen=True)
class _HeavyTailed(Density):
    """A `mixture` of the warped coordinates, widened by the factor `width`, with a Student-t twin for each Gaussian."""

    mixture: Mixture
    warp: Warp
    width: float

    @property
    def cube_size(self) -> int:
        """One coordinate for each parameter, one for the component, one for the twin, and two for its scale."""
        return self.mixture.ndim + 4

    def transform(self, cube: np.ndarray) -> np.ndarray:
        noise, components = from_cube(cube[:, :-4]), self.mixture.pick(cube[:, -4])
        chi_squared = -2 * np.log(np.clip(cube[:, -2] * cube[:, -1], 1e-300, 1 - 1e-16))  # four degrees of freedom
        scale = self.width * np.where(cube[:, -3] < HEAVY_SHARE, np.sqrt(DEGREES_OF_FREEDOM / chi_squared), 1)
        offsets = self.mixture.offsets(components, noise * scale[:, None])
        return self.warp.backward(self.mixture.means[components] + offsets)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        ndim, nu = self.mixture.ndim, DEGREES_OF_FREEDOM
        y, log_jacobian = self.warp.forward(z)
        radii = self.mixture.squared_radii(y) / self.width**2
        heights = self.mixture.log_heights[:, None] - ndim * np.log(self.width)
        light = np.log(1 - HEAVY_SHARE) - ndim / 2 * LOG_2PI
        heavy = np.log(HEAVY_SHARE) + lgamma((nu + ndim) / 2) - lgamma(nu / 2) - ndim / 2 * np.log(nu * np.pi)
        return log_jacobian + np.logaddexp(
            light + shares(heights - radii / 2)[1], heavy + shares(heights - (nu + ndim) / 2 * np.log1p(radii / nu))[1]
        )


@dataclass(frozen=True)
class Guide(Density):
    """A warped mixture, widened, with Student-t twins of its components, blended with the prior.

    Widths grow by 1 + `inflation` / √ndim, which costs about the same efficiency in any dimension.
    A fitted warp can extrapolate badly, so it comes with an unwarped `backstop`, which is blended in too.
    """

    mixture: Mixture
    warp: Warp = field(default_factory=Warp)
    inflation: float = INFLATION
    backstop: "Guide | None" = None

    @classmethod
    def fit(
        cls,
        z: np.ndarray,
        weights: np.ndarray | None,
        rng: np.random.Generator,
        *,
        periodic: tuple[int, ...] = (),
        inflation: float = INFLATION,
        try_warp: bool = False,
        most: int = MAX_COMPONENTS,
        earlier: "Guide | None" = None,
    ) -> "Guide":
        """From points (n, ndim) with weights (n,), or equal ones, with at `most` so many components."""
        size = FIT_POINTS + FIT_POINTS_PER_DIMENSION * z.shape[1]
        # Copies of a point, such as walkers that never moved apart, tell no more of the shape than one does.
        chosen = resample(np.ones(len(z)) if weights is None else weights, size, rng)
        z, counts = np.unique(z[chosen], axis=0, return_counts=True)
        weights = counts * size / np.square(counts).sum()
        warps = [Warp.unwrapping(z, weights, periodic)]
        if try_warp and weights.sum() > FEWEST_FOR_WARP:
            warps.append(warps[0].gaussianising(z, weights))
        start = earlier.mixture.responsibilities(earlier.warp.forward(z)[0])[0] if earlier else None
        fits: list[tuple[float, Guide]] = []
        for warp in warps:
            y, log_jacobian = warp.forward(z)
            mixture, score = MixtureFitter(y, weights, rng, most).fit(start)
            free_numbers = 0 if warp.knots is None else warp.knots.size + NUMBERS_PER_COUPLING * len(warp.couplings)
            score += (weights @ log_jacobian - free_numbers) / weights.sum() - (WARP_COST if fits else 0)
            fits.append((score, cls(mixture.weighted(mixture.weights), warp, inflation, fits[0][1] if fits else None)))
        return max(fits, key=lambda fit: fit[0])[1]

    def refit(self, points: WeightedPoints) -> "Guide":
        """A warp is slow to fit, so one is tried only at every other step until it has been of use."""
        options: dict[str, Any] = {"periodic": tuple(self.warp.turns), "inflation": points.inflation, "earlier": self}
        try_warp = points.step % 2 == 0 or self.warp.knots is not None
        fit = self.fit(points.z, points.weights, points.rng, try_warp=try_warp, **options)
        return replace(fit, mixture=fit.mixture.with_envelope())

    @cached_property
    def _blend(self) -> Blend:
        width, prior = 1 + self.inflation / np.sqrt(self.mixture.ndim), StandardNormal(self.mixture.ndim)
        fits = [_HeavyTailed(guide.mixture, guide.warp, width) for guide in (self, self.backstop) if guide is not None]
        own = np.array([1.0] if self.backstop is None else [1 - BACKSTOP_SHARE, BACKSTOP_SHARE])
        return Blend([*fits, prior], np.append((1 - PRIOR_SHARE) * own, PRIOR_SHARE))

    @property
    def cube_size(self) -> int:
        return self._blend.cube_size

    def transform(self, cube: np.ndarray) -> np.ndarray:
        return self._blend.transform(cube)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return self._blend.log_density(z)


class Pinned(Guide):
    """A guide whose components keep their places and shapes, such as one Gaussian on each known peak.

    A fit to points loses a peak that few of them fall on, and cannot resolve one that is far narrower than the
    rest. So a refit of this guide only shares the weight out again.
    """

    def refit(self, points: WeightedPoints) -> "Pinned":
        share, _ = self.mixture.responsibilities(self.warp.forward(points.z)[0])
        return replace(self, mixture=self.mixture.weighted(share @ points.weights))
