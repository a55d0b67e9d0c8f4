"""A model as the samplers see it: a likelihood of z, with a count of its calls."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from nestcep.errors import OutOfCalls
from nestcep.model.model import Model
from nestcep.numerics.weights import log_mean, log_standard_normal

# Beyond this |z| the prior's density underflows, and transforms return their limits or overflow.
Z_LIMIT = 37.0
# Beyond this, Φ(z) is within rounding of a face of the cube.
Z_WALL = 8.0
# A draw is outsize at this many times its batch's mean weight, and so many of the latest are kept.
OUTSIZE, MAX_OUTSIZE = 100, 16


@dataclass(frozen=True)
class Draws:
    """Weighted points: z (n, ndim), collapsed parameters (n, k), ln L (n,) and ln(L π / q) (n,)."""

    z: np.ndarray
    collapsed: np.ndarray
    log_l: np.ndarray
    log_w: np.ndarray

    @classmethod
    def join(cls, parts: "list[Draws]") -> "Draws":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.log_w)


def log_weights(z: np.ndarray, log_l: np.ndarray, log_q: np.ndarray) -> np.ndarray:
    """ln(L π / q), which is −inf where L is zero, whatever q is."""
    return log_l + log_standard_normal(z) - np.where(log_l > -np.inf, log_q, 0)


class Target:
    """Evaluates one model, and is the one place where its likelihood calls are counted.

    `model` is a copy whose likelihoods all pass through that count, so work that is handed `target.model` is counted
    too. A batch that would take `calls` past `max_calls` raises `OutOfCalls` instead of being made.

    For a collapsed model, `use_full` swaps the model's own likelihood for one built from the full likelihood.
    """

    def __init__(self, model: Model, max_calls: float = np.inf, calls: int = 0) -> None:
        self.model, self.ndim = model.through(lambda function: partial(self._counted, function)), model.ndim
        self.max_calls, self.calls = max_calls, calls
        self.use_full = False
        # The highest point that any call has met, as ln(L π) and z; and the latest draws that had outsize weights.
        self.highest: tuple[float, np.ndarray] = -np.inf, np.zeros(self.ndim)
        self.outsize: deque[np.ndarray] = deque(maxlen=MAX_OUTSIZE)

    def _counted(self, function: Callable[..., Any], points: np.ndarray, *more: np.ndarray) -> Any:
        self.charge(len(points))
        return function(points, *more)

    def charge(self, calls: int) -> None:
        """Count calls, such as those that an explorer makes of the likelihood by compiled code of its own."""
        if calls > self.remaining:
            raise OutOfCalls("this needs more likelihood calls than max_calls leaves.")
        self.calls += calls

    @contextmanager
    def allowing(self, calls: float) -> Iterator[None]:
        """Hold the work inside to this many more calls, which keeps the rest of the budget for later work."""
        whole, self.max_calls = self.max_calls, min(self.max_calls, self.calls + calls)
        try:
            yield
        finally:
            self.max_calls = whole

    @property
    def remaining(self) -> float:
        return self.max_calls - self.calls

    @property
    def needs_full(self) -> bool:
        """Whether a precise estimate must use the full likelihood."""
        return self.use_full or self.model.collapsed is None or self.model.collapsed.approximate

    def log_l(self, z: np.ndarray) -> np.ndarray:
        """ln L at points (n, ndim). Free of noise, so fit for optimisers and Markov chains."""
        log_l = self._evaluate(z, self.use_full, None)[1]
        self._note_highest(z, log_l)
        return log_l

    def log_p(self, z: np.ndarray) -> np.ndarray:
        """ln(L π) at points (n, ndim), where π is the standard normal density of z."""
        return self.log_l(z) + log_standard_normal(z)

    def weigh(self, z: np.ndarray, log_q: np.ndarray, rng: np.random.Generator, *, full: bool) -> Draws:
        """Importance weights of draws from a density q; their mean estimates Z without bias."""
        collapsed, log_l = self._evaluate(z, full, rng)
        self._note_highest(z, log_l)
        log_w = log_weights(z, log_l, log_q)
        if len(z) and log_w.max() > log_mean(log_w) + np.log(min(OUTSIZE, len(z) / 3)):
            self.outsize.append(z[log_w.argmax()].copy())
        return Draws(z, collapsed, log_l, log_w)

    def _note_highest(self, z: np.ndarray, log_l: np.ndarray) -> None:
        if len(z) and (log_p := log_l + log_standard_normal(z)).max() > self.highest[0]:
            self.highest = float(log_p.max()), z[log_p.argmax()].copy()

    def _evaluate(self, z: np.ndarray, full: bool, rng: np.random.Generator | None) -> tuple[np.ndarray, np.ndarray]:
        collapsed = self.model.collapsed if full else None
        beta, log_l = np.zeros((len(z), len(collapsed.names) if collapsed else 0)), np.full(len(z), -np.inf)
        largest = np.abs(z).max(axis=1)
        inside = largest < Z_LIMIT
        on_wall = largest[inside] > Z_WALL
        if not inside.any():
            return beta, log_l
        theta = self.model.prior.from_normal(z[inside])
        if collapsed is None:
            log_l[inside] = self.model.log_likelihood(theta, on_wall)
            return beta, log_l
        noise, log_correction = self._noise((len(theta), beta.shape[1]), rng)
        beta[inside], log_ratio = collapsed.draw(theta, noise)
        log_l[inside] = self.model.checked(log_ratio, theta, on_wall) + log_correction
        return beta, log_l

    def _noise(self, shape: tuple[int, int], rng: np.random.Generator | None) -> tuple[np.ndarray, np.ndarray]:
        """Noise for the collapsed parameters, and ln[N(noise; 0, I) / its density]."""
        if rng is None:
            return np.zeros(shape), np.zeros(shape[0])
        noise = rng.standard_normal(shape)
        if not self.use_full:
            return noise, np.zeros(shape[0])
        # The collapse is in doubt, so its conditional may be too narrow: widen half of the draws.
        widen = 1 + 1.5 / np.sqrt(shape[1])
        noise[rng.random(shape[0]) < 0.5] *= widen
        plain = log_standard_normal(noise)
        wide = log_standard_normal(noise / widen) - shape[1] * np.log(widen)
        return noise, plain - np.logaddexp(plain, wide) + np.log(2)


def as_target(model: Model | Target) -> Target:
    return model if isinstance(model, Target) else Target(model)
