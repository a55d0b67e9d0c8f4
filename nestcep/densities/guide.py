"""The guide: a density q that covers the posterior, and that an engine can take as its prior."""

from dataclasses import dataclass, field, replace
from math import lgamma

import numpy as np

from nestcep.densities.density import Density
from nestcep.densities.fitting import MAX_COMPONENTS, MixtureFitter
from nestcep.densities.mixture import Mixture, shares
from nestcep.densities.warp import Warp
from nestcep.numerics.weights import LOG_2PI, log_standard_normal, resample
from nestcep.priors import from_cube

PRIOR_SHARE, HEAVY_SHARE, BACKSTOP_SHARE = 0.03, 0.35, 0.12
DEGREES_OF_FREEDOM = 4
SPREAD = 0.45
# What a warp must gain in mean log density, in nats, to be worth its time.
WARP_COST = 0.1
# With fewer effective points, a warp's curves pass through them all and leave no width.
FEWEST_FOR_WARP = 60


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
        # Copies of a point, such as walkers that never moved apart, tell no more of the shape than one does.
        z, counts = np.unique(z[resample(weights, size, rng)], axis=0, return_counts=True)
        weights = counts * size / np.square(counts).sum()
        warps = [Warp.unwrapping(z, weights, periodic)]
        if try_warp and weights.sum() > FEWEST_FOR_WARP:
            warps.append(warps[0].gaussianising(z, weights))
        start = earlier.mixture.responsibilities(earlier.warp.forward(z)[0])[0] if earlier else None
        fits: list[tuple[float, Guide]] = []
        for warp in warps:
            y, log_jacobian = warp.forward(z)
            mixture, score = MixtureFitter(y, weights, rng, most).fit(start)
            knot_count = 0 if warp.knots is None else warp.knots.size + 7 * len(warp.couplings)
            guide = cls(mixture.weighted(mixture.weights), warp, spread, fits[0][1] if fits else None)
            fits.append(
                (
                    score + (weights @ log_jacobian - knot_count) / weights.sum() - WARP_COST * bool(fits),
                    guide,
                )
            )
        return max(fits, key=lambda fit: fit[0])[1]

    def refit(self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int) -> "Guide":
        try_warp = step % 2 == 0 or self.warp.knots is not None
        fit = self.fit(z, weights, rng, periodic=tuple(self.warp.turns), spread=spread, try_warp=try_warp, earlier=self)
        return replace(fit, mixture=fit.mixture.with_envelope())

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


class Pinned(Guide):
    """A guide whose components keep their places and shapes, such as one Gaussian on each known peak.

    A fit to points loses a peak that few of them fall on, and cannot resolve one that is far narrower than the
    rest. So a refit of this guide only shares the weight out again.
    """

    def refit(self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int) -> "Pinned":
        share, _ = self.mixture.responsibilities(self.warp.forward(z)[0])
        return replace(self, mixture=self.mixture.weighted(share @ weights))
