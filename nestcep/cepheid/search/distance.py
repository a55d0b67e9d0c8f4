"""The two searches of a Cepheid model, which share nothing.

The first is Newton's method from the quick linear fits. The second ignores those fits, and scans the distance, which is
where a second mode can lie: weak data allow a far one at which the star hardly changes size. Climbs from the prior
would serve less well, since nearly all of the distance prior lies in that far mode's basin.
"""

import numpy as np

from nestcep.densities import Density, Guide, Mixture
from nestcep.model import Target, locate
from nestcep.search import PEAK_INFLATION, Landscape, find_modes, laplace_mixture

# The scan's ends, in pc: nearer than any Cepheid, and beyond the Magellanic Clouds. Its steps are factors of two.
NEAREST, FARTHEST, DISTANCES = 30.0, 1e5, 12
# At each distance, the angular diameter starts at the best of these values of its z.
DIAMETERS = np.linspace(-3, 3, 49)
# The other parameters start at draws from the prior, pulled this far towards its middle.
SHRINK = 0.4


def scan_distance(target: Target, rng: np.random.Generator, effort: int, orbit: np.ndarray | None = None) -> Landscape:
    """The peaks that climbs reach from every distance. `orbit` is the z of a binary's last parameters to start at."""
    model, size = target.model, DISTANCES * effort
    theta = np.full((size, model.ndim), np.nan)
    steps = (np.arange(size) + rng.random()) / size
    theta[:, model.index("distance_statistical")] = NEAREST * (FARTHEST / NEAREST) ** steps
    z = locate(model.prior, theta, SHRINK * rng.standard_normal(theta.shape))
    if orbit is not None:
        z[:, -len(orbit) :] = orbit
    trials = np.repeat(z, len(DIAMETERS), axis=0)
    trials[:, model.index("phi0")] = np.tile(DIAMETERS, size)
    z[:, model.index("phi0")] = DIAMETERS[target.log_p(trials).reshape(size, -1).argmax(axis=1)]
    landscape = Landscape(target, rng)
    landscape.climb(z, np.arange(size))
    landscape.examine()
    return landscape


def explore_star(
    starts: np.ndarray, target: Target, rng: np.random.Generator, effort: int, check: bool
) -> tuple[str, Density]:
    """`starts` holds the z of the quick fits. They would lead to the same place again, so later searches all scan."""
    if effort == 1 and not check and (modes := find_modes(target, starts)):
        return "Newton's method from a linear fit", Guide(laplace_mixture(modes), inflation=PEAK_INFLATION)
    guide = scan_distance(target, rng, effort).guide() or Guide(Mixture.standard(target.ndim))
    return f"climbs from {DISTANCES * effort} distances", guide
