"""Cells of an orbit's shape: rings of eccentricity, cut into sectors of the mean anomaly M₀ at the epoch.

With a = K exp(iλ), an orbit is nearly Re[a Σₖ Cₖ exp(2πi k f t)], where Cₖ = cₖ(e) exp(i (k − 1) M₀) and
cₖ = (1 − e²) Jₖ(ke) / e + √(1 − e²) Jₖ′(ke). What that leaves out is about e² / 8 of K.
"""

import numpy as np
from scipy.special import jv, jvp

from nestcep.priors import Prior

# The rings' edges, as levels of the eccentricity's prior, and their numbers of sectors.
LEVELS, SECTORS = (0, 0.3, 0.65, 0.88, 0.97, 0.995, 1), (1, 4, 6, 8, 10, 12)
HARMONICS = 4


class Shapes:
    """With no `eccentricity` prior there is one cell, which counts as circular.

    `linear` (2, cells, 2 harmonics) gives the curves of a = 1 and a = i from the harmonics, and `quadratic`
    (3, cells, pairs) their products from those of the harmonics' `pairs`. `masses` (cells,) is the prior.
    """

    def __init__(self, eccentricity: Prior | None = None) -> None:
        self.levels, self.sectors = map(np.array, ((0, 1), (1,)) if eccentricity is None else (LEVELS, SECTORS))
        self.firsts = np.cumsum(self.sectors) - self.sectors
        self.ring = np.repeat(np.arange(len(self.sectors)), self.sectors)
        self.sector = np.arange(len(self.ring)) - self.firsts[self.ring]
        self.masses = (np.diff(self.levels) / self.sectors)[self.ring]
        self.log_masses = np.log(self.masses).astype(np.float32)
        terms = np.ones((1, 1), complex)
        if eccentricity is not None:
            e = eccentricity.transform((self.levels[1:] + self.levels[:-1]) / 2)[self.ring, None].clip(1e-6, 0.99)
            k, anomaly = np.arange(1, HARMONICS + 1), 2 * np.pi * (self.sector + 0.5) / self.sectors[self.ring]
            sizes = (1 - e**2) * jv(k, k * e) / e + np.sqrt(1 - e**2) * jvp(k, k * e)
            sizes[0, 1:] = 0  # the innermost ring has every M₀
            terms = sizes * np.exp(1j * np.outer(anomaly, k - 1))
        self.harmonics = terms.shape[1]
        self.pairs = np.transpose(np.tril_indices(2 * self.harmonics))
        self.linear = x, y = np.array([terms, 1j * terms]).view(float).astype(np.float32)
        i, j = self.pairs.T
        products = [u[:, i] * v[:, j] + (i != j) * u[:, j] * v[:, i] for u, v in ((x, x), (x, y), (y, y))]
        self.quadratic = np.array(products)

    def place(self, cells: np.ndarray, u: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """z (n, 2) of (e, ω), following the prior within each of the `cells` if u (n, 2) is uniform."""
        ring = self.ring[cells]
        above = 1 - self.levels[ring] - u[:, 0] * np.diff(self.levels)[ring]
        omega = longitude - 2 * np.pi * (self.sector[cells] + u[:, 1]) / self.sectors[ring]
        return np.sqrt(-2 * np.log(above.clip(1e-300)))[:, None] * np.column_stack([np.cos(omega), np.sin(omega)])

    def locate(self, z: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """The cell of each z (n, 2)."""
        ring = np.searchsorted(self.levels[1:-1], -np.expm1(-0.5 * (z[:, 0] ** 2 + z[:, 1] ** 2)))
        turn = (longitude - np.arctan2(z[:, 1], z[:, 0])) / (2 * np.pi) % 1
        return self.firsts[ring] + (turn * self.sectors[ring]).astype(int) % self.sectors[ring]


CIRCULAR = Shapes()
