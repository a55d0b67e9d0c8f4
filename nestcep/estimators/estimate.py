"""What an estimator returns."""

from dataclasses import dataclass, field
from math import hypot


@dataclass(frozen=True)
class Estimate:
    """ln Z, its standard error, and the estimator's own diagnostics. For Savage-Dickey, ln of a ratio of two Z."""

    log_z: float
    log_z_err: float
    diagnostics: dict[str, float] = field(default_factory=dict)

    def plus(self, other: "Estimate") -> "Estimate":
        """This estimate with an independent one added, such as ln of a ratio."""
        return Estimate(self.log_z + other.log_z, hypot(self.log_z_err, other.log_z_err), self.diagnostics)

    def __str__(self) -> str:
        return f"{self.log_z:.3f} ± {self.log_z_err:.3f}"


@dataclass(frozen=True)
class Score:
    """An information criterion or a cross-validation score. It is not an evidence, and is never mixed into one.

    `error` is the numerical error of `value`. Cross-validation has the standard error over data in `diagnostics`.
    """

    value: float
    error: float
    diagnostics: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.value:.2f} ± {self.error:.2f}"
