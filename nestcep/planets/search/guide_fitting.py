"""Fitting the arrangements of a planet guide to weighted posterior points."""

import numpy as np

from nestcep.densities import Blend, Density, Guide, Product, StandardNormal, WeightedPoints, shares
from nestcep.model import Precision
from nestcep.numerics.weights import resample
from nestcep.orbits import CIRCULAR, ORBIT_SIZE, WINDOW, OrbitDensity, Periodogram, Shapes, Window, claim, find_windows
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.search.guide import Arrangement, Layout, PlanetGuide, Refit, untie
from nestcep.planets.search.response import Response
from nestcep.priors import Polar

# How probable a signal must be to have a slot in some arrangement, and to have one in all.
SLOT, SECURE = 0.15, 0.9
# So many sets of signals get an arrangement, if they hold this share of the posterior.
MAX_ARRANGEMENTS, COMMON = 3, 0.08
# The least share of an arrangement, and the share of the prior.
FALLBACK_SHARE, PRIOR_SHARE = 0.05, 0.005
# A slot's signal may have a rival, such as an alias, while its K is within this many errors of zero.
RIVALLED = 16
# A planet with its own period prior is fitted apart from the rest if its period's z is this uncertain.
LOOSE = 0.2
# A slow planet can take over the trend, so this share of the trend's scale follows its prior.
TREND_PRIOR_SHARE = 0.2
# A spare planet's draws are shared between a sharp periodogram, a broad one, and a fit to the planets seen so far.
SPARE_SHARES = np.array([0.65, 0.1, 0.25])
SAMPLES = 12_000
Pattern = tuple[list[Window], np.ndarray]


def fit_guide(likelihood: Likelihood, points: WeightedPoints, again: Refit) -> PlanetGuide:
    """`again` is how to refit it."""
    fitter = _Fitter(Layout(likelihood), points)
    masses, arrangements = zip(*(fitter.arrangement(*pattern) for pattern in fitter.patterns()), strict=True)
    share = np.append(np.maximum(masses, FALLBACK_SHARE), PRIOR_SHARE)
    return PlanetGuide([*arrangements, StandardNormal(likelihood.ndim)], share / share.sum(), again)


class _Fitter:
    def __init__(self, layout: Layout, points: WeightedPoints) -> None:
        matter = points.weights > 1e-3 / len(points.z)
        self.z, self.weights = z, weights = points.z[matter], points.weights[matter] / points.weights[matter].sum()
        self.layout, self.rng, self.inflation = layout, points.rng, points.inflation
        self.likelihood = likelihood = layout.likelihood
        windowed = [i for i, planet in enumerate(likelihood.orbits) if not (planet.exchangeable or planet.conjunction)]
        self.separate: list[tuple[np.ndarray, Density]] = [
            (columns, self._guide(z[:, columns], weights))
            for columns in (np.r_[likelihood.columns(i)] for i in windowed)
            if np.cov(z[:, columns[0]], aweights=weights, ddof=0) > LOOSE**2
        ]
        apart = [column for columns, _ in self.separate for column in columns]
        self.core = np.setdiff1d(np.arange(layout.first), apart)

    def _guide(self, z: np.ndarray, weights: np.ndarray | None = None, most: int = 8) -> Guide:
        """A fit with few components. A chain's states are alike, so with more, each chain would get its own."""
        return Guide.fit(z, weights, self.rng, inflation=self.inflation, try_warp=most < 4, most=most)

    def patterns(self) -> list[Pattern]:
        """The windows of the commonest sets of signals, each with the weight (n,) that it gives each point."""
        layout, everywhere = self.layout, np.ones(len(self.z), bool)
        if not layout.count:
            return [([], everywhere.astype(float))]
        frequencies, strengths = layout.frequencies_and_strengths(self.z)
        found = find_windows(frequencies, strengths, self.weights, self.likelihood.noise.baseline, SLOT, SECURE)
        held = np.array([planets >= 0 for _, planets in found], bool).reshape(len(found), len(self.z)).T
        patterns, pattern_of = np.unique(held, axis=0, return_inverse=True)
        masses, secure = np.bincount(pattern_of, self.weights), self.weights @ held > SECURE
        common = [patterns[i] for i in np.argsort(-masses)[:MAX_ARRANGEMENTS] if masses[i] > COMMON]
        # One arrangement keeps only the signals that are beyond doubt, and its spares find the others' rivals.
        certain = secure & held.all(axis=0)
        if certain.any() and (certain == secure).all():
            sizes = np.array([self._significance(planets) for _, planets in found])
            weakest = np.where(certain, sizes, np.inf).argmin()
            certain[weakest] = sizes[weakest] > RIVALLED
        # Where the commonest set leaves no spare, another planet can only come in for one of its doubtful signals.
        lesser = [
            first & (np.arange(len(found)) != slot)
            for first in common[:1]
            if first.sum() == layout.count
            for slot in np.flatnonzero(first & ~certain)[-MAX_ARRANGEMENTS:]
        ]
        uncovered, result = everywhere, []
        for pattern in sorted({tuple(p) for p in [*common, *lesser, secure, certain]}, key=lambda p: (-sum(p), p)):
            covered = held[:, list(pattern)].all(axis=1) if found else everywhere
            if sum(pattern) <= layout.count and covered.sum() > 2 * layout.ndim:
                windows = [window for (window, _), on in zip(found, pattern, strict=True) if on]
                result.append((windows, np.select([~covered, uncovered], [0, 1], FALLBACK_SHARE)))
                uncovered = uncovered & ~covered
        return result or [([], everywhere.astype(float))]

    def _significance(self, planets: np.ndarray) -> float:
        """K over its error, for an exchangeable planet of each point (or −1)."""
        rows = np.flatnonzero(planets >= 0)
        strengths = np.linalg.norm(self.layout.blocks(self.z[rows])[np.arange(len(rows)), planets[rows], 1:3], axis=1)
        amplitudes = Polar(self.likelihood.orbits[-1].amplitude).from_normal(np.outer(strengths, [1, 0]), {})[:, 0]
        return float(amplitudes.mean() / (amplitudes.std() + 1e-300))

    def _sort_slots(self, windows: list[Window]) -> tuple[list[int], list[int], list[int]]:
        """The planets whose slots are firm, soft and alone.

        Firm signals are correlated but nearly Gaussian. Soft ones are secure, but too slow to tell from the trend.
        Doubtful ones and combs have many peaks, and one mixture of them all would need a component for every
        combination.
        """
        layout, baseline = self.layout, self.likelihood.noise.baseline
        frequencies, strengths = layout.frequencies_and_strengths(self.z) if windows else (self.z, self.z)
        firm, soft, alone = kinds = list[int](), list[int](), list[int]()
        for index, window in enumerate(windows, len(self.likelihood.orbits) - layout.count):
            planets = claim(window, frequencies, strengths, np.ones(frequencies.shape, bool))
            if (window[1] - window[0]) * baseline > 1.5 * WINDOW or self.weights @ (planets >= 0) < SECURE:
                alone.append(index)
            else:
                (firm if window[0] * baseline > 1 else soft).append(index)
        return kinds

    def arrangement(self, windows: list[Window], cover: np.ndarray) -> tuple[float, Arrangement]:
        """The posterior mass that an arrangement with these windows is to cover, and the arrangement."""
        layout, likelihood, noise = self.layout, self.likelihood, self.likelihood.noise
        filled, z = layout.arrange(self.z, windows)
        mass, z = (self.weights * cover)[filled].sum(), z[filled]
        z = z[resample((self.weights * cover)[filled], min(len(z), SAMPLES), self.rng)]
        firm, soft, alone = self._sort_slots(windows)
        first = len(likelihood.orbits) - layout.count
        spares = list(range(first + len(windows), len(likelihood.orbits)))
        trend = [likelihood.names.index("trend_scale")] if "trend_scale" in likelihood.names else []
        rough = [c for c in range(likelihood.noise_size) if "gp_period" in noise.sampled and c not in trend]
        smooth = [c for c in self.core if c not in rough + trend]
        groups = [(smooth + self._columns(firm), 2), (trend + self._columns(soft) if soft else [], 6)]
        precision = likelihood.typical_precision(likelihood.prior.from_normal(z[:1]))
        responses = []
        for (columns, _), loose in zip(groups, (soft + alone + spares, alone + spares), strict=True):
            if columns and loose:
                responses.append(Response(likelihood, precision, np.array(columns), loose, z[:1500]))
                precision = responses[-1].freed
        untied = untie(z, responses)
        factors: list[tuple[np.ndarray, Density]] = [
            (np.array(c), self._guide(untied[:, c], most=n)) for c, n in [*groups, (rough, 5)] if c
        ]
        if trend and not soft:
            redrawn = self.rng.random((len(z), 1)) < TREND_PRIOR_SHARE
            scales = np.where(redrawn, self.rng.standard_normal((len(z), 1)), z[:, trend])
            factors.append((np.array(trend), self._guide(scales, most=4)))
        for planets, window in [*(([index], windows[index - first]) for index in alone), (spares, None)]:
            density = self._spare(z, precision, planets, window) if planets else None
            factors += [(np.r_[likelihood.columns(index)], density) for index in planets if density]
        return mass, Arrangement(layout, windows, Product(factors + self.separate), tuple(responses[::-1]))

    def _columns(self, planets: list[int]) -> list[int]:
        return [column for index in planets for column in np.r_[self.likelihood.columns(index)]]

    def _spare(self, z: np.ndarray, precision: Precision, planets: list[int], window: Window | None) -> Blend:
        """A density for each of some planets, which lie in the `window` if there is one."""
        likelihood, planet = self.likelihood, self.likelihood.orbits[-1]
        elements = likelihood.elements(likelihood.prior.from_normal(z[:200]))
        mean = likelihood.residuals(np.delete(elements, planets, axis=1)).mean(axis=0)
        # Two spare planets can lift each other's peaks, so some periodograms are of what one of them leaves.
        paired = likelihood.residuals(np.delete(elements[: 4 if len(planets) > 1 else 0], planets[0], axis=1))
        noise = likelihood.noise
        eccentric = Periodogram(likelihood, planet, precision, Shapes(planet.eccentricity), window)
        # A strong slow planet and a steep trend can cancel, so the broad periodogram leaves the trend free.
        trend = noise.design.T[[name.startswith("trend_") for name in noise.linear]]
        circular = Periodogram(likelihood, planet, precision.freed(noise.values.std() * trend), CIRCULAR, window)
        broad = OrbitDensity(circular, np.vstack([mean, paired]), np.array([0.5, *[0.8] * len(paired)]))
        own = z[: SAMPLES // len(planets), self._columns(planets)].reshape(-1, ORBIT_SIZE)
        periodograms = OrbitDensity(eccentric, mean[None], 0.95), broad
        # The fit is for what the periodograms leave, so the points are weighed by a first fit's share of each.
        left = shares(Blend([*periodograms, self._guide(own, most=6)], SPARE_SHARES).log_parts(own))[0][-1]
        return Blend([*periodograms, self._guide(own, left, 20)], SPARE_SHARES)
