"""All the regions that the ascents have found, and one emulator of ln L over them."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nestcep.densities import Blend, Density, Mixture, Symmetrised, Symmetry, Warp
from nestcep.emulation.ascent import BATCH, Ascent
from nestcep.emulation.calls import Calls, Coordinates, fewest_high
from nestcep.emulation.emulator import Emulator
from nestcep.errors import OutOfCalls
from nestcep.model import Target
from nestcep.search.symmetries import find_symmetry, same_values

# An ascent starts with so many draws from the prior, and draws up to the second number if most are impossible.
FIRST_DRAWS, MOST_DRAWS = 3 * BATCH, 60 * BATCH
# About a given point, draws are scattered by between these amounts in z, since the width of its peak is not known.
SCATTERS = 1e-4, 0.3
# An ascent that has not reached a top after so many calls, and so many more for each parameter, stays where it is.
LONGEST, LONGEST_PER_PARAMETER = 1000, 150
# A draw is a stray if it lies under this share as far below the top as the known regions would have it.
STRAY_DEPTH = 0.5
# A valley is looked for at these shares of the way from a stray to a region.
WAYPOINTS = np.array([0.3, 0.6])
# A region is left out if its rough ln evidence is this far below the heaviest one's.
SLIGHT = 9.0
# A region is mapped after so many quiet batches in a row.
QUIET_BATCHES = 3
# Mapping takes at least so many batches, for the scouts to get along any ridge, and at most so many.
MAPPING_BATCHES = 6, 20


class Regions:
    """The `ascents` that have ended apart from each other. No method makes more calls than the target allows."""

    def __init__(self, target: Target) -> None:
        self.target, self.coordinates = target, Coordinates.of(target.model)
        self.ascents: list[Ascent] = []
        self.symmetry = Symmetry()
        # Draws from the prior that no ascent has yet been started from.
        self.unused = Calls(self.coordinates, np.empty((0, target.ndim)), np.empty(0))

    def _first_calls(self, about: np.ndarray | None, rng: np.random.Generator) -> Calls | None:
        """Draws from the prior, or about a point, until enough of them are possible."""
        target = self.target
        calls = Calls(self.coordinates, np.empty((0, target.ndim)), np.empty(0))
        most = min(MOST_DRAWS, target.remaining / 2)
        while np.isfinite(calls.log_l).sum() < fewest_high(target.ndim):
            if len(calls.z) + FIRST_DRAWS > most:
                return calls if np.isfinite(calls.log_l).sum() > target.ndim + 2 else None
            z = rng.standard_normal((FIRST_DRAWS, target.ndim))
            if about is not None:
                z = about + z * np.geomspace(*SCATTERS, FIRST_DRAWS)[:, None]
            calls = calls.adding(z, target.log_l(z))
        return calls

    def ascend(self, about: np.ndarray | None, rng: np.random.Generator) -> None:
        """Climb from the prior, or from `about` a point z. A climb that enters a known region gives it its calls."""
        if (calls := self._first_calls(about, rng)) is None:
            return
        if about is None:
            self.unused = self.unused.adding(calls.z, calls.log_l)
        ascent = Ascent(self.target, calls, self.symmetry, rng)
        longest = LONGEST + LONGEST_PER_PARAMETER * self.target.ndim
        while True:
            best, top = ascent.emulator.best, ascent.emulator.top
            if known := next((known for known in self.ascents if known.holds(best, top)), None):
                return known.learn(ascent.calls.z, ascent.calls.log_l)
            if ascent.is_at_top or len(ascent.calls.z) > longest or self.target.remaining < ascent.batch:
                break
            ascent.step()
        self.ascents.append(ascent)
        if ascent in self.heavy and not self.symmetry.cube_size:
            self._find_symmetry(ascent)

    def stray(self) -> np.ndarray | None:
        """A draw from the prior that is likely to lie in an unknown basin, if there is one. Each is given only once.

        It is far above what the known regions lead one to expect there. Of the highest such draws, the first choice
        is one that a valley parts from the nearest region (Ursem 1999).
        """
        z, log_l = self.symmetry.fold(self.unused.z), self.unused.log_l
        expected = np.array([ascent.emulator.extrapolated(z) for ascent in self.ascents])
        top = max(ascent.emulator.top for ascent in self.ascents)
        rows = np.flatnonzero(top - log_l < STRAY_DEPTH * (top - expected.max(axis=0)))
        if not len(rows := rows[np.argsort(-log_l[rows])][: BATCH // len(WAYPOINTS)]) or self.target.remaining < BATCH:
            return None
        goals = np.array([ascent.emulator.best for ascent in self.ascents])[expected[:, rows].argmax(axis=0)]
        between = z[rows] + WAYPOINTS[:, None, None] * (goals - z[rows])
        lowest = self.target.log_l(between.reshape(-1, self.target.ndim)).reshape(len(WAYPOINTS), -1).min(axis=0)
        row = rows[np.argmax(lowest < log_l[rows])]
        self.unused = Calls(self.coordinates, np.delete(self.unused.z, row, axis=0), np.delete(log_l, row))
        return z[row]

    def _find_symmetry(self, ascent: Ascent) -> None:
        best = ascent.emulator.best
        covariance = ascent.mixture.covariances[ascent.mixture.responsibilities(best[None])[0].argmax()]
        with suppress(OutOfCalls):
            found = find_symmetry(self.target, Mixture(np.ones(1), best[None], covariance[None]), Warp(), ascent.rng)
            # Folding by one that holds only about this peak would hide the others, so it is tried on the first calls.
            rows = np.flatnonzero(ascent.calls.log_l > -np.inf)[: BATCH if found.cube_size else 0]
            if same_values(ascent.calls.log_l[rows], self.target.log_l(found.fold(ascent.calls.z[rows]))).all():
                self.symmetry = found
        for known in self.ascents if self.symmetry.cube_size else ():
            known.fold_by(self.symmetry)

    @property
    def heavy(self) -> list[Ascent]:
        masses = np.array([ascent.log_mass for ascent in self.ascents])
        return [self.ascents[index] for index in np.argsort(-masses) if masses[index] >= masses.max() - SLIGHT]

    def map(self) -> None:
        """Call the likelihood over each heavy region until the emulator foretells it well."""
        going = self.heavy
        for batches in range(1, MAPPING_BATCHES[1] + 1):
            for ascent in going:
                if self.target.remaining >= ascent.batch:
                    ascent.step()
            if batches >= MAPPING_BATCHES[0] / len(self.heavy):
                going = [ascent for ascent in self.heavy if ascent.quiet_batches < QUIET_BATCHES]

    def frozen(self) -> "Frozen":
        return Frozen(
            [(ascent.emulator, ascent.calls.log_l.max() + ascent.scatter + 1) for ascent in self.heavy], self.symmetry
        )

    def guide(self, rng: np.random.Generator) -> Density:
        folded = Blend.evenly(*(ascent.guide(rng) for ascent in self.heavy))
        return Symmetrised(folded, self.symmetry) if self.symmetry.cube_size else folded

    def learn(self, z: np.ndarray, log_l: np.ndarray) -> None:
        """Give each call to the region whose emulator is highest there."""
        heavy, folded = self.heavy, self.symmetry.fold(z)
        owners = np.argmax([ascent.emulator(folded) for ascent in heavy], axis=0)
        for index, ascent in enumerate(heavy):
            ascent.learn(z[owners == index], log_l[owners == index])


@dataclass(frozen=True)
class Frozen:
    """ln L as some regions' `emulators` had it at one time. Each has a ceiling, a little above its highest call."""

    emulators: list[tuple[Emulator, float]]
    symmetry: Symmetry

    def __call__(self, z: np.ndarray) -> np.ndarray:
        folded = self.symmetry.fold(z)
        return np.max([np.minimum(emulator(folded), ceiling) for emulator, ceiling in self.emulators], axis=0)
