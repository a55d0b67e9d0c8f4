"""Small models with exact answers, and simulated stars as files."""

import numpy as np
from scipy import stats

import nestcep
from nestcep import cepheid, priors

X = np.linspace(-1, 1, 20)
Y = 0.4 + 0.25 * X + np.random.default_rng(1).normal(0, 0.3, 20)


def polynomial(terms, y=Y, width=1.0, **options):
    """A polynomial with Normal(0, width) coefficients and noise 0.3."""
    design = np.vander(X, terms, increasing=True)

    def pointwise(p):
        return -0.5 * ((y - p @ design.T) / 0.3) ** 2 - np.log(0.3 * np.sqrt(2 * np.pi))

    return nestcep.Model(
        f"{terms} terms",
        {f"c{index}": priors.Normal(0, width) for index in range(terms)},
        lambda p: pointwise(p).sum(axis=1),
        vectorized=True,
        pointwise=pointwise,
        predict=lambda p, x: p @ np.vander(x, terms, increasing=True).T,
        **options,
    )


def exact_log_z(terms, y=Y, width=1.0, rows=slice(None)):
    design = np.vander(X, terms, increasing=True)[rows] * width
    return stats.multivariate_normal(cov=0.09 * np.eye(len(design)) + design @ design.T).logpdf(y[rows])


def exact_posterior(terms, width=1.0):
    """Mean and covariance."""
    design = np.vander(X, terms, increasing=True)
    covariance = np.linalg.inv(design.T @ design / 0.09 + np.eye(terms) / np.square(width))
    return covariance @ design.T @ Y / 0.09, covariance


def agrees(estimate, truth, largest_error=0.05):
    """Within four of its errors, which must themselves be small."""
    return abs(estimate.log_z - truth) < 4 * estimate.log_z_err and estimate.log_z_err < largest_error


def kinds(base):
    """Every class that derives from `base`."""
    return {kind for child in base.__subclasses__() for kind in (child, *kinds(child))}


def small_star(**options):
    return cepheid.simulate(**{"rows": (40, 50, 30), "orders": (2, 2), "seed": 1} | options)


def write_star(star, folder, extra="max_order = 3\n", name=None):
    """Returns the path of star.toml."""

    def cells(series):
        return zip(series.time.tolist(), series.value.tolist(), series.error.tolist(), series.source, strict=True)

    folder.mkdir(parents=True, exist_ok=True)
    rows = [f"{t},{v},{e},{s}" for t, v, e, s in cells(star.velocities)]
    (folder / "velocity.csv").write_text("\n".join(["time,velocity,error,source", *rows]))
    rows = [f"{t},{band},{v},{e},{s}" for band, series in star.photometry.items() for t, v, e, s in cells(series)]
    (folder / "photometry.csv").write_text("\n".join(["time,band,magnitude,error,source", *rows]))
    (folder / "star.toml").write_text(
        f"name = '{name or star.name}'\nperiod = {star.period}\nebv = {star.ebv}\nlatitude = {star.latitude}\n"
        f'velocities = "velocity.csv"\nphotometry = "photometry.csv"\n{extra}'
    )
    return folder / "star.toml"
