"""Priors on the distance, in pc."""

from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincinv

from nestcep.priors import Argument, Prior, Tabulated

SCALE_HEIGHT, SCALE_HEIGHT_SD = 97.0, 7.0
DISK_LIMIT, FAR_LIMIT = 30_000.0, 5e6
# Where the disk ends for the default prior, in scale heights above the plane.
DISK_HEIGHTS = 5.0


class ExponentialDisk(Prior):
    """π(s) ∝ s² exp(−s |sin b| / z₀) up to `limit`, for latitude b in degrees (Barnes et al. 2003).

    It is a truncated Gamma(3), normalised for each z₀. Give `scale_height` a parameter's name to sample z₀.
    """

    log_origin = 0.0

    def __init__(self, latitude: float, scale_height: Argument = SCALE_HEIGHT, limit: float = DISK_LIMIT) -> None:
        super().__init__(latitude, scale_height, limit)
        self.require("|latitude| ≤ 90, and positive lengths", lambda b, z0, limit: abs(b) <= 90 and min(z0, limit) > 0)

    @staticmethod
    def _rate(latitude: float, scale_height: Any) -> np.ndarray:
        # The floors keep b = 0 and a Gaussian's far tail of z₀ finite, and change nothing else.
        return max(abs(np.sin(np.radians(latitude))), 1e-12) / np.maximum(scale_height, 1e-3)

    def quantile(self, u: np.ndarray, latitude: float, scale_height: Any, limit: float) -> np.ndarray:
        rate = self._rate(latitude, scale_height)
        return gammaincinv(3, np.maximum(u * gammainc(3, rate * limit), 1e-300)) / rate

    def cdf(self, s: np.ndarray, latitude: float, scale_height: Any, limit: float) -> np.ndarray:
        rate = self._rate(latitude, scale_height)
        return gammainc(3, rate * s) / gammainc(3, rate * limit)

    def log_pdf(self, s: np.ndarray, latitude: float, scale_height: Any, limit: float) -> np.ndarray:
        rate = self._rate(latitude, scale_height)
        log_pdf = 2 * np.log(s) - rate * s + 3 * np.log(rate) - np.log(2 * gammainc(3, rate * limit))
        return np.where((s > 0) & (s <= limit), log_pdf, -np.inf)


class DiskAndBeyond(Tabulated):
    """The disk, averaged over its scale height, then log-uniform out to 5 Mpc from where the disk ends.

    Within five scale heights and 30 kpc its shape is the disk's, so disk stars are unchanged. Beyond, it
    prefers no scale, so a halo or Magellanic distance is left to the data.
    """

    log_origin = 0.0

    def __init__(self, latitude: float) -> None:
        self.latitude = latitude
        edges = np.geomspace(1, FAR_LIMIT, 10_001)
        end = min(DISK_HEIGHTS * SCALE_HEIGHT / max(abs(np.sin(np.radians(latitude))), 1e-12), DISK_LIMIT)
        s = np.minimum(np.sqrt(edges[1:] * edges[:-1]), end)
        nodes, weights = np.polynomial.hermite_e.hermegauss(9)
        disks = [ExponentialDisk(latitude, SCALE_HEIGHT + SCALE_HEIGHT_SD * node).log_density(s) for node in nodes]
        super().__init__(edges, s * (weights @ np.exp(disks)))

    def __repr__(self) -> str:
        return f"DiskAndBeyond(latitude={self.latitude:g})"
