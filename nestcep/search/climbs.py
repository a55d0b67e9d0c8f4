"""Many local optimisations at once.

A climb finds a mode in proportion to the mode's basin, however narrow the mode is. Population searches follow the
bulk of the likelihood instead, so the two fail in different ways.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields

import numpy as np

from nestcep.errors import OutOfCalls
from nestcep.model import Target

# Says which of the points z (n, ndim), of heights (n,), lie on a known peak or within a guide's reach.
Reached = Callable[[np.ndarray, np.ndarray], np.ndarray]
# The finite differences that are tried, in z. The first suits a smooth likelihood in double precision.
DIFFERENCES = 1e-8 * 4.0 ** np.arange(13)
# Near a peak the slopes are smaller than where the differences were tried, so noisy ones need this margin.
NOISE_MARGIN, LARGEST_WITH_MARGIN = 16, 0.02
TRIAL_POINTS = 8
# A step is at most one prior width long, so that a climb stays in the basin where it began.
FIRST_STEP, LONGEST_STEP = 0.1, 1.0
# The gains in ln L at which an ordinary climb stalls, and a climb to the very top.
TOLERANCE, TOP_TOLERANCE = 0.01, 1e-11
MAX_TRIALS = 10
# The climbs' curvature matrices hold at most this many numbers at a time.
MAX_NUMBERS = 4_000_000


@dataclass(frozen=True)
class Ends:
    """Where climbs ended: `z` (n, ndim), and arrays (n,).

    `height` is ln L − z² / 2, without the coordinates on which ln L does not depend there. `log_volume` is a rough
    ln ∫ exp(height at z − height at the end) dz / (2π)^(ndim/2), so their sum is a rough ln of the peak's evidence.
    A climb is not `finished` if the calls ran out first.
    """

    z: np.ndarray
    height: np.ndarray
    log_volume: np.ndarray
    finished: np.ndarray

    @classmethod
    def none(cls, ndim: int) -> "Ends":
        return cls(np.empty((0, ndim)), np.empty(0), np.empty(0), np.empty(0, bool))

    @classmethod
    def join(cls, parts: "list[Ends]") -> "Ends":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.height)


def along_axes(function: Callable[[np.ndarray], np.ndarray], z: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`function` (n, ndim) at the points z (n, ndim), with each coordinate in turn moved by its offset (n, ndim)."""
    size, ndim = offsets.shape
    points = np.repeat(np.broadcast_to(z, (size, ndim)), ndim, axis=0)
    points.reshape(size, ndim * ndim)[:, :: ndim + 1] += offsets
    return function(points).reshape(size, ndim)


def straightness(
    target: Target, z: np.ndarray, log_l: np.ndarray, differences: np.ndarray | float, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each point and each of some columns: whether ln L is a sloping straight line over two `differences`, and
    whether it changes over them at all."""
    moves = np.multiply.outer([1, 2], (differences * np.eye(target.ndim))[columns])
    values = target.log_l((z[:, None] + moves[:, None]).reshape(-1, target.ndim))
    once, twice = np.nan_to_num(values.reshape(2, len(z), len(columns)) - log_l[:, None], neginf=0)
    return np.abs(twice - 2 * once) < 0.5 * np.abs(once), (once != 0) | (twice != 0)


def choose_differences(target: Target, z: np.ndarray, log_l: np.ndarray) -> np.ndarray:
    """For each coordinate, the smallest finite difference (ndim,) over which ln L is a straight line at most points.

    A likelihood in single precision, with numerical noise or read from a grid needs a larger one than a smooth
    likelihood does. A coordinate with no such difference, such as a discrete parameter, gets the smallest, over
    which it is flat, so a climb leaves it as it was drawn.
    """
    z, log_l = z[:TRIAL_POINTS], log_l[:TRIAL_POINTS]
    chosen, pending = np.full(target.ndim, DIFFERENCES[0]), np.arange(target.ndim)
    with suppress(OutOfCalls):
        for difference in DIFFERENCES:
            straight, changed = (x.sum(axis=0) for x in straightness(target, z, log_l, difference, pending))
            passed = straight >= np.maximum(0.7 * changed, 0.3 * len(z))
            if difference > DIFFERENCES[0]:
                chosen[pending[passed]] = max(min(NOISE_MARGIN * difference, LARGEST_WITH_MARGIN), difference)
            if not len(pending := pending[~passed]):
                break
    return chosen


def climb_together(
    target: Target, z: np.ndarray, differences: np.ndarray, *, arrived: Reached, first_step: float = FIRST_STEP
) -> Ends:
    """Maximise ln L − z² / 2 from each of the points z (n, ndim), as far as the calls allow.

    A climb ends when its steps gain less than `TOLERANCE`, or when it has `arrived` at a peak that is known.
    """
    ends, size = [Ends.none(target.ndim)], max(MAX_NUMBERS // (2 * target.ndim**2), 1)
    for first in range(0, len(z), size):
        climbers = _Climbers(target, z[first : first + size], differences, first_step)
        ends.append(climbers.run(arrived, 150 + 15 * target.ndim))
    return Ends.join(ends)


def climb_to_the_top(target: Target, z: np.ndarray, covariances: np.ndarray, differences: np.ndarray) -> Ends:
    """Maximise ln L alone, to a few millionths of the peak's width, from posterior peaks z (n, ndim) of known shape."""
    climbers = _Climbers(target, z, differences, LONGEST_STEP)
    climbers.tolerance, climbers.prior_weight = TOP_TOLERANCE, 0.0
    climbers.matrices[:, 0] = covariances
    return climbers.run(None, 25 + 2 * target.ndim)


class _Climbers:
    """The BFGS method (Nocedal & Wright 2006, chapters 6 and 7), with forward differences, for a batch of climbs.

    Each climb's inverse curvature is H = γ A + B, where A is what the updates have left of the identity and B is what
    they have added. γ is the scale of the latest step, as in limited-memory BFGS. A climb that stalls first tries
    γ = 1, the prior's own scale, in case some direction is far wider than those seen. Then it fixes the coordinates
    that a wall or a step of the likelihood blocks, and starts afresh in the others. A third stall ends it.

    In each turn every climb tries one point on its line, and those that are done with the line take a new gradient.
    No climb waits for another, so a turn is two batches of calls.
    """

    # The arrays that have a row for each climb that is still going.
    STATE = "rows z log_l gradient free felt matrices scale stalls start base direction length gains trials"

    def __init__(self, target: Target, z: np.ndarray, differences: np.ndarray, first_step: float) -> None:
        self.target, self.differences = target, differences
        self.tolerance, self.prior_weight = TOLERANCE, 1.0
        size, ndim = z.shape
        self.first_step = max(first_step, 2 * float(np.linalg.norm(differences)))
        self.fresh = np.array([np.eye(ndim), np.zeros((ndim, ndim))])
        self.ends = Ends(z.copy(), np.full(size, -np.inf), np.zeros(size), np.zeros(size, bool))
        self.rows, self.z, self.log_l = np.arange(size), z.copy(), np.full(size, -np.inf)
        self.gradient, self.stalls = np.zeros((size, ndim)), np.zeros(size, int)
        # The coordinates that a climb may move, and those on which it has seen ln L depend.
        self.free, self.felt = np.ones((size, ndim), bool), np.zeros((size, ndim), bool)
        self.matrices, self.scale = np.tile(self.fresh, (size, 1, 1, 1)), np.zeros(size)
        # Its line: the start and the height there, the direction, the length to try next, and the best gain so far.
        self.start, self.direction = np.zeros((2, size, ndim))
        self.base, self.length, self.gains, self.trials = np.zeros((4, size))

    def run(self, arrived: Reached | None, turns: int) -> Ends:
        finished = False
        with suppress(OutOfCalls):
            self.log_l = self.target.log_l(self.z)
            self._retire(self.log_l == -np.inf)
            self._measure_gradient(everyone := np.arange(len(self.z)))
            self._aim(everyone)
            for _ in range(turns):
                self._retire(np.count_nonzero(self.gradient, axis=1) == 0)
                if not len(self.rows):
                    break
                self._turn(arrived)
            finished = True
        self._retire(np.ones(len(self.rows), bool), finished=finished)
        return self.ends

    def _height(self, z: np.ndarray, log_l: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return log_l - self.prior_weight / 2 * np.einsum("ij,ij->i", z * self.felt[rows], z)

    def _turn(self, arrived: Reached | None) -> None:
        """Advance every climb by one trial point. A climb that has ended is marked by a gradient of zero."""
        if not len(rows := self._try_lines()):
            return
        stalled = self.gains[rows] < self.tolerance
        self.stalls[rows] = np.where(self.gains[rows] < 10 * self.tolerance, self.stalls[rows] + stalled, 0)
        done = self.stalls[rows] > 2
        if arrived is not None:
            done |= arrived(self.z[rows], self._height(self.z[rows], self.log_l[rows], rows))
        self.gradient[rows[done]] = 0
        rows, stalled = rows[~done], stalled[~done]
        moved = rows[self.gains[rows] > 0]
        before = self.gradient[moved]
        self._measure_gradient(moved)
        self._update(moved, self.z[moved] - self.start[moved], before - self.gradient[moved])
        if len(blocked := rows[stalled & (self.stalls[rows] == 2)]):
            self._fix_blocked(blocked)
        self._aim(rows)

    def _measure_gradient(self, rows: np.ndarray) -> None:
        """By forward differences. The prior's slope is left out where ln L is flat, or discrete values would drift."""
        z = self.z[rows]
        rise = along_axes(self.target.log_l, z, np.broadcast_to(self.differences, z.shape)) - self.log_l[rows, None]
        self.felt[rows] |= rise != 0
        usable = (rise != 0) & (rise > -np.inf) & self.free[rows]
        self.gradient[rows] = np.where(usable, rise / self.differences - self.prior_weight * z, 0)

    def _aim(self, rows: np.ndarray) -> None:
        """Start a new line along H times the gradient."""
        scale = np.where((self.scale[rows] > 0) & (self.stalls[rows] != 1), self.scale[rows], 1)
        left, added = (self.matrices[rows] @ self.gradient[rows, None, :, None]).transpose(3, 1, 0, 2)[0]
        step = (scale[:, None] * left + added) * self.free[rows]
        norm = np.linalg.norm(step, axis=1) + 1e-300
        self.start[rows], self.direction[rows] = self.z[rows], step / norm[:, None]
        self.length[rows] = np.minimum(norm, np.where(self.scale[rows] > 0, LONGEST_STEP, self.first_step))
        self.base[rows], self.gains[rows], self.trials[rows] = self._height(self.z[rows], self.log_l[rows], rows), 0, 0

    def _try_lines(self) -> np.ndarray:
        """Try one point on each line, and keep it if it is the best. Returns the rows that are done with their line."""
        trial = self.start + self.length[:, None] * self.direction
        log_l = self.target.log_l(trial)
        gain = self._height(trial, log_l, slice(None)) - self.base
        linear = np.maximum(self.length * np.einsum("ij,ij->i", self.direction, self.gradient), 1e-300)
        better = gain > np.maximum(self.gains, 1e-4 * linear)
        shorter = ~better & (self.gains == 0) & (linear > 0.01 * self.tolerance)
        longer = better & (gain > 0.7 * linear) & (self.length < LONGEST_STEP / 2)
        self.z[better], self.log_l[better], self.gains[better] = trial[better], log_l[better], gain[better]
        # The top of the parabola through the start, its slope and the trial; or, beyond a wall, a quarter.
        factor = np.where(gain > -np.inf, 0.5 * linear / np.maximum(linear - gain, linear), 0.25)
        self.length = np.minimum(self.length * np.where(longer, 3, np.maximum(factor, 0.02)), LONGEST_STEP)
        self.trials += 1
        return np.flatnonzero(~(longer | shorter) | (self.trials == MAX_TRIALS))

    def _update(self, rows: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
        """M ← (I − ρ s yᵀ) M (I − ρ y sᵀ) for A and for B, which also gains ρ s sᵀ; here ρ = 1 / (s · y)."""
        product = np.einsum("ij,ij->i", step, change)
        curved = product > 1e-10 * np.linalg.norm(change, axis=1) * np.linalg.norm(step, axis=1)
        rows, step, change, rho = rows[curved], step[curved], change[curved], 1 / product[curved]
        matrices, scaled = self.matrices[rows], rho[:, None] * change
        pulled = (matrices @ scaled[:, None, :, None])[..., 0]
        along = np.einsum("nki,ni->nk", pulled, scaled) + np.multiply.outer(rho, [0, 1])
        steps = np.broadcast_to(step[:, None], pulled.shape)
        other = pulled - along[:, :, None] / 2 * steps
        self.matrices[rows] = matrices - np.stack([steps, other], axis=3) @ np.stack([other, steps], axis=2)
        # A climb to the top starts with the right scale.
        self.scale[rows] = np.minimum(1 / np.einsum("ij,ij->i", scaled, change), 1) if self.prior_weight else 1

    def _fix_blocked(self, rows: np.ndarray) -> None:
        """Fix each coordinate that gains nothing from a move which its slope says should gain thirty tolerances."""
        slope = self.gradient[rows]
        moves = np.sign(slope) * np.clip(30 * self.tolerance / (np.abs(slope) + 1e-100), self.differences, FIRST_STEP)
        rise = along_axes(self.target.log_l, self.z[rows], moves) - self.log_l[rows, None]
        self.free[rows] &= rise > self.prior_weight * moves * (self.z[rows] + moves / 2)
        self.gradient[rows] *= self.free[rows]
        going_on = rows[self.gradient[rows].any(axis=1)]
        self.matrices[going_on], self.scale[going_on] = self.fresh, 0

    def _retire(self, done: np.ndarray, *, finished: bool = True) -> None:
        if not done.any():
            return
        rows, matrices = self.rows[done], self.matrices[done]
        scale = np.where(self.felt[done] & (self.scale[done, None] > 0), self.scale[done, None], 1)
        self.ends.z[rows], self.ends.finished[rows] = self.z[done], finished
        self.ends.height[rows] = self._height(self.z[done], self.log_l[done], done)
        log_det = np.linalg.slogdet(scale[:, :, None] * matrices[:, 0] + matrices[:, 1])[1]
        self.ends.log_volume[rows] = np.minimum(log_det / 2, 0)
        for name in self.STATE.split():
            setattr(self, name, getattr(self, name)[~done])
