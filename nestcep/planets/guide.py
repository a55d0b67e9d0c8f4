"""A guide for any number of planets, which accounts for their labellings exactly.

The posterior is the same under any of the n! orders of the exchangeable planets, so a guide needs to cover only
one, if its density is averaged over all. An *arrangement* gives each of m secure signals a slot, defined as the
strongest planet in a window of frequency, and draws the other n − m planets alike from one spare density. A draw
whose slots break that definition is discarded. So exactly one assignment of planets to slots has density, and
the average over labellings is (n − m)! / n! times that assignment's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import lgamma

import numpy as np

from nestcep.planets.likelihood import Likelihood
from nestcep.planets.periodogram import Periodogram, Proposal
from nestcep.planets.response import Response
from nestcep.planets.signals import WINDOW, Window, claim, find_windows
from nestcep.sampling.guide import DISCARDED, Density, Guide
from nestcep.sampling.mixture import shares

# How probable a signal must be to have a slot in some arrangement, and to have one in all.
SLOT, SECURE = 0.25, 0.9
MAX_ARRANGEMENTS, FALLBACK_SHARE, PERIODOGRAM_SHARE = 3, 0.03, 0.5
# A planet with its own period prior is fitted apart from the rest if its period's z is this uncertain.
LOOSE = 0.2
Refit = Callable[[np.ndarray, np.ndarray, np.random.Generator, float], "PlanetGuide"]


class _Layout:
    """Which columns of z hold what. The exchangeable planets come last."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.ndim = likelihood, likelihood.ndim
        self.count = sum(planet.exchangeable for planet in likelihood.planets)
        self.first = self.ndim - 5 * self.count

    def blocks(self, z: np.ndarray) -> np.ndarray:
        return z[:, self.first :].reshape(len(z), self.count, 5)

    def frequencies_and_strengths(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = self.blocks(z)
        return 1 / self.likelihood.planets[-1].period.from_normal(blocks[:, :, 0], {}), np.square(
            blocks[:, :, 1:3]
        ).sum(axis=2)

    def arrange(self, z: np.ndarray, windows: list[Window]) -> tuple[np.ndarray, np.ndarray]:
        """Which points have a planet for each window, and the points with those planets moved to the front."""
        frequencies, strengths = self.frequencies_and_strengths(z)
        free, rank = np.ones(frequencies.shape, bool), np.full(frequencies.shape, len(windows))
        filled = np.ones(len(z), bool)
        for slot, window in enumerate(windows):
            planets = claim(window, frequencies, strengths, free)
            rank[np.flatnonzero(planets >= 0), planets[planets >= 0]] = slot
            filled &= planets >= 0
        blocks = np.take_along_axis(self.blocks(z), np.argsort(rank, axis=1, kind="stable")[:, :, None], axis=1)
        return filled, np.hstack([z[:, : self.first], blocks.reshape(len(z), 5 * self.count)])


@dataclass(frozen=True)
class _Spare:
    """A fit to the spare planets seen so far, blended with the periodogram, which knows of every weak peak."""

    fitted: Guide
    periodogram: Proposal
    cube_size = 11

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z, picked = self.fitted.transform(cube[:, :-1]), cube[:, -1] < PERIODOGRAM_SHARE
        rows = (cube[picked, -1] / PERIODOGRAM_SHARE * len(self.periodogram.widths)).astype(int)
        z[picked] = self.periodogram.transform(cube[picked], rows)
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        count = len(self.periodogram.widths)
        peaks = shares(self.periodogram.log_density(z, np.arange(count)[:, None]))[1]
        return np.logaddexp(
            np.log(PERIODOGRAM_SHARE / count) + peaks,
            np.log(1 - PERIODOGRAM_SHARE) + self.fitted.log_density(z),
        )


@dataclass(frozen=True)
class _Arrangement:
    """Independent `factors`, each a density of some columns of z, before the `response` ties them together."""

    windows: list[Window]
    factors: list[tuple[np.ndarray, Guide | _Spare]]
    response: Response | None

    def shift(self, z: np.ndarray) -> np.ndarray | float:
        return 0.0 if self.response is None else self.response.shift(z)


class PlanetGuide(Density):
    """A mixture of arrangements."""

    appetite = 6

    def __init__(self, layout: _Layout, arrangements: list[_Arrangement], masses: np.ndarray, again: Refit) -> None:
        self._again = again
        self.layout, self.arrangements, self.shares = layout, arrangements, masses / masses.sum()
        self.cube_size = 1 + max(sum(density.cube_size for _, density in a.factors) for a in arrangements)

    @classmethod
    def fit(
        cls,
        likelihood: Likelihood,
        z: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
        spread: float,
        again: Refit,
    ) -> "PlanetGuide":
        """`again` is how to refit it."""
        layout, matter = _Layout(likelihood), weights > 1e-3 / len(z)
        fitter = _Fitter(layout, z[matter], weights[matter] / weights[matter].sum(), rng, spread)
        return cls(layout, *fitter.arrangements(), again)

    def refit(
        self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int
    ) -> "PlanetGuide":
        return self._again(z, weights, rng, spread)

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z, picks = (
            np.empty((len(cube), self.layout.ndim)),
            np.searchsorted(np.cumsum(self.shares[:-1]), cube[:, -1]),
        )
        for index, arrangement in enumerate(self.arrangements):
            if len(rows := np.flatnonzero(picks == index)):
                drawn, first = np.empty((len(rows), self.layout.ndim)), 0
                for columns, density in arrangement.factors:
                    drawn[:, columns] = density.transform(cube[rows, first : (first := first + density.cube_size)])
                drawn += arrangement.shift(drawn)
                filled, arranged = self.layout.arrange(drawn, arrangement.windows)
                z[rows] = np.where((filled & (arranged == drawn).all(axis=1))[:, None], drawn, DISCARDED)
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        log_q, count = np.full(len(z), -np.inf), self.layout.count
        for share, arrangement in zip(self.shares, self.arrangements, strict=True):
            filled, arranged = self.layout.arrange(z, arrangement.windows)
            if filled.any():
                log_share = np.log(share) + lgamma(count - len(arrangement.windows) + 1) - lgamma(count + 1)
                untied = arranged[filled] - arrangement.shift(arranged[filled])
                own = sum(density.log_density(untied[:, columns]) for columns, density in arrangement.factors)
                log_q[filled] = np.logaddexp(log_q[filled], log_share + own)
        return log_q


class _Fitter:
    def __init__(
        self, layout: _Layout, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float
    ) -> None:
        self.layout, self.z, self.weights, self.rng, self.spread = layout, z, weights, rng, spread
        self.likelihood = likelihood = layout.likelihood
        own = [
            np.r_[likelihood.columns(i)]
            for i, p in enumerate(likelihood.planets)
            if not p.exchangeable and not p.transit
        ]
        self.loners = [
            (c, self._guide(z[:, c], weights)) for c in own if np.cov(z[:, c[0]], aweights=weights, ddof=0) > LOOSE**2
        ]
        self.core = np.setdiff1d(np.arange(layout.first), [column for columns, _ in self.loners for column in columns])
        if layout.count:
            typical = likelihood.given(likelihood.prior.from_normal((weights @ z)[None]))
            self.periodogram = Periodogram(likelihood.noise, likelihood.planets[-1], typical)

    def _guide(self, z: np.ndarray, weights: np.ndarray, most: int = 8) -> Guide:
        """Successive states of a chain are alike, and a mixture left to itself would give each chain a component."""
        return Guide.fit(z, weights / weights.sum(), self.rng, spread=self.spread, try_warp=most < 4, most=most)

    def _patterns(self) -> list[tuple[list[Window], np.ndarray]]:
        """The commonest sets of signals, each with the points that it is to cover."""
        layout, baseline = self.layout, self.likelihood.noise.baseline
        found = (
            find_windows(*layout.frequencies_and_strengths(self.z), self.weights, baseline, SLOT)
            if layout.count
            else []
        )
        held = np.array([planets >= 0 for _, planets in found], bool).reshape(len(found), len(self.z)).T
        patterns, pattern_of = np.unique(held, axis=0, return_inverse=True)
        masses = np.bincount(pattern_of, self.weights)
        common = [patterns[i] for i in np.argsort(-masses)[:MAX_ARRANGEMENTS] if masses[i] > 0.08]
        chosen = {tuple(pattern) for pattern in [*common, self.weights @ held > SECURE]}
        uncovered, result = np.ones(len(self.z), bool), []
        for pattern in sorted(chosen, key=lambda pattern: (-sum(pattern), pattern)):
            covered = held[:, list(pattern)].all(axis=1) if found else uncovered
            own = covered & uncovered
            if sum(pattern) <= layout.count and covered.sum() > 2 * layout.ndim:
                result.append(
                    (
                        [w for (w, _), on in zip(found, pattern, strict=True) if on],
                        covered * np.where(own, 1, 0.05),
                    )
                )
                uncovered = uncovered & ~covered
        if all(windows for windows, _ in result):
            result.append(([], np.where(uncovered, 1, FALLBACK_SHARE)))
        return result

    def _groups(self, windows: list[Window]) -> tuple[list[tuple[list[int], int]], list[int]]:
        """The columns to fit together, each with its most components; and the slots to fit alone.

        Secure signals are correlated but nearly Gaussian, so they share a few components. Doubtful ones, combs and
        a Gaussian process have many peaks, and one mixture of them all would need a component for every combination.
        """
        layout, noise = self.layout, self.likelihood.noise
        rough = list(range(len(noise.priors))) if noise.is_dense else []
        joint, alone = [column for column in self.core if column not in rough], []
        for slot, window in enumerate(windows):
            comb = (window[1] - window[0]) * noise.baseline > 1.5 * WINDOW
            if comb or self.weights @ layout.arrange(self.z, [window])[0] < SECURE:
                alone.append(slot)
            else:
                joint += range(layout.first + 5 * slot, layout.first + 5 * slot + 5)
        return [(joint, 3), (rough, 6)], alone

    def arrangements(self) -> tuple[list[_Arrangement], np.ndarray]:
        layout, arrangements, masses = self.layout, [], []
        for windows, cover in self._patterns():
            filled, z = layout.arrange(self.z, windows)
            weights, slots = (self.weights * cover)[filled], layout.first + 5 * len(windows)
            z = z[filled]
            groups, apart = self._groups(windows)
            joint, response = np.array(groups[0][0], int), None
            if (
                layout.count
                and weights.sum() > 2 * FALLBACK_SHARE
                and 0 < len(joint) <= layout.ndim - 5 - len(groups[1][0])
            ):
                response = Response(self.likelihood, self.periodogram, joint, z, weights)
                untied = z - response.shift(z)
            else:
                untied = z
            factors: list[tuple[np.ndarray, Guide | _Spare]] = [
                (np.array(c), self._guide(untied[:, c], weights, most)) for c, most in groups if c
            ]
            first = len(self.likelihood.planets) - layout.count
            for slot in apart:
                planet = range(first + slot, first + slot + 1)
                factors.append(
                    (
                        np.r_[self.likelihood.columns(planet[0])],
                        self._spare(z, weights, planet, windows[slot]),
                    )
                )
            factors += self.loners
            if slots < layout.ndim:
                spare = self._spare(z, weights, range(first + len(windows), first + layout.count))
                factors += [(np.arange(start, start + 5), spare) for start in range(slots, layout.ndim, 5)]
            arrangements.append(_Arrangement(windows, factors, response))
            masses.append(weights.sum() + FALLBACK_SHARE)
        return arrangements, np.array(masses)

    def _spare(self, z: np.ndarray, weights: np.ndarray, planets: range, window: Window | None = None) -> _Spare:
        """A density for each of some planets, which lie in the `window` if there is one."""
        likelihood, some = self.likelihood, z[self.rng.choice(len(z), 50, p=weights / weights.sum())]
        elements = likelihood.elements(likelihood.prior.from_normal(some))
        mean = likelihood.residuals(np.delete(elements, planets, axis=1)).mean(axis=0)
        # Two spare planets can lift each other's peaks, so some periodograms are of what one of them leaves.
        paired = likelihood.residuals(np.delete(elements[: 4 * (len(planets) > 1)], planets[0], axis=1))
        betas = np.array([0.9, 0.9, 0.5, *[0.8] * len(paired)])
        periodogram = self.periodogram.proposal(np.vstack([mean, mean, mean, paired]), betas, window)
        own = np.vstack([z[:, likelihood.columns(planet)] for planet in planets])
        return _Spare(self._guide(own, np.tile(weights, len(planets)), 20), periodogram)
