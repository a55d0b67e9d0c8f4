"""Retrying the climbs that stalled on flat or rough ground. They count towards the reach, but explored nothing."""

import numpy as np

from nestcep.densities.density import BATCH
from nestcep.model import Target
from nestcep.search.climbs import DIFFERENCES, along_axes, choose_differences, straightness
from nestcep.search.interface import Search
from nestcep.search.landscape import UNOWNED, Landscape

# A constant ln L below this is likely to be a script's way of writing −inf.
STANDS_FOR_IMPOSSIBLE = -1e5
# How many draws look for higher ground beside a flat floor: an ordinary one, and one that stands for −inf.
FLOOR_DRAWS, IMPOSSIBLE_DRAWS = 100_000, 2_000_000
# At most so many climbs start from that ground, and so many stalled ones are tried for roughness.
MAX_STARTS, MAX_STALLED = 200, 300
# Rough ends are grouped by the coordinates in which they are rough, and so many of the largest groups climb again.
GROUPS, SMALLEST_GROUP = 3, 3
# So many of them take up to so many rounds of steps along the axes, of these lengths in z.
AXIS_CLIMBS, AXIS_ROUNDS, AXIS_STEPS = 30, 10, 0.4 / 3.0 ** np.arange(5)


def leave_the_floor(search: Search) -> float:
    """Where most climbs ended on one flat floor, draw from the prior for points above it, and climb from those.

    Returns the floor's ln L if no draw was above it, and otherwise zero.
    """
    target, landscape = search.target, search.landscape
    levels, counts = np.unique(landscape.ends.height, return_counts=True)
    floor, starts = levels[counts.argmax()], np.empty((0, target.ndim))
    if counts.max() < len(landscape.ends) / 2 or floor == -np.inf:
        return 0.0
    for _ in range((IMPOSSIBLE_DRAWS if floor < STANDS_FOR_IMPOSSIBLE else FLOOR_DRAWS) // BATCH):
        z = search.rng.standard_normal((BATCH, target.ndim))
        if len(starts := np.vstack([starts, z[target.log_l(z) > floor]])[:MAX_STARTS]) == MAX_STARTS:
            break
    if not len(starts):
        return float(floor) if floor == levels[-1] else 0.0
    finders = search.new_finders(len(starts))
    landscape.climb(starts, finders, differences=choose_differences(target, starts, target.log_l(starts)))
    return 0.0


def climb_again_where_rough(landscape: Landscape) -> None:
    """Take up some of the climbs that ended on no known peak, where ln L is not smooth about their ends."""
    target, usual = landscape.target, landscape.differences(landscape.unfolded)
    rows = np.flatnonzero((landscape.owners == UNOWNED) & (landscape.ends.height > -np.inf))
    rows = landscape.rng.permutation(rows)[:MAX_STALLED]
    z, finders = landscape.unfolded[rows], landscape.finders[rows]
    log_l = target.log_l(z)
    rough = ~straightness(target, z, log_l, DIFFERENCES[0], np.arange(target.ndim))[0]
    # The finite differences were chosen for the prior as a whole. One part of it, such as a sub-model in single
    # precision, may need larger ones.
    patterns, group, sizes = np.unique(rough, axis=0, return_inverse=True, return_counts=True)
    for index in [i for i in np.argsort(-sizes) if patterns[i].any() and sizes[i] >= SMALLEST_GROUP][:GROUPS]:
        members = group.ravel() == index
        differences = np.maximum(choose_differences(target, z[members], log_l[members]), usual)
        if (differences > usual).any():
            landscape.climb(z[members], finders[members], differences=differences)
    chosen = np.flatnonzero(rough.any(axis=1))[:AXIS_CLIMBS]
    stepped = _step_along_axes(target, z[chosen], log_l[chosen])
    if (moved := (stepped != z[chosen]).any(axis=1)).any():
        landscape.climb(stepped[moved], finders[chosen[moved]])


def _step_along_axes(target: Target, z: np.ndarray, log_l: np.ndarray) -> np.ndarray:
    """A climb with no gradient, for a likelihood on a coarse grid: each round takes the best step along every axis."""
    z, log_l, going, steps = z.copy(), log_l.copy(), np.arange(len(z)), np.append(AXIS_STEPS, -AXIS_STEPS)
    for _ in range(AXIS_ROUNDS):
        if not len(going):
            break
        values = np.array([along_axes(target.log_l, z[going], np.full(z[going].shape, step)) for step in steps])
        trials = z[going] + steps[values.argmax(axis=0)] * (values.max(axis=0) > log_l[going, None])
        better = (new := target.log_l(trials)) > log_l[going]
        going = going[better]
        z[going], log_l[going] = trials[better], new[better]
    return z
