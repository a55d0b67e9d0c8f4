"""Scans of the parameters along which the likelihood has many narrow peaks, such as a frequency.

Each peak's basin is then far too small for climbs from the prior. A scan steps through the whole of the parameter's
range, finely enough to enter every peak, and climbs go on from the best places that it passes.
"""

from dataclasses import dataclass

import numpy as np

from nestcep.densities.density import BATCH
from nestcep.model import Target
from nestcep.priors import from_cube, to_cube
from nestcep.search.landscape import Landscape

# The distances from a peak, as shares of the prior, at which its flanks are probed. A parameter is rugged if they
# level off within the last.
DISTANCES = np.geomspace(1e-7, 0.1, 35)
# With flanks longer than this, it must also show so many peaks on a line of so many points.
LONG_FLANK, FEWEST_PEAKS, LINE = 0.01, 4, 200
# Peaks grow narrower along some priors, as a period's do, so their width is measured in each of this many stretches.
STRETCHES = 8
STEPS_PER_FLANK = 2
MAX_POINTS = 3_000_000
# Climbs go on from one in this many of a scan's points, within these limits.
POINTS_PER_CLIMB, CLIMBS = 500, (6, 100)
MAX_SWEEPS = 3


@dataclass(frozen=True)
class Scan:
    """A rugged `column`, and the number of points (STRETCHES,) that each equal stretch of its prior needs."""

    column: int
    counts: np.ndarray

    def places(self, rng: np.random.Generator) -> np.ndarray:
        """The column's z at each point, on a grid whose offset is new each time."""
        stretches = [index + (np.arange(count) + rng.random()) / count for index, count in enumerate(self.counts)]
        return from_cube(np.concatenate(stretches) / STRETCHES)


def _flank(target: Target, z: np.ndarray, column: int) -> float:
    """The share of the prior over which ln L falls away from z before it levels off or rises; inf if it does not."""
    u = to_cube(z[column]) + np.array([-DISTANCES, DISTANCES])
    points = _along(z, column, np.append(z[column], from_cube(u.clip(1e-12, 1 - 1e-12))))
    if (log_l := target.log_l(points))[0] == -np.inf:
        return np.inf
    drops = np.where((u > 0) & (u < 1), log_l[0] - log_l[1:].reshape(u.shape), np.inf)
    level = (drops[:, :-1] > 1) & (drops[:, :-1] < np.inf) & (drops[:, 1:] < 1.02 * drops[:, :-1])
    flanks = np.where(level, DISTANCES[:-1], np.inf).min(axis=1)
    return float(np.sqrt(flanks.prod()) if np.isfinite(flanks).all() else flanks.min())


def plan_scans(landscape: Landscape) -> list[Scan]:
    """A scan for each parameter that is rugged about the heaviest peaks or the highest ends."""
    target, ends = landscape.target, landscape.ends
    highest = [row for row in np.argsort(-ends.height) if ends.height[row] > -np.inf]
    anchors = [landscape.peaks[index].z for index in landscape.heavy()[:2]]
    anchors.extend(ends.z[highest[:: len(highest) // 3 + 1]])
    scans = []
    for column in range(target.ndim):
        if (narrowest := min((_flank(target, z, column) for z in anchors), default=np.inf)) == np.inf:
            continue
        # A flank that long may be only the way to a second mode, or across a shell.
        if narrowest > LONG_FLANK:
            line = target.log_l(_along(anchors[0], column, from_cube((np.arange(LINE) + 0.5) / LINE)))
            if len(_local_maxima(line)) < FEWEST_PEAKS:
                continue
        stretch = (to_cube(ends.z[highest, column]) * STRETCHES).astype(int)
        flanks = np.full(STRETCHES + 2, np.inf)
        for index, first in zip(*np.unique(stretch, return_index=True), strict=True):
            flanks[index + 1] = _flank(target, ends.z[highest[first]], column)
        flanks = np.minimum.reduce([flanks[:-2], flanks[1:-1], flanks[2:]])
        flanks[flanks == np.inf] = narrowest
        scans.append(Scan(column, np.ceil(STEPS_PER_FLANK / STRETCHES / flanks).astype(int)))
    return scans


def cost(scans: list[Scan]) -> float:
    """About how many calls one `sweep` takes; inf if a scan is too fine to make."""
    sizes = [int(scan.counts.sum()) for scan in scans]
    return sum(sizes) if max(sizes, default=0) <= MAX_POINTS else np.inf


def sweep(landscape: Landscape, scans: list[Scan], row: int) -> int:
    """One search: from the end in this `row`, scan each parameter in turn and move to the best peak that shows.

    The other parameters stay at the best place so far, so a second signal is sought with the first taken out.
    Returns the most peaks that any one scan passed.
    """
    target, z, height = landscape.target, landscape.ends.z[row], landscape.ends.height[row]
    most = 0
    for _ in range(MAX_SWEEPS if len(scans) > 1 else 1):
        before = height
        for scan in scans:
            places = scan.places(landscape.rng)
            parts = np.array_split(places, len(places) // BATCH + 1)
            log_l = np.concatenate([target.log_l(_along(z, scan.column, part)) for part in parts])
            tops = _local_maxima(log_l)
            most = max(most, len(tops))
            best = tops[np.argsort(-log_l[tops])[: np.clip(len(places) // POINTS_PER_CLIMB, *CLIMBS)]]
            step = float(np.median(np.diff(places)))
            ends = landscape.climb(_along(z, scan.column, places[best]), landscape.finders[row], step)
            if len(ends) and ends.height.max() > height:
                z, height = ends.z[ends.height.argmax()], ends.height.max()
        if height < before + 1:
            break
    return most


def _local_maxima(values: np.ndarray) -> np.ndarray:
    """The indices of the local maxima. A run of equal values counts once, at its middle."""
    firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    levels = np.pad(values[firsts], 1, constant_values=-np.inf)
    middles = (firsts + np.append(firsts[1:], len(values)) - 1) // 2
    return middles[(levels[1:-1] > levels[:-2]) & (levels[1:-1] > levels[2:])]


def _along(z: np.ndarray, column: int, places: np.ndarray) -> np.ndarray:
    points = np.tile(z, (len(places), 1))
    points[:, column] = places
    return points
