"""Ordinary models with known evidences, on which a search that follows the bulk of the likelihood goes wrong.

Each function returns a model and its true ln Z. All the data are simulated.
"""

import numpy as np
from scipy import optimize, special, stats

from nestcep import Model, priors


def normal(x, mean, sd):
    return (-0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))).sum(-1)


def uniforms(prefix, count, low, high):
    return {f"{prefix}{i}": priors.Uniform(low, high) for i in range(count)}


def two_widths(ndim=12, widths=(0.5, 0.25), share=0.5):
    """The narrower mode holds `share` of Z. A climb reaches it from about 1% of the prior."""

    def log_l(x):
        return np.logaddexp(normal(x, -2, widths[0]) + np.log(1 - share), normal(x, 2, widths[1]) + np.log(share))

    return Model("two widths", uniforms("x", ndim, -5, 5), log_l, vectorized=True), -ndim * np.log(10)


def switch(ndim=4):
    """A discrete parameter picks a sub-model of one parameter or of `ndim`. Each has half the prior and half of Z."""

    def transform(u):
        return np.column_stack([np.floor(2 * u[:, 0]), 10 * u[:, 1:] - 5])

    def log_l(x):
        return np.where(
            x[:, 0] == 0, normal(x[:, 1:2], 1, 0.1) + np.log(10), normal(x[:, 1:], 1, 0.1) + ndim * np.log(10)
        )

    return Model.from_transform(
        "switch", ["k", *(f"c{i}" for i in range(ndim))], transform, log_l, vectorized=True
    ), 0.0


def centred_groups(groups=8, lowest=1e-4):
    """A hierarchical model as most people first write it: one funnel, whose neck holds a quarter of Z."""
    y = np.random.default_rng(3).normal(0, 1.1, groups)

    def log_l(x):
        return normal(x[:, 1:], y, 1.0) + normal(x[:, 1:], 0, x[:, :1]) + groups * np.log(20)

    truth = special.logsumexp([normal(y, 0, np.hypot(1, tau)) for tau in np.geomspace(lowest, 3, 4001)]) - np.log(4001)
    parameters = {"tau": priors.LogUniform(lowest, 3)} | uniforms("x", groups, -10, 10)
    return Model("centred groups", parameters, log_l, vectorized=True), truth


def emission_lines(count=3):
    """Lines with identical priors, so count! equal modes. The truth is one mode's importance sample times that."""
    x, true = np.linspace(0, 10, 50), np.r_[np.linspace(1.5, 8.5, count), np.linspace(1, 2, count)]

    def spectrum(p):
        return (p[:, count:, None] * np.exp(-0.5 * ((x - p[:, :count, None]) / 0.3) ** 2)).sum(1)

    y = spectrum(true[None])[0] + 0.1 * np.random.default_rng(1).normal(size=50)
    fit = optimize.least_squares(lambda p: (spectrum(p[None])[0] - y) / 0.1, true)
    proposal = stats.multivariate_t(fit.x, np.linalg.inv(fit.jac.T @ fit.jac), df=10, seed=0)
    draws = proposal.rvs(40_000)
    mode = special.logsumexp(normal(spectrum(draws), y, 0.1) - proposal.logpdf(draws)) - np.log(40_000 * 50**count)
    parameters = uniforms("centre", count, 0, 10) | uniforms("height", count, 0, 5)
    model = Model("emission lines", parameters, lambda p: normal(spectrum(p), y, 0.1), vectorized=True)
    return model, mode + special.gammaln(count + 1)


def mirror_lines():
    """Two narrow lines sought blind. Two searches can each find a different mirror mode, and then agree."""
    x, near = np.arange(0, 20, 0.005), np.arange(-10, 11)

    def profile(centre):
        rows = np.rint(centre / 0.005).astype(int)[:, None] + near
        return rows, np.exp(-0.5 * ((x[rows] - centre[:, None]) / 0.01) ** 2) / 5.013

    rate = np.full(len(x), 3.0)
    for centre, strength in (7.6, 60), (16.6, 45):
        rows, shape = profile(np.array([centre]))
        rate[rows[0]] += strength * shape[0]
    counts = np.random.default_rng(2).poisson(rate)

    def gain(centre, strength):
        rows, shape = profile(centre)
        return (counts[rows] * np.log1p(strength[:, None] * shape / 3) - strength[:, None] * shape).sum(1)

    def log_l(p):
        return np.where(abs(p[:, 0] - p[:, 2]) > 0.105, gain(p[:, 0], p[:, 1]) + gain(p[:, 2], p[:, 3]), -np.inf)

    centres, (nodes, weights) = 1 + (np.arange(18_000) + 0.5) / 1000, np.polynomial.legendre.leggauss(50)
    gains = np.array([gain(centres, np.full(18_000, 300 ** ((node + 1) / 2))) for node in nodes])
    mass = weights / 2 @ np.exp(gains) / 18_000
    truth = np.log(2 * np.sum(mass[105:] * (np.cumsum(mass)[:-105] - mass[:-105] / 2)))
    line = priors.Uniform(1, 19), priors.LogUniform(1, 300)
    return Model(
        "mirror lines", dict(zip(["c1", "s1", "c2", "s2"], line * 2, strict=True)), log_l, vectorized=True
    ), truth


def period_search(baseline=3650, highest=25, noise=0.05, rows=25, seed=4):
    """One sinusoid among 90,000 independent frequencies. The amplitudes are integrated exactly for the truth."""
    rng = np.random.default_rng(seed)
    t, frequency = np.sort(rng.uniform(0, baseline, rows)) - baseline / 2, rng.uniform(0.1, 0.9) * highest
    y = np.cos(2 * np.pi * frequency * t + 1) + noise * rng.normal(size=rows)

    def log_l(p):
        angle = 2 * np.pi * p[:, :1] * t
        return normal(p[:, 1:2] * np.cos(angle) + p[:, 2:] * np.sin(angle), y, noise)

    grid = frequency + np.linspace(-0.1, 0.1, 2001) / baseline
    design = np.stack([f(2 * np.pi * grid[:, None] * t) for f in (np.cos, np.sin)], 1) / noise
    precision, b = design @ design.transpose(0, 2, 1) + np.eye(2), design @ y / noise
    gain = 0.5 * (b * np.linalg.solve(precision, b[..., None])[..., 0]).sum(1) - 0.5 * np.log(np.linalg.det(precision))
    truth = normal(y, 0, noise) + special.logsumexp(gain) + np.log((grid[1] - grid[0]) / highest)
    parameters = {"f": priors.Uniform(0, highest), "a": priors.Normal(0, 1), "b": priors.Normal(0, 1)}
    return Model("period search", parameters, log_l, vectorized=True), truth


def spike_on_peak():
    """99% of Z is in a spike a thousand times narrower than the base that it sits on. Every climb ends in it."""

    def log_l(x):
        return np.logaddexp(np.log(0.01) + normal(x, 0, 1.0), np.log(0.99) + normal(x, 0, 0.001))

    return Model("spike on peak", uniforms("x", 3, -10, 10), log_l, vectorized=True), -3 * np.log(20)


# By name: the problem, and its budget of calls.
CASES = {
    "two widths": (two_widths, None),
    "two widths, 20 dimensions": (lambda: two_widths(20, (0.5, 0.35)), None),
    "two widths, the narrow one heavy": (lambda: two_widths(share=0.999), None),
    "switch": (switch, None),
    "centred groups": (centred_groups, None),
    "mirror lines": (mirror_lines, None),
    "period search": (period_search, None),
    "spike on peak": (spike_on_peak, None),
    "lines on a budget": (emission_lines, 100_000),
    "period on a budget": (lambda: period_search(1000, 5, 0.1, 30, 1), 50_000),
}
