"""One harness for every density: its draws must follow its own log density, and that must be normalised."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from scipy import stats
from toys import kinds

from nestcep import Model, planets, priors
from nestcep.densities import (
    DISCARDED,
    Blend,
    Density,
    Guide,
    Mixture,
    Pinned,
    Product,
    RejectionControl,
    StandardNormal,
    Symmetrised,
    Symmetry,
    WeightedPoints,
)
from nestcep.densities.symmetry import Labels
from nestcep.densities.warp import Unbending
from nestcep.model import Target
from nestcep.orbits import OrbitDensity, Periodogram, Shapes
from nestcep.planets.model.noise import Noise
from nestcep.planets.models import likelihood_of
from nestcep.planets.search.guide_fitting import fit_guide

DRAWS = 60_000


CHEAP = Model("m", dict.fromkeys("ab", priors.Normal(0, 1)), lambda p: -(p[:, 0] ** 2), vectorized=True)


def bent(rng, size=1500):
    x = rng.normal(0, 0.5, (size, 2))
    return np.column_stack([x[:, 0], x[:, 0] ** 2 + 0.2 * x[:, 1] * np.exp(x[:, 0])])


def points(z, rng):
    return WeightedPoints(z, np.full(len(z), 1 / len(z)), rng, 0.45)


def two_peaks(ndim):
    return Mixture(
        np.array([0.8, 0.2]),
        np.outer([0.5, -0.3], np.arange(1, ndim + 1) / ndim),
        [0.1 * np.eye(ndim)] * np.ones((2, 1, 1)),
    )


def orbit_density(shapes):
    time = np.linspace(-10, 10, 15) ** 3 / 50
    config = planets.Config(trend=0, priors={"period": {"log_uniform": [5, 100]}})
    system = planets.System("s", planets.Series(time, 2 * np.sin(time / 3), 4.5), config=config)
    model = likelihood_of(system, Noise(system), 1)
    cells = Shapes(model.orbits[0].eccentricity if shapes else None)
    return OrbitDensity(
        Periodogram(model, model.orbits[0], model.precision(model.rows.settings), cells), np.outer([1, 3], model.values)
    )


def planet_guide(rng):
    """One planet with a slot and one spare, which the first responds to."""
    time = np.sort(rng.uniform(0, 60, 20))
    system = planets.System(
        "s", planets.Series(time, rng.normal(0, 3, 20), 3.0), config=planets.Config(trend=0, noise="gaussian")
    )
    z = rng.standard_normal((3000, 11))
    z[:, 1:6] = [0.1, 1, 0, 0, 0] + z[:, 1:6] * [0.01, 0.2, 0.2, 1, 1]
    return fit_guide(likelihood_of(system, Noise(system), 2), points(z, rng), None)


DENSITIES = {
    "standard normal": lambda rng: StandardNormal(3),
    "guide": lambda rng: Guide(two_peaks(3)),
    "warped guide": lambda rng: Guide.fit(bent(rng), None, rng, try_warp=True, most=1),
    "periodic guide": lambda rng: Guide.fit(bent(rng), None, rng, periodic=(0,), try_warp=True, most=3),
    "refitted guide": lambda rng: Guide(two_peaks(2)).refit(points(bent(rng), rng)),
    "unbent guide": lambda rng: Guide(two_peaks(2), Unbending(columns=(1,))),
    "pinned": lambda rng: Pinned(two_peaks(2)).refit(points(bent(rng), rng)),
    "blend": lambda rng: Blend([StandardNormal(2), Guide(two_peaks(2))], np.array([0.3, 0.7])),
    "product": lambda rng: Product([(np.array([2, 0]), Guide(two_peaks(2))), (np.array([1]), StandardNormal(1))]),
    "symmetrised": lambda rng: Symmetrised(
        Guide(two_peaks(3)), Symmetry((Labels(np.array([[0], [1]]), np.ones(1)),), (2,))
    ),
    "rejection control": lambda rng: RejectionControl.of(Guide(two_peaks(2)), Target(CHEAP), rng),
    "circular orbit": lambda rng: orbit_density(shapes=False),
    "eccentric orbit": lambda rng: orbit_density(shapes=True),
    "planet guide": planet_guide,
    "arrangement": lambda rng: built("planet guide").parts[0],
}


@cache
def built(name):
    return DENSITIES[name](np.random.default_rng(0))


def mismatch(density):
    """In errors, how far the two sides of ∫ f q = E_q[f] = E_r[f q / r] are apart, for some bounded functions f.

    Here r is a Gaussian about q's draws, and f = g r / (q + r) with g a constant or a half-space.
    """
    rng = np.random.default_rng(1)
    own = density.sample(DRAWS, rng)
    own = own[(np.abs(own) < DISCARDED).all(axis=1)]
    if guide_has_labels := hasattr(density, "layout") or hasattr(density, "again"):
        # Such a guide draws one labelling of its planets, and states the mean density over them all.
        swapped = rng.random(len(own)) < 0.5
        own[swapped, 1:] = np.roll(own[swapped, 1:], 5, axis=1)
    centre = np.median(own, axis=0)
    reference = stats.multivariate_normal(
        centre, np.diag(stats.iqr(own, axis=0) / (1.35 if guide_has_labels else 1)) ** 2
    )
    other = reference.rvs(DRAWS, rng)

    def terms(z, sign):
        share = 1 / (1 + np.exp(np.clip(sign * (density.log_density(z) - reference.logpdf(z)), -50, 50)))
        values = np.column_stack([np.ones(len(z)), z > centre, np.abs(z - centre) < 0.3]) * share[:, None]
        return np.vstack([values, np.zeros((DRAWS - len(z), values.shape[1]))])

    first, second = terms(own, 1), terms(other, -1)
    return np.max(np.abs(first.mean(0) - second.mean(0)) / np.sqrt((first.var(0) + second.var(0)) / DRAWS + 1e-30))


@pytest.mark.parametrize("name", DENSITIES)
def test_a_densitys_draws_follow_its_log_density(name):
    assert mismatch(built(name)) < 4.5


@dataclass
class Broken(Density):
    """Another density with its draws shifted, or with the wrong norm."""

    right: Density
    shift: float = 0.0
    log_factor: float = 0.0

    def __getattr__(self, name):
        return getattr(self.right, name)

    @property
    def cube_size(self):
        return self.right.cube_size

    def transform(self, cube):
        return self.right.transform(cube) + self.shift

    def log_density(self, z):
        return self.right.log_density(z) + self.log_factor


@pytest.mark.parametrize("fault", [{"shift": 0.15}, {"log_factor": 0.15}], ids=str)
@pytest.mark.parametrize("name", DENSITIES)
def test_the_harness_fails_a_broken_density(name, fault):
    assert mismatch(replace(Broken(built(name)), **fault)) > 4.5


def test_the_harness_has_every_density():
    public = {kind for kind in kinds(Density) if kind.__module__.startswith("nestcep") and kind.__name__[0] != "_"}
    assert {type(built(name)) for name in DENSITIES} == public


def test_refitting_a_planet_guide_leaves_it_as_it_was():
    """Two refits of one guide from the same points and seed are the same, so the first changed nothing."""
    time = np.sort(np.random.default_rng(0).uniform(0, 100, 30))
    system = planets.System("s", planets.Series(time, 5 * np.sin(time) + np.cos(time**2), 1.0))
    model, rng = planets.build_model(system, 1), np.random.default_rng(0)
    guide = model.explorer(Target(model), rng, 1, False)[1]
    z = guide.sample(500, rng)
    z = z[np.abs(z).max(axis=1) < 5]
    first, second = (guide.refit(points(z, np.random.default_rng(1))).log_density(z) for _ in range(2))
    np.testing.assert_array_equal(first, second)
