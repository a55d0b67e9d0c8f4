"""The two functions of a dynesty script, unchanged: a sinusoid of unknown period in simulated data."""

import numpy as np

import nestcep

rng = np.random.default_rng(3)
time = np.sort(rng.uniform(0, 60, 40))
flux = np.sin(2 * np.pi * time / 7.3) + rng.normal(0, 0.5, 40)


def prior_transform(u):
    return np.array([2 * 15 ** u[0], 3 * u[1], 2 * np.pi * u[2]])


def log_likelihood(theta):
    period, amplitude, phase = theta
    residuals = flux - amplitude * np.sin(2 * np.pi * time / period + phase)
    return -0.5 * np.sum((residuals / 0.5) ** 2 + np.log(2 * np.pi * 0.5**2))


model = nestcep.Model.from_transform(
    "sinusoid", ["period", "amplitude", "phase"], prior_transform, log_likelihood, periodic=["phase"]
)
result = nestcep.evidence(model, seed=1, checks=["truncated", "laplace"])
print(result)
print(f"period: {result.samples['period'].mean():.3f} ± {result.samples['period'].std():.3f}")
