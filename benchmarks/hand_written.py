"""Each hand-written routine against the library call, or the general class, that could replace it."""

from common import header, row

import timeit

import numpy as np
from scipy import linalg, stats

from nestcep import LinearGaussian, priors
from nestcep.fourier.curve import Curve
from nestcep.fourier.models import fourier_models
from nestcep.numerics import harmonics
from nestcep.planets.model import gp
from nestcep.readers import Series

RNG = np.random.default_rng(0)


def compare(name, own, other):
    np.testing.assert_allclose(own(), other(), rtol=1e-6)
    ours, theirs = (min(timeit.repeat(function, number=3, repeat=5)) / 3 for function in (own, other))
    row(name, f"{ours * 1e3:.3g} ms", f"{theirs * 1e3:.3g} ms", f"{theirs / ours:.1f}")


def gaussian_process(rows, size=160):
    time, residuals, design = np.sort(RNG.uniform(0, 500, rows)), RNG.normal(size=(size, rows)), np.ones((rows, 1))
    hyper, white = RNG.uniform([1, 10, 20, 0.4], [5, 40, 200, 1], (size, 4)), np.ones((size, rows))
    gaps = time[:, None] - time

    def by_lapack():
        for (amplitude, period, decay, smoothness), left in zip(hyper, residuals, strict=True):
            phases = np.pi * time / period
            sines = np.outer(np.sin(phases), np.cos(phases))
            kernel = amplitude**2 * np.exp(-0.5 * (((sines - sines.T) / smoothness) ** 2 + (gaps / decay) ** 2))
            root = linalg.cholesky(kernel + np.eye(rows), lower=True, check_finite=False)
            solved = linalg.solve_triangular(root, np.column_stack([design, left]), lower=True, check_finite=False)
            yield solved.T @ solved

    own = gp.whitened_grams
    compare(f"GP, {rows} rows", lambda: own(time, hyper, white, design, residuals)[0], lambda: list(by_lapack()))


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
    prior(priors.Uniform(1, 3), stats.uniform(1, 2))
    prior(priors.LogUniform(1, 3), stats.loguniform(1, 3))
    prior(priors.Normal(1, 3), stats.norm(1, 3))
    prior(priors.TruncatedNormal(0, 1, -1, 2), stats.truncnorm(-1, 2))
    prior(priors.Rayleigh(2), stats.rayleigh(scale=2))
    for order in 4, 12, 30:
        fourier(order)
