"""The functions of which a curve is made. Each basis has two more of them for each step in order."""

from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.kernel import harmonic, tabulated
from nestcep.numerics import harmonics

CURVES = ("velocity", "light")


@dataclass(frozen=True)
class Fourier:
    """The harmonics cos jθ and sin jθ. `derivative` counts derivatives by θ, and −1 gives the integral."""

    name = "fourier"
    # The angle from which the kernel counts.
    origin: float = 0.0

    def names(self, kind: str, order: int) -> tuple[str, ...]:
        return harmonics.names({"velocity": "ab", "light": "cd"}[kind], order)

    def table(self, order: int) -> np.ndarray | None:
        """The table that the kernel interpolates the functions from; None for harmonics, which it computes."""
        return None

    def columns(self, theta: np.ndarray, order: int, derivative: int = 0) -> np.ndarray:
        """The design (n, 2 order)."""
        return harmonics.columns(theta, order, derivative)

    def curves(self, coefficients: np.ndarray, theta: np.ndarray, *, integral: bool = False) -> np.ndarray:
        """(n, angles), from coefficients (n, 2 order) and θ (n or 1, angles)."""
        return harmonic.evaluate(harmonics.differentiate(coefficients, -1) if integral else coefficients, theta)


@dataclass(frozen=True)
class Wavelets(Fourier):
    """Periodic wavelets, which gather about the `origin`, where the velocity falls fastest."""

    name = "wavelet"

    def names(self, kind: str, order: int) -> tuple[str, ...]:
        return tuple(f"wavelet_{kind}_{index + 1}" for index in range(2 * order))

    def table(self, order: int) -> np.ndarray:
        from nestcep.cepheid.curves.wavelets import table  # only this basis pays for importing PyWavelets

        return table(2 * order)

    def columns(self, theta: np.ndarray, order: int, derivative: int = 0) -> np.ndarray:
        if derivative > 0:
            step = 2 * np.pi / len(self.table(order))
            return (self.columns(theta + step, order) - self.columns(theta - step, order)) / (2 * step)
        return self.curves(np.eye(2 * order), theta[None], integral=derivative < 0).T

    def curves(self, coefficients: np.ndarray, theta: np.ndarray, *, integral: bool = False) -> np.ndarray:
        cycles = (theta - self.origin) / (2 * np.pi)
        return tabulated.evaluate(coefficients, cycles, self.table(coefficients.shape[1] // 2), integral)


Basis = Fourier
FOURIER = Fourier()
