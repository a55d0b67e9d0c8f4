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
