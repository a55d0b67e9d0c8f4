"""New live points for an engine, drawn and evaluated in batches."""

from collections import deque

import numpy as np

from nestcep.densities.guide import Density
from nestcep.model.target import Draws, Target
from nestcep.numerics.weights import normalise

# Stands for ln L = −inf, which ultranest refuses. Each such point gets its own value, so there is no plateau.
IMPOSSIBLE = -1e100
MAX_BATCH = 8192
# The engines stop by the highest live likelihood, so one rare weight can hold up a run a hundredfold. It also
# stops once it is this deep in the cube and the draws show this little of the evidence left: (volume, remainder).
SETTLED = ((0.02, 0.15), (0.002, 0.5))


class Stop(Exception):
    """No more points will come: the run has `settled`, or has used its calls."""


class Proposals:
    """The likelihood L π / q on the guide's cube, and exact draws from above any threshold.

    A guide leaves only a few nats to compress, so rejection from the whole cube is quicker than a walk or a
    bound, and has neither's bias. Every draw is kept: together they are also an importance sample.
    """

    def __init__(
        self,
        target: Target,
        guide: Density,
        rng: np.random.Generator,
        n_live: int,
        max_calls: float,
        full: bool,
    ) -> None:
        self.target, self.guide, self.rng, self.n_live = target, guide, rng, n_live
        self.allowance, self.full = max_calls, full
        self.draws: list[Draws] = []
        self._queue: deque[tuple[np.ndarray, float]] = deque()
        self._drawn, self.settled = 0, False

    def log_likelihood(self, cube: np.ndarray) -> np.ndarray:
        """ln(L π / q) at points (n, cube_size)."""
        z = self.guide.transform(cube)
        self.draws.append(self.target.weigh(z, self.guide.log_density(z), self.rng, full=self.full))
        self._drawn += len(cube)
        return np.maximum(self.draws[-1].log_w, IMPOSSIBLE * (1 + cube[:, -1]))

    def _has_settled(self, threshold: float) -> bool:
        if self._drawn * SETTLED[0][0] < self.n_live:
            return False
        log_w = np.concatenate([draws.log_w for draws in self.draws])
        left = log_w > threshold
        return any(0 < left.mean() < volume and normalise(log_w)[left].sum() < share for volume, share in SETTLED)

    def next_above(self, threshold: float) -> tuple[np.ndarray, float]:
        """A uniform point of the cube with a likelihood above `threshold`, and that likelihood."""
        while True:
            while self._queue:
                point, log_l = self._queue.popleft()
                if log_l > threshold:
                    return point, log_l
            size = int(min(max(self._drawn // 4, 256), MAX_BATCH, self.allowance - self._drawn))
            self.settled = self._has_settled(threshold)
            if size < 1 or self.settled:
                raise Stop
            cube = self.rng.random((size, self.guide.cube_size))
            values = self.log_likelihood(cube)
            self._queue.extend(zip(cube[values > threshold], values[values > threshold].tolist(), strict=True))
