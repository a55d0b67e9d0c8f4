"""What a user can set about sampling."""

import secrets
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from nestcep.engines.guided import require_engine
from nestcep.errors import InputError, unknown
from nestcep.verification.checks import BY_NAME_ONLY, CHECKS

FEWEST_CALLS = 1000


@dataclass(frozen=True)
class Settings:
    """The keywords of `evidence` and `compare` that affect the result."""

    seed: int = field(default_factory=lambda: secrets.randbits(32))
    engine: str = "dynesty"
    target_error: float = 0.05
    max_calls: int | None = None
    checks: tuple[str, ...] = ()
    emulate: bool | Sequence[str] | None = None
    stages: Mapping[str, int] | None = None

    @classmethod
    def of(cls, **options: object) -> "Settings":
        """From a user's keywords; None means the default."""
        return cls(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        require_engine(self.engine)
        checks = (self.checks,) if isinstance(self.checks, str) else tuple(self.checks)
        if "all" in checks:
            implied = [check for check in CHECKS if check not in BY_NAME_ONLY and check not in checks]
            checks = (*implied, *(check for check in checks if check != "all"))
        object.__setattr__(self, "checks", checks)
        for check in self.checks:
            if check not in CHECKS:
                raise InputError(unknown("check", check, [*CHECKS, "all"]))
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")
        if not 0.001 <= self.target_error <= 1:
            raise InputError(f"target_error is the error of ln Z and must be 0.001 to 1, not {self.target_error!r}.")
        if self.max_calls is not None and not self.max_calls >= FEWEST_CALLS:
            raise InputError(f"max_calls must be at least {FEWEST_CALLS}, not {self.max_calls!r}.")
        if not (self.emulate is None or isinstance(self.emulate, bool | list | tuple)):
            raise InputError(f"emulate must be True, False or a list of model names, not {self.emulate!r}.")
        if self.stages is not None and not (
            isinstance(self.stages, Mapping) and all(n >= 1 for n in self.stages.values())
        ):
            raise InputError(f"stages must give a number, 1 or more, for each model's name, not {self.stages!r}.")

    def emulates(self, name: str) -> bool | None:
        """Whether a model is to be emulated; None if the user has left that open."""
        return name in self.emulate if isinstance(self.emulate, Sequence) else self.emulate

    def rng(self, *purpose: str) -> np.random.Generator:
        """A stream that depends on the seed and its purpose, never on the order or place of the work."""
        return np.random.default_rng([self.seed, *(zlib.crc32(word.encode()) for word in purpose)])
