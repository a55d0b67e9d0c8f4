"""The peaks that a model's climbs have found, and which climbs found each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from nestcep.densities.density import Density
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.densities.symmetry import Symmetrised, Symmetry
from nestcep.errors import OutOfCalls
from nestcep.model.target import Target
from nestcep.numerics.weights import LOG_2PI, log_sum, normalise
from nestcep.search.climbs import DIFFERENCES, FIRST_STEP, Ends, choose_differences, climb_to_the_top, climb_together
from nestcep.search.necks import follow_neck
from nestcep.search.peaks import Peak, measure_peak
from nestcep.search.symmetries import find_symmetry

# A peak is heavy above this share of the evidence, and may be left out of a guide below the second.
HEAVY, SLIGHT = 0.01, 1e-5
# Ends are measured from the most promising down, until this many in a row have been slight.
PATIENCE = 10
MANY_PEAKS, MAX_PEAKS, MAX_NECKS = 20, 300, 4
UNOWNED = -1
# Laplace's approximation is often too narrow, so a guide from it is wider than a fitted one.
PEAK_SPREAD = 0.6
# A guide does not reach the places where the posterior is over this many times as dense as it is. A region there
# that holds a hundredth of Z gets about one of 30,000 draws. A larger batch reaches further in proportion.
UNREACHED_RATIO = 300.0
# Which of the points z (n, ndim), of heights (n,), a guide reaches.
Reached = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Landscape:
    """Every climb's end, and the peaks that they lie on.

    Each end has a *finder*: the number of the independent search that led to it. A climb from a new prior draw is a
    search of its own. A finder's parity is the side, 0 or 1, that it belongs to. Ends and peaks are kept folded by the
    `symmetry`, so all the copies of a peak are one.
    """

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.symmetry = Symmetry()
        self.peaks: list[Peak] = []
        self.ends, self.finders, self.owners = Ends.none(target.ndim), np.empty(0, int), np.empty(0, int)
        # Whether the calls sufficed to examine the ends, and whether more of them are heavy than can be kept.
        self.examined, self.crowded = True, False
        # Ends that other searches have reached already need not be examined, once there are many peaks.
        self.familiar: Reached | None = None
        self._differences: np.ndarray | None = None
        # The mass of the last peak that was tried for symmetries, how many were tried for necks, and how many ends
        # have been offered to the known peaks.
        self._symmetry_mass, self._necks, self._claimed = -np.inf, 0, 0

    @property
    def log_z(self) -> float:
        """A rough ln Z of the known peaks, and of one copy of each."""
        return log_sum(np.array([-np.inf, *(peak.log_mass for peak in self.peaks)]))

    def heavy(self, share: float = HEAVY) -> list[int]:
        """The indices of the peaks that hold over this share, the heaviest first."""
        least = self.log_z + np.log(share)
        return sorted(
            (i for i, p in enumerate(self.peaks) if p.log_mass > least), key=lambda i: -self.peaks[i].log_mass
        )

    def finders_of(self, index: int) -> np.ndarray:
        return np.unique(self.finders[self.owners == index])

    def climb(self, z: np.ndarray, finders: np.ndarray | int, first_step: float = FIRST_STEP) -> Ends:
        """Climb from the points z (n, ndim), as far as the calls allow."""
        ends = climb_together(self.target, z, self.differences(z), arrived=self._has_arrived, first_step=first_step)
        self._add(ends, finders)
        return ends

    def differences(self, z: np.ndarray) -> np.ndarray:
        """The finite differences, which are chosen once, at the first points that are climbed from."""
        if self._differences is None:
            with suppress(OutOfCalls):
                log_l = self.target.log_l(z := z[:16])
                self._differences = choose_differences(self.target, z[log_l > -np.inf], log_l[log_l > -np.inf])
        return np.full(self.target.ndim, DIFFERENCES[0]) if self._differences is None else self._differences

    def _has_arrived(self, z: np.ndarray, heights: np.ndarray) -> np.ndarray:
        folded, arrived = self.symmetry.fold(z), np.zeros(len(z), bool)
        for index in self.heavy(SLIGHT)[:PATIENCE]:
            arrived |= self.peaks[index].holds(folded, heights, plainly=True)
        return arrived

    def _add(self, ends: Ends, finders: np.ndarray | int) -> None:
        self.examined = False
        self.ends = Ends.join([self.ends, replace(ends, z=self.symmetry.fold(ends.z))])
        self.finders = np.append(self.finders, np.broadcast_to(finders, len(ends)))
        self.owners = np.append(self.owners, np.full(len(ends), UNOWNED))

    def _claim(self, index: int, first: int = 0) -> None:
        rows = first + np.flatnonzero(self.owners[first:] == UNOWNED)
        self.owners[rows[self.peaks[index].holds(self.ends.z[rows], self.ends.height[rows])]] = index

    def examine(self, most: int = MAX_PEAKS) -> None:
        """Measure the peaks at the ends that no known peak holds, up to `most` in all, and follow their hints."""
        self.examined = False
        with suppress(OutOfCalls):
            self._measure(most)
            while self._find_spikes():
                self._measure(most)
            self.examined = True

    def _measure(self, most: int) -> None:
        for index in range(len(self.peaks) if self._claimed < len(self.ends) else 0):
            self._claim(index, self._claimed)
        self._claimed = len(self.ends)
        idle, familiar = 0, np.zeros(len(self.ends), bool)
        if self.familiar is not None and len(rows := np.flatnonzero(self.owners == UNOWNED)):
            familiar[rows] = self.familiar(self.ends.z[rows], self.ends.height[rows])
        for turn in count():
            while waiting := [index for index in self._chief() if not self.peaks[index].followed]:
                self._follow_hints(waiting[0])
            # No peak is much wider than the prior, so an end's height bounds its evidence.
            promising = (self.owners == UNOWNED) & (self.ends.height > self.log_z + np.log(SLIGHT))
            rows = np.flatnonzero(promising & ~familiar if len(self.peaks) > MANY_PEAKS else promising)
            self.crowded = len(rows) > 0 and idle < PATIENCE and len(self.peaks) >= most
            if not len(rows) or idle == PATIENCE or self.crowded:
                return
            # By turns the highest end, and the one with the most evidence by the climb's own rough measure.
            row = rows[np.argmax(self.ends.height[rows] + (self.ends.log_volume[rows] if turn % 2 else 0))]
            peak = measure_peak(self.target, self.ends.z[row], self.ends.height[row], self.rng)
            known, self.owners[row] = len(self.peaks), self._enter(peak)
            idle = 0 if len(self.peaks) > known and peak.log_mass > self.log_z + np.log(SLIGHT) else idle + 1

    def _enter(self, peak: Peak) -> int:
        """Add a peak, unless it is a known one or a copy of one, and return its index."""
        peak = replace(peak, z=self.symmetry.fold(peak.z[None])[0], shape=self.symmetry.fold_mixture(peak.shape))
        centre, height = peak.z, peak.height
        if (neck := peak.neck) is not None:
            # Folding may have moved the neck to another coordinate. Its tip is ill defined, but its bulk is not.
            peak = replace(peak, neck=replace(neck, column=int(np.ptp(peak.shape.means, axis=0).argmax())))
            centre, height = peak.shape.means[peak.shape.weights.argmax()], neck.heights[peak.shape.weights.argmax()]
        for index, other in enumerate(self.peaks):
            if other.holds(centre[None], np.array([height]))[0]:
                return index
        self.peaks.append(peak)
        self._claim(len(self.peaks) - 1)
        return len(self.peaks) - 1

    def _chief(self) -> list[int]:
        """The indices of the highest peak and the heavy ones, whose hints are worth following."""
        highest = [max(range(len(self.peaks)), key=lambda index: self.peaks[index].height)] if self.peaks else []
        return list(dict.fromkeys(highest + self.heavy()))

    def _follow_hints(self, index: int) -> None:
        """Look for a neck below a peak, and for symmetries if it is the heaviest so far."""
        peak = self.peaks[index]
        if self._necks < MAX_NECKS or peak.height >= max(other.height for other in self.peaks):
            peak, self._necks = follow_neck(self.target, peak, self.rng), self._necks + 1
        symmetry = Symmetry()
        if peak.log_mass > self._symmetry_mass + 1:
            symmetry, self._symmetry_mass = find_symmetry(self.target, peak, self.rng), peak.log_mass
        self.peaks[index] = replace(peak, followed=True)
        self._claim(index)
        if symmetry.cube_size and symmetry.log_copies >= self.symmetry.log_copies:
            self._fold_by(symmetry)
        elif peak.neck is not None:
            self._fold_by(self.symmetry)

    def _find_spikes(self) -> bool:
        """Climbs stop short of the very top of ln L, and the prior pulls them aside. A spike may sit there.

        Every climb that reached the peak would have gone on in this way, so they all count as the spike's finders.
        Returns whether any spike was found.
        """
        if not (chosen := [index for index in self._chief() if not self.peaks[index].topped]):
            return False
        z = np.array([self.peaks[index].z for index in chosen])
        shapes = (self.peaks[index].shape for index in chosen)
        covariances = np.array([shape.covariances[shape.log_heights.argmax()] for shape in shapes])
        tops = climb_to_the_top(self.target, z, covariances, self.differences(z))
        if not tops.finished.all():
            raise OutOfCalls
        rises, known = self.target.log_p(tops.z) - self.target.log_p(z), len(self.ends)
        for index, top, log_volume, rise in zip(chosen, tops.z, tops.log_volume, rises, strict=True):
            self.peaks[index] = peak = replace(self.peaks[index], topped=True)
            if rise > 1:
                spike = Ends(top[None], np.array([peak.height + rise]), np.array([log_volume]), np.ones(1, bool))
                self._add(Ends.join([spike] * len(finders := self.finders_of(index))), finders)
        return len(self.ends) > known

    def _fold_by(self, symmetry: Symmetry) -> None:
        """Take a symmetry, and merge the peaks that are copies under it or lie in the same neck."""
        self.symmetry, peaks, owners = symmetry, self.peaks, self.owners
        self.ends = replace(self.ends, z=symmetry.fold(self.ends.z))
        self.peaks, self.owners = [], np.full(len(self.ends), UNOWNED)
        for old in sorted(range(len(peaks)), key=lambda index: (peaks[index].neck is None, -peaks[index].height)):
            self.owners[owners == old] = self._enter(peaks[old])

    def mixture(self, side: int | None = None) -> Mixture | None:
        """The shapes of the peaks that a side may know of: those that it found, and those that were found twice."""
        known = [
            self.peaks[index]
            for index in range(len(self.peaks))
            if side is None or len(finders := self.finders_of(index)) > 1 or side in finders % 2
        ]
        if not (known := [peak for peak in known if peak.log_mass > -np.inf]):
            return self._rough_shape() if side is None else None
        whole = Mixture.join([p.shape for p in known], normalise(np.array([p.log_mass for p in known])) + 1e-300)
        kept = whole.weights > SLIGHT
        return Mixture(whole.weights[kept], whole.means[kept], whole.covariances[kept]).weighted(whole.weights[kept])

    def guide(self) -> Density:
        """A guide to all the peaks, or the prior if there are none."""
        guide = Guide(self.mixture() or Mixture.standard(self.target.ndim), spread=PEAK_SPREAD)
        return Symmetrised(guide, self.symmetry) if self.symmetry.cube_size else guide

    def _rough_shape(self) -> Mixture | None:
        """A round Gaussian at the highest end, for when the calls ran out before any peak was measured."""
        if not self.ends.height.max(initial=-np.inf) > -np.inf:
            return None
        row, ndim = self.ends.height.argmax(), self.target.ndim
        variance = np.exp(2 * max(self.ends.log_volume[row] / ndim, -20))
        return Mixture(np.ones(1), self.ends.z[[row]], variance * np.eye(ndim)[None])

    def log_mass_beyond(self, reached: Reached) -> float:
        """A rough ln of the evidence in the measured peaks, and the slices of necks, that are not `reached`."""
        log_masses = [np.array([-np.inf])]
        if plain := [peak for peak in self.peaks if peak.neck is None]:
            z, heights, masses = (np.array([getattr(p, name) for p in plain]) for name in ("z", "height", "log_mass"))
            log_masses.append(masses[~reached(z, heights)])
        for peak in self.peaks:
            if peak.neck is not None:
                beyond = peak.shape.weights[~reached(peak.shape.means, peak.neck.heights)]
                log_masses.append(np.append(peak.log_mass + np.log(beyond), peak.neck.log_lost))
        return log_sum(np.concatenate(log_masses)) + self.symmetry.log_copies

    def log_mass_unexamined(self, reached: Reached) -> float:
        """The same for the ends that were too many to examine, by the climbs' own very rough measure."""
        rows = np.flatnonzero((self.owners == UNOWNED) & (self.ends.height > -np.inf) & self.crowded)
        # Ends of the same height are most likely on the same peak.
        rows = rows[np.unique(self.ends.height[rows].round(2), return_index=True)[1]]
        rows = rows[~reached(self.ends.z[rows], self.ends.height[rows])] if len(rows) else rows
        return log_sum(np.append((self.ends.height + self.ends.log_volume)[rows], -np.inf)) + self.symmetry.log_copies


def reached_by(guide: Density, log_z: float) -> Reached:
    """Which points a guide reaches, if the evidence is about exp(`log_z`)."""

    def reached(z: np.ndarray, heights: np.ndarray) -> np.ndarray:
        return heights - z.shape[1] * LOG_2PI / 2 - log_z < guide.log_density(z) + np.log(UNREACHED_RATIO)

    return reached
