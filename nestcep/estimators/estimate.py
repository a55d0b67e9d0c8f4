"""What an estimator returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Estimate:
    """ln Z, its standard error, and the estimator's own diagnostics. For Savage-Dickey, ln of a ratio of two Z."""

    log_z: float
    log_z_err: float
    diagnostics: dict[str, float] = field(default_factory=dict)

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
