"""Each hand-written routine against the library call, or the general class, that could replace it."""

from common import header, row

import timeit

import numpy as np
from scipy import linalg, stats
from spleaf import term
from spleaf.cov import Cov

from nestcep import LinearGaussian, planets, priors
from nestcep.fourier.curve import Curve
from nestcep.fourier.models import fourier_models
from nestcep.numerics import harmonics
from nestcep.planets.model.noise import Noise
from nestcep.planets.models import likelihood_of
from nestcep.readers import Series

RNG = np.random.default_rng(0)


def compare(name, own, other):
    np.testing.assert_allclose(own(), other(), rtol=1e-6)
    ours, theirs = (min(timeit.repeat(function, number=3, repeat=5)) / 3 for function in (own, other))
    row(name, f"{ours * 1e3:.3g} ms", f"{theirs * 1e3:.3g} ms", f"{theirs / ours:.1f}")


def gaussian_process(rows, kernel="dense", size=160):
    """The likelihood of no planets, against LAPACK for the dense kernel and S+LEAF for its own."""
    time, values = np.sort(RNG.uniform(0, 2 * rows + 400, rows)), RNG.normal(size=rows)
    system = planets.System("s", Series(time, values, 1.0), config=planets.Config(trend=0, gp={"kernel": kernel}))
    points, gaps = RNG.uniform([0, 1, 10, 20, 0.4, 0], [1, 5, 40, 200, 1, 0], (size, 6)), time[:, None] - time

    def by_lapack(jitter, amplitude, period, decay, smoothness, _):
        phases = np.pi * time / period
        sines = np.outer(np.sin(phases), np.cos(phases))
        matrix = amplitude**2 * np.exp(-0.5 * (((sines - sines.T) / smoothness) ** 2 + (gaps / decay) ** 2))
        root = linalg.cholesky(matrix + (1 + jitter**2) * np.eye(rows), lower=True, check_finite=False)
        solved = linalg.solve_triangular(root, values, lower=True, check_finite=False)
        return -(solved @ solved + rows * np.log(2 * np.pi)) / 2 - np.log(np.diag(root)).sum()

    covariance = Cov(time, error=term.Error(np.ones(rows)), jitter=term.Jitter(1), gp=term.MEPKernel(1, 20, 50, 1))

    def by_spleaf(*point):
        covariance.set_param(point[:-1])
        return covariance.loglike(values)

    own, other = likelihood_of(system, Noise(system), 0).full, by_lapack if kernel == "dense" else by_spleaf
    compare(f"{kernel} GP, {rows} rows", lambda: own(points), lambda: [other(*point) for point in points])


def prior(own, frozen, size=160):
    z, other = RNG.normal(size=size), priors.as_prior(frozen, "x")
    compare(type(own).__name__, lambda: own.from_normal(z, {}), lambda: other.from_normal(z, {}))


def fourier(order, size=1000):
    time = RNG.uniform(0, 100, 200)
    curve = Curve("curve", Series(time, np.sin(time) + RNG.normal(0, 0.1, 200), 0.1), 2 * np.pi)
    (model,), points = fourier_models(curve, {"order": order}), RNG.uniform(0.5, 2, (size, 2))
    columns, values = harmonics.columns(curve.angle(time), order), curve.series.value
    unit = columns @ np.linalg.inv(priors.GPrior(np.sqrt(2) * columns, 1).root)
    white = np.column_stack([np.ones(200), unit, values - np.median(values)]) / 0.1
    widths = np.column_stack([np.full(size, 10 * values.std()), np.outer(points[:, 1], np.ones(2 * order))])
    gram, log_norm = white.T @ white, -200 * np.log(np.sqrt(2 * np.pi) * 0.1 * points[:, 0])

    def general():
        return LinearGaussian.from_gram(gram / points[:, :1, None] ** 2, log_norm, 0 * widths, widths).log_evidence

    compare(f"Fourier series, order {order}", lambda: model.log_likelihood(points), general)


if __name__ == "__main__":
    header("one batch", "nestcep", "the alternative", "ratio")
    for rows in 25, 100, 250:
        gaussian_process(rows)
    for rows in 250, 2500:
        gaussian_process(rows, "mep")
    prior(priors.Uniform(1, 3), stats.uniform(1, 2))
    prior(priors.LogUniform(1, 3), stats.loguniform(1, 3))
    prior(priors.Normal(1, 3), stats.norm(1, 3))
    prior(priors.TruncatedNormal(0, 1, -1, 2), stats.truncnorm(-1, 2))
    prior(priors.Rayleigh(2), stats.rayleigh(scale=2))
    for order in 4, 12, 30:
        fourier(order)
