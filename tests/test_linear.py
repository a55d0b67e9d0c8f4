"""The linear-Gaussian integral, against one multivariate normal and against the uncollapsed model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from toys import X, Y, agrees

import nestcep
from nestcep import LinearGaussian, priors
from nestcep.model import Precision


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 12), st.booleans())
def test_the_evidence_posterior_and_likelihood(seed, size, rows, from_gram):
    rng = np.random.default_rng(seed)
    design, values, errors = rng.normal(size=(rows, size)), rng.normal(size=rows), rng.uniform(0.1, 2, rows)
    mean, sd = rng.normal(size=size), rng.uniform(0.1, 5, size)
    fit, white = LinearGaussian(design, values, errors, mean, sd), np.column_stack([design, values]) / errors[:, None]
    if from_gram:
        fit = LinearGaussian.from_gram(white.T @ white, stats.norm.logpdf(0, 0, errors).sum(), mean, sd)
    covariance = np.diag(errors**2) + design * sd**2 @ design.T
    gain = np.linalg.solve(covariance, design * sd**2).T
    assert fit.log_evidence == pytest.approx(stats.multivariate_normal(design @ mean, covariance).logpdf(values))
    np.testing.assert_allclose(fit.mean, mean + gain @ (values - design @ mean), atol=1e-9)
    np.testing.assert_allclose(fit.covariance, np.diag(sd**2) - gain @ design * sd**2, atol=1e-9)
    draws, log_g = fit.draw(rng.standard_normal((4, size)))
    np.testing.assert_allclose(log_g, stats.multivariate_normal(fit.mean, fit.covariance).logpdf(draws))
    np.testing.assert_allclose(fit.log_likelihood(draws), stats.norm.logpdf(values, draws @ design.T, errors).sum(1))
    freed = Precision(errors**-2, np.empty((rows, 0))).freed(design.T, sd)
    np.testing.assert_allclose(freed.weigh(np.eye(rows)), np.linalg.inv(covariance), atol=1e-8)


def test_a_flat_prior_has_a_density_of_one():
    exact = integrate.quad(lambda level: stats.norm.pdf(Y, level, 0.3).prod(), -2, 2, epsabs=0)[0]
    assert LinearGaussian(np.ones((20, 1)), Y, 0.3, 0, np.inf).log_evidence == pytest.approx(np.log(exact))


def test_a_slope_in_julian_dates_loses_no_precision():
    """Under flat priors, moving the zero of time or of the values changes no evidence."""
    near, far = (LinearGaussian(np.vander(X + t, 2), Y + y, 0.3, 0, np.inf) for t, y in ((0, 0), (2_460_000, 1e7)))
    assert far.log_evidence == pytest.approx(near.log_evidence, abs=1e-6)


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_users_collapsed_model_is_the_full_one(vectorized):
    def fit(theta):
        return LinearGaussian(np.sin(theta[..., None] * X[:, None] + [0, 1.5]), Y, 0.3, [0, 0.2], [1, 2])

    def log_l(p):
        return stats.norm.logpdf(Y, p[:, 1:2] * np.sin(p[:, :1] * X) + p[:, 2:] * np.sin(p[:, :1] * X + 1.5), 0.3).sum(
            1
        )

    rate = {"rate": priors.Uniform(0.2, 3)}
    full = nestcep.Model("m", rate | {"a": priors.Normal(0, 1), "b": priors.Normal(0.2, 2)}, log_l, vectorized=True)
    collapsed = nestcep.Model.from_linear("m", rate, ["a", "b"], fit, vectorized=vectorized)
    found, reference = nestcep.evidence(collapsed, seed=1), nestcep.evidence(full, seed=1, target_error=0.01)
    assert (found.verdict, agrees(found, reference.log_z)) == ("verified", True)
    assert found.samples["b"].mean() == pytest.approx(reference.samples["b"].mean(), abs=0.01)
    points = np.asarray(reference.samples)[:5]
    np.testing.assert_allclose(collapsed.collapsed.log_likelihood(points), log_l(points))
    with pytest.raises(nestcep.InputError, match="one column for each"):
        nestcep.evidence(nestcep.Model.from_linear("m", rate, ["a"], fit, vectorized=vectorized), max_calls=3000)
