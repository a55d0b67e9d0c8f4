import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import nestcep
from nestcep import priors
from nestcep.cepheid import DiskAndBeyond, ExponentialDisk

U = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 0.999])
PAIRS = [
    (priors.Uniform(-2, 3), stats.uniform(-2, 5)),
    (priors.LogUniform(0.1, 50), stats.loguniform(0.1, 50)),
    (priors.ModifiedJeffreys(2, 98), stats.loguniform(2, 100, loc=-2)),
    (priors.Normal(1, 3), stats.norm(1, 3)),
    (priors.LogNormal(0.5, 0.7), stats.lognorm(0.7, scale=np.exp(0.5))),
    (priors.TruncatedNormal(1, 2, 0, 4), stats.truncnorm(-0.5, 1.5, 1, 2)),
    (priors.TruncatedNormal(0, 1, 30), stats.truncnorm(30, np.inf)),
    (priors.HalfNormal(2), stats.halfnorm(scale=2)),
    (priors.Rayleigh(0.2), stats.rayleigh(scale=0.2)),
    (priors.Tabulated([0, 1, 3], [1, 3]), stats.rv_histogram(([1, 3], [0, 1, 3]), density=False)),
    (priors.as_prior(stats.beta(2, 5), "x"), stats.beta(2, 5)),
    (ExponentialDisk(30, 100), stats.gamma(3, scale=200)),
]


@pytest.mark.parametrize(("prior", "reference"), PAIRS, ids=[repr(prior) for prior, _ in PAIRS])
def test_priors_match_scipy(prior, reference):
    x = prior.transform(U)
    np.testing.assert_allclose(x, reference.ppf(U), rtol=1e-7)
    np.testing.assert_allclose(prior.log_density(x), reference.logpdf(x), rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(prior.to_normal(x, {}), stats.norm.ppf(U), atol=1e-6)


@given(st.floats(-90, 90), st.floats(1e-9, 0.999))
def test_disk_prior_holds_at_any_latitude(latitude, u):
    prior = ExponentialDisk(latitude)
    rate = abs(np.sin(np.radians(latitude))) / 97

    def mass(limit):
        return integrate.quad(lambda s: s * s * np.exp(-rate * s), 0, limit, points=[limit / 100], epsabs=0)[0]

    assert mass(prior.transform([u])[0]) / mass(30_000) == pytest.approx(u, rel=1e-5)


def test_default_distance_prior_is_the_disk_nearby_and_scale_free_beyond():
    near = np.array([300.0, 1000, 3000])
    ratio = DiskAndBeyond(1).log_density(near) - ExponentialDisk(1).log_density(near)
    assert np.ptp(ratio) < 0.02
    far = np.array([2e3, 5e4, 8e5])
    assert np.ptp(DiskAndBeyond(-33).log_density(far) + np.log(far)) < 0.01


def test_dependent_priors_and_the_g_prior():
    design = np.random.default_rng(0).normal(size=(12, 2)) + 1
    named = {
        "tau": priors.LogUniform(1, 3),
        ("a", "b"): priors.GPrior(design, "tau"),
        "c": priors.Uniform(0, lambda p: p["tau"] ** 2),
    }
    model = nestcep.Model("m", named, lambda p: 0.0)
    theta = model.prior_transform(np.random.default_rng(1).random((40_000, 4)))
    covariance = np.linalg.inv(design.T @ design / 12)
    np.testing.assert_allclose(np.cov(theta[:, 1:3].T / theta[:, 0]), covariance, atol=0.03)
    tau = theta[0, 0]
    expected = (
        stats.loguniform(1, 3).logpdf(tau)
        + stats.multivariate_normal(cov=tau**2 * covariance).logpdf(theta[0, 1:3])
        - 2 * np.log(tau)
    )
    assert model.prior.log_density(theta[:1])[0] == pytest.approx(expected)


def test_polar_prior_keeps_its_marginals():
    prior, z = priors.Polar(priors.Rayleigh(0.2)), np.random.default_rng(0).normal(size=(5000, 2))
    x = prior.from_normal(z, {})
    assert stats.kstest(x[:, 0], stats.rayleigh(scale=0.2).cdf).pvalue > 1e-3
    assert stats.kstest(x[:, 1], stats.uniform(0, 2 * np.pi).cdf).pvalue > 1e-3
    np.testing.assert_allclose(prior.to_normal(x, {}), z, atol=1e-8)


@pytest.mark.parametrize(
    "build",
    [
        lambda: priors.Uniform(1, 0),
        lambda: priors.LogUniform(0, 1),
        lambda: priors.Normal(0, -1),
        lambda: nestcep.Model("m", {"x": (0, 1)}, sum),
        lambda: nestcep.Model("m", {"x": priors.Normal(0, "later"), "later": priors.Uniform(0, 1)}, sum),
    ],
)
def test_impossible_priors_are_refused(build):
    with pytest.raises(nestcep.InputError):
        build()
