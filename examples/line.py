"""Is there a slope? Two models of simulated data."""

import numpy as np

import nestcep
from nestcep import priors

x = np.linspace(-1, 1, 30)
y = 0.5 + 0.4 * x + np.random.default_rng(0).normal(0, 0.3, 30)


def log_likelihood(level, slope=0):
    return np.sum(-0.5 * ((y - level - slope * x) / 0.3) ** 2 - np.log(0.3 * np.sqrt(2 * np.pi)))


flat = nestcep.Model("flat", {"level": priors.Uniform(-5, 5)}, lambda p: log_likelihood(*p))
line = nestcep.Model(
    "line", {"level": priors.Uniform(-5, 5), "slope": priors.Normal(0, 1)}, lambda p: log_likelihood(*p)
)

result = nestcep.compare([flat, line], seed=1)
print(result)
print("Bayes factor:", result.bayes_factor("line", "flat"))
print("slope:", result.average("slope"))
result.report("nestcep-out/line")
