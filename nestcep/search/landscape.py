"""The peaks that a model's climbs have found, and which climbs found each."""

from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from nestcep.densities import Blend, Density, Guide, Mixture, Pinned, Symmetrised, Symmetry, Warp
from nestcep.errors import OutOfCalls
from nestcep.model import Target
from nestcep.numerics.weights import LOG_2PI, log_sum, normalise
from nestcep.search import climbs
from nestcep.search.climbs import DIFFERENCES, FIRST_STEP, Ends, Reached, choose_differences
from nestcep.search.necks import follow_neck
from nestcep.search.peaks import Peak, measure_peak
from nestcep.search.symmetries import find_symmetry, same_values

# A peak is heavy above the first share of the evidence. Below the second it is slight, and a guide may leave it out.
HEAVY, SLIGHT = 0.01, 1e-5
# Ends are measured from the most promising down, until this many in a row have been slight.
PATIENCE = 10
MANY_PEAKS, MAX_PEAKS = 20, 300
# So many peaks of about the same height are tried for a neck.
MAX_NECKS = 2
UNOWNED = -1
# Laplace's approximation is often too narrow, so a guide from it is wider than a fitted one.
PEAK_INFLATION = 0.6
# A guide does not reach the places where the posterior is over this many times as dense as it is. A region there
# that holds a hundredth of Z gets about one of 30,000 draws. A larger batch reaches further in proportion.
UNREACHED_RATIO = 300.0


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
        # Where the climbs really ended, in case the symmetry proves false.
        self.unfolded = np.empty((0, target.ndim))
        # Whether the calls sufficed to examine the ends, and whether more of them are heavy than can be kept.
        self.examined, self.crowded = True, False
        # Ends that other searches have reached already need not be examined, once there are many peaks.
        self.familiar: Reached | None = None
        self._differences: np.ndarray | None = None
        # The mass of the last peak that was tried for symmetries, and the heights of those tried for necks.
        self._symmetry_mass, self._neck_heights = -np.inf, list[float]()
        # How many of the ends have been offered to the known peaks.
        self._claimed = 0

    @property
    def log_z(self) -> float:
        """A rough ln Z of the known peaks, and of one copy of each."""
        return log_sum(np.array([-np.inf, *(peak.log_mass for peak in self.peaks)]))

    def heavy(self, share: float = HEAVY) -> list[int]:
        """The indices of the peaks that hold over this share, the heaviest first."""
        least = self.log_z + np.log(share)
        indices = [index for index, peak in enumerate(self.peaks) if peak.log_mass > least]
        return sorted(indices, key=lambda index: -self.peaks[index].log_mass)

    def finders_of(self, index: int) -> np.ndarray:
        return np.unique(self.finders[self.owners == index])

    def climb(
        self,
        z: np.ndarray,
        finders: np.ndarray | int,
        first_step: float = FIRST_STEP,
        differences: np.ndarray | None = None,
    ) -> Ends:
        """Climb from the points z (n, ndim), as far as the calls allow."""
        differences = self.differences(z) if differences is None else differences
        ends = climbs.climb_together(self.target, z, differences, arrived=self._has_arrived, first_step=first_step)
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
        self.unfolded = np.vstack([self.unfolded, ends.z])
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
        if not self._symmetry_holds(self.symmetry, self._claimed):
            # It holds for some modes only, and folding would hide the others. So all is examined anew without it.
            self.symmetry, self._symmetry_mass, self._claimed = Symmetry(), np.inf, 0
            self.ends, self.peaks, self._neck_heights = replace(self.ends, z=self.unfolded), [], []
            self.owners = np.full(len(self.ends), UNOWNED)
        if self._claimed < len(self.ends):
            for index in range(len(self.peaks)):
                self._claim(index, self._claimed)
        self._claimed = len(self.ends)
        idle, familiar = 0, np.zeros(len(self.ends), bool)
        if self.familiar is not None and len(rows := np.flatnonzero(self.owners == UNOWNED)):
            familiar[rows] = self.familiar(self.ends.z[rows], self.ends.height[rows])
        for turn in count():
            while waiting := [index for index in self._chief_peaks() if not self.peaks[index].followed]:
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
            known, self.owners[row] = len(self.peaks), self._add_peak(peak)
            idle = 0 if len(self.peaks) > known and peak.log_mass > self.log_z + np.log(SLIGHT) else idle + 1

    def _add_peak(self, peak: Peak) -> int:
        """Add a peak, unless it is a known one or a copy of one, and return its index."""
        centre, height = self.symmetry.fold(peak.z[None])[0], peak.height
        shape = self.symmetry.fold_mixture(peak.shape)
        if (neck := peak.neck) is None:
            peak = replace(peak, z=centre, shape=shape)
        else:  # its tip is ill defined, but its bulk is not
            centre, height = neck.centres[shape.weights.argmax()], neck.heights[shape.weights.argmax()]
        for index, other in enumerate(self.peaks):
            if other.holds(centre[None], np.array([height]))[0]:
                return index
        self.peaks.append(peak)
        self._claim(len(self.peaks) - 1)
        return len(self.peaks) - 1

    def _chief_peaks(self) -> list[int]:
        """The indices of the highest peak and the heavy ones, whose hints are worth following."""
        highest = [max(range(len(self.peaks)), key=lambda index: self.peaks[index].height)] if self.peaks else []
        return list(dict.fromkeys(highest + self.heavy()))

    def _follow_hints(self, index: int) -> None:
        """Look for a neck below a peak, and for symmetries if it is the heaviest so far."""
        peak, symmetry = self.peaks[index], Symmetry()
        # Along a ridge or shell there are many peaks of one height, and what is true of one is true of all.
        try_neck = sum(abs(peak.height - height) < 1 for height in self._neck_heights) < MAX_NECKS
        followed = follow_neck(self.target, peak, self.rng) if try_neck else peak
        if heaviest := followed.log_mass > self._symmetry_mass + 1:
            symmetry = find_symmetry(self.target, followed.shape, followed.warp, self.rng)
        larger = symmetry.cube_size and symmetry.log_copies >= self.symmetry.log_copies
        holds = larger and self._symmetry_holds(symmetry, 0)
        # Nothing is noted until here, so a hint that the budget cut short is followed again.
        if try_neck:
            self._neck_heights.append(peak.height)
        if heaviest:
            self._symmetry_mass = followed.log_mass
        self.peaks[index] = replace(followed, followed=True)
        self._claim(index)
        if holds:
            self._fold_by(symmetry)
        elif followed.neck is not None:
            self._fold_by(self.symmetry)

    def _symmetry_holds(self, symmetry: Symmetry, first: int) -> bool:
        """Whether ln L is the same at each end from the `first` on that could matter, and at its folded copy."""
        z = self.unfolded[first:][self.ends.height[first:] > self.log_z + np.log(SLIGHT)]
        moved = ((folded := symmetry.fold(z)) != z).any(axis=1)
        return bool(same_values(self.target.log_l(z[moved]), self.target.log_l(folded[moved])).all())

    def _find_spikes(self) -> bool:
        """Climb on from the chief peaks to the maximum of ln L alone. Returns whether that found a narrow spike.

        Ordinary climbs stop short of that maximum, and the prior pulls them aside. Any climb that reached the peak
        would have gone on in the same way, so they all count as the spike's finders.
        """
        if not (chosen := [index for index in self._chief_peaks() if not self.peaks[index].topped]):
            return False
        z = np.array([self.peaks[index].z for index in chosen])
        shapes = (self.peaks[index].shape for index in chosen)
        covariances = np.array([shape.covariances[shape.log_heights.argmax()] for shape in shapes])
        tops = climbs.climb_to_the_top(self.target, z, covariances, self.differences(z))
        if not tops.finished.all():
            raise OutOfCalls
        before, after = np.maximum([self.target.log_p(z), self.target.log_p(tops.z)], -1e300)
        rises, known = after - before, len(self.ends)
        for index, top, log_volume, rise in zip(chosen, tops.z, tops.log_volume, rises, strict=True):
            self.peaks[index] = peak = replace(self.peaks[index], topped=True)
            if rise > 1:
                spike = Ends(top[None], np.array([peak.height + rise]), np.array([log_volume]), np.ones(1, bool))
                self._add(Ends.join([spike] * len(finders := self.finders_of(index))), finders)
        return len(self.ends) > known

    def _fold_by(self, symmetry: Symmetry) -> None:
        """Take a symmetry, and merge the peaks that are copies under it or lie in the same neck."""
        # Folding may move a neck to other coordinates, so under a new symmetry it is found anew.
        kept = [index for index, peak in enumerate(self.peaks) if peak.neck is None or symmetry is self.symmetry]
        self._neck_heights = self._neck_heights if len(kept) == len(self.peaks) else []
        self.symmetry, peaks, owners = symmetry, self.peaks, self.owners
        self.ends = replace(self.ends, z=symmetry.fold(self.unfolded))
        self.peaks, self.owners = [], np.full(len(self.ends), UNOWNED)
        for old in sorted(kept, key=lambda index: (peaks[index].neck is None, -peaks[index].height)):
            self.owners[owners == old] = self._add_peak(peaks[old])

    def pinned(self, side: int | None = None) -> list[Pinned]:
        """Guides to the peaks that a side may know of: those that it found, and those that were found twice.

        One holds all the plain peaks, and each funnel has its own. They are of folded points.
        """
        known = [
            self.peaks[index]
            for index in self.heavy(SLIGHT if side is None else 1e-300)
            if side is None or len(finders := self.finders_of(index)) > 1 or side in finders % 2
        ]
        known = [peak for peak in known if peak.log_mass > known[0].log_mass + np.log(SLIGHT)]
        seams = Warp(dict.fromkeys(self.target.model.periodic, 0.0))
        shapes = [(peak.shape, peak.warp) for peak in known if peak.neck is not None]
        if plain := [peak for peak in known if peak.neck is None]:
            masses = normalise(np.array([peak.log_mass for peak in plain]))
            shapes.append((Mixture.join([peak.shape for peak in plain], masses), seams))
        if not shapes and side is None and (rough := self._rough_shape()) is not None:
            shapes.append((rough, seams))
        return [Pinned(shape.weighted(shape.weights), warp, PEAK_INFLATION) for shape, warp in shapes]

    def guide(self, side: int | None = None, fitted: Density | None = None) -> Density | None:
        """A guide to the peaks that a side may know of, blended with one that is `fitted` to folded points."""
        pinned = self.pinned(side)
        if fitted is None and pinned:  # a copy that is free to change its shape
            fitted = Guide(pinned[-1].mixture, pinned[-1].warp, PEAK_INFLATION)
            pinned = pinned if len(pinned) > 1 or pinned[0].mixture.size > 1 else []
        return None if fitted is None else self.unfolding(Blend.evenly(fitted, *pinned))

    def unfolding(self, folded: Density) -> Density:
        return Symmetrised(folded, self.symmetry) if self.symmetry.cube_size else folded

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
            beyond = ~reached(np.array([peak.z for peak in plain]), np.array([peak.true_height for peak in plain]))
            log_masses.append(np.array([peak.log_mass for peak in plain])[beyond])
        for peak in self.peaks:
            if peak.neck is not None:
                beyond = peak.shape.weights[~reached(peak.neck.centres, peak.neck.heights)]
                log_masses.append(peak.log_mass + np.log(beyond))
        return log_sum(np.concatenate(log_masses)) + self.symmetry.log_copies

    def share_cut_off(self, z: np.ndarray, weights: np.ndarray) -> float:
        """The largest share of the evidence that weighted posterior points (n, ndim) lack in the neck of a funnel."""
        shares = [0.0]
        for peak in self.peaks:
            for tail in peak.neck.tails if peak.neck is not None else ():
                own = np.exp(peak.log_mass - self.log_z)
                shares.append(own * tail.cut_off(self.symmetry.fold(z), weights / own) if own > HEAVY else 0.0)
        return max(shares)

    def log_mass_unexamined(self, reached: Reached) -> float:
        """A very rough ln of the evidence at the ends that were too many to examine, and are not `reached`."""
        rows = np.flatnonzero((self.owners == UNOWNED) & (self.ends.height > -np.inf) & self.crowded)
        # Ends of the same height are most likely on the same peak.
        rows = rows[np.unique(self.ends.height[rows].round(2), return_index=True)[1]]
        rows = rows[~reached(self.ends.z[rows], self.ends.height[rows])] if len(rows) else rows
        return log_sum(np.append((self.ends.height + self.ends.log_volume)[rows], -np.inf)) + self.symmetry.log_copies


def reached_by(guide: Density, log_z: float) -> Reached:
    """A test of which points have L π / Z < `UNREACHED_RATIO` q, where q is the guide and ln Z is about `log_z`."""

    def reached(z: np.ndarray, heights: np.ndarray) -> np.ndarray:
        return heights - z.shape[1] * LOG_2PI / 2 - log_z < guide.log_density(z) + np.log(UNREACHED_RATIO)

    return reached
