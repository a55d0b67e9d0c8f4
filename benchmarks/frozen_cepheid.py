"""The basic preset's full model in plain NumPy, as a dynesty user would write it. It imports nothing from nestcep.

Frozen: it is the baseline of the speed figures, and an independent check of the likelihood. Do not tune it.
"""

import csv
import tomllib

import numpy as np
from scipy.special import gammainc, gammaincinv, ndtri


class FullModel:
    """Parameters: z0, s, φ0, δ, three error scales, two τ, γ, V̄, the velocity coefficients, the V coefficients."""

    def __init__(self, folder, velocity_order, light_order):
        self.star = tomllib.loads((folder / "star.toml").read_text())
        self.m, self.n = velocity_order, light_order
        self.ndim = 11 + 2 * (velocity_order + light_order)
        velocities = list(csv.DictReader((folder / "velocity.csv").read_text().splitlines()))
        photometry = list(csv.DictReader((folder / "photometry.csv").read_text().splitlines()))
        self.velocity = self.columns(velocities, "velocity", 1.0, 0)
        self.v = self.columns([r for r in photometry if r["band"] == "V"], "magnitude", 0.02, 3.23 * self.star["ebv"])
        self.k = self.columns([r for r in photometry if r["band"] == "K"], "magnitude", 0.02, 0.384 * self.star["ebv"])
        self.x_velocity = self.design(self.velocity[0], self.m)
        self.x_v, self.x_k = self.design(self.v[0], self.n), self.design(self.k[0], self.n)
        self.roots = [np.linalg.cholesky(np.linalg.inv(2 * x.T @ x / len(x))) for x in (self.x_velocity, self.x_v)]

    def columns(self, rows, name, blank, extinction):
        theta = np.array([2 * np.pi * (float(r["time"]) - self.star["epoch"]) / self.star["period"] for r in rows])
        values = np.array([float(r[name]) for r in rows]) - extinction
        return theta, values, np.array([float(r["error"] or blank) for r in rows])

    @staticmethod
    def design(theta, order):
        return np.column_stack([f(j * theta) for j in range(1, order + 1) for f in (np.cos, np.sin)])

    def prior_transform(self, u):
        x = np.empty(self.ndim)
        x[0] = 97 + 7 * ndtri(u[0])
        rate = abs(np.sin(np.radians(self.star["latitude"]))) / x[0]
        x[1] = gammaincinv(3, u[1] * gammainc(3, rate * 30_000)) / rate
        x[2] = 1e-3 * 1e4 ** u[2]
        x[3] = 0.02 * ndtri(u[3])
        x[4:7] = 0.05 * 400 ** u[4:7]
        x[7], x[8] = 0.1 * 1000 ** u[7], 1e-3 * 3000 ** u[8]
        x[9], x[10] = 200 * ndtri(u[9]), 10 + 10 * ndtri(u[10])
        x[11 : 11 + 2 * self.m] = x[7] * self.roots[0] @ ndtri(u[11 : 11 + 2 * self.m])
        x[11 + 2 * self.m :] = x[8] * self.roots[1] @ ndtri(u[11 + 2 * self.m :])
        return x

    def log_likelihood(self, x):
        velocity, light = x[11 : 11 + 2 * self.m], x[11 + 2 * self.m :]
        j = np.arange(1, self.m + 1)
        angles = np.outer(self.k[0] + 2 * np.pi * x[3], j)
        integral = np.sin(angles) @ (velocity[::2] / j) - np.cos(angles) @ (velocity[1::2] / j)
        displacement = -1.26 * self.star["period"] * 86_400 / (2 * np.pi) * integral
        diameter = x[2] + 2000 * displacement / (1.495978707e8 * x[1])
        if (diameter <= 0).any():
            return -np.inf
        v_at_k = x[10] + self.x_k @ light
        colour = (4.2207 - 0.1 * v_at_k - 0.5 * np.log10(diameter) - 3.9530) / -0.1336
        predictions = x[9] + self.x_velocity @ velocity, x[10] + self.x_v @ light, v_at_k - colour
        total = 0.0
        for (_, values, errors), prediction, scale in zip(
            (self.velocity, self.v, self.k), predictions, x[4:7], strict=True
        ):
            total -= 0.5 * np.sum(
                ((values - prediction) / (scale * errors)) ** 2 + np.log(2 * np.pi * (scale * errors) ** 2)
            )
        return total
