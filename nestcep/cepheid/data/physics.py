"""The surface-brightness method's constants (Barnes et al. 2003, ApJ 592, 539). docs/cepheids.md gives the sources."""

from dataclasses import dataclass

import numpy as np

AU_KM = 1.495978707e8
SOLAR_RADIUS_KM = 695_700.0
SECONDS_PER_DAY = 86_400.0
SURFACE_BRIGHTNESS_ZERO = 4.2207

# F_V = a + b · colour₀, with the errors of a and b.
RELATIONS = {
    "V-K": {"kervella2004": (3.9530, -0.1336, 0.0006, 0.0008), "fouque1997": (3.947, -0.131, 0.003, 0.002)},
    "V-R": {"nordgren2002": (3.941, -0.368, 0.004, 0.007), "fouque1997": (3.947, -0.380, 0.003, 0.003)},
}
# The rms of ln(V−R distance / V−K distance) on the stars that have both; see docs/validation.md.
V_R_DISTANCE_SCATTER = 0.17
# p = a + b · log₁₀(P / day).
PROJECTION_LAWS = {"trahin2021": (1.26, 0.0), "storm2011": (1.550, -0.186), "nardetto2009": (1.31, -0.08)}
PROJECTION_ERROR = 0.07
# A_V, A_K and E(V−R), per E(B−V).
REDDENING_LAWS = {"storm2011": (3.23, 0.384, 0.96), "cardelli1989": (3.1, 0.353, 0.772)}


@dataclass(frozen=True)
class Physics:
    """The constants for one star. `colour` is "V-K", "V-R" or "none"."""

    colour: str
    a: float
    b: float
    projection: float
    ebv: float
    reddening: tuple[float, float, float]

    def extinction(self, band: str) -> float:
        """What dust adds to the band "V", "K" or "V-R", in magnitudes."""
        return self.ebv * self.reddening[("V", "K", "V-R").index(band)]

    def colour_terms(self) -> tuple[float, float, float]:
        """(c, k, m) such that a dereddened K or V−R row is c + k V₀ + m log₁₀ φ.

        From a + b · colour₀ = 4.2207 − 0.1 V₀ − 0.5 log₁₀ φ, with K₀ = V₀ − (V−K)₀.
        """
        constant, light, size = (SURFACE_BRIGHTNESS_ZERO - self.a) / self.b, -0.1 / self.b, -0.5 / self.b
        return (-constant, 1 - light, -size) if self.colour == "V-K" else (constant, light, size)


def angular_gain(period: float, projection: np.ndarray | float, distance: np.ndarray | float) -> np.ndarray:
    """dφ in mas per km/s of ∫v dθ: φ = φ₀ + 2000 ΔR / (AU s), with ΔR = −p P / (2π) ∫v dθ; P in days, s in pc."""
    return np.divide(-2000 * period * SECONDS_PER_DAY / (2 * np.pi * AU_KM) * projection, distance)


def radius(diameter: np.ndarray | float, distance: np.ndarray | float) -> np.ndarray:
    """R in solar radii from an angular diameter in mas and a distance in pc."""
    return np.multiply(diameter, distance) / 2000 * AU_KM / SOLAR_RADIUS_KM
