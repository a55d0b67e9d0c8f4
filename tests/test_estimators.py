"""Every estimator against an exact answer."""

import numpy as np
import problems
import pytest
from scipy import integrate, stats
from toys import X, Y, agrees, exact_log_z, exact_posterior, polynomial

import nestcep
from nestcep import estimators, priors
from nestcep.results.export import convergence

FROM_SAMPLES = [estimators.importance, estimators.truncated_importance, estimators.geometric_path, estimators.laplace]


def exact_samples(terms):
    return np.random.default_rng(0).multivariate_normal(*exact_posterior(terms), 4000)


@pytest.mark.parametrize("estimator", FROM_SAMPLES)
def test_from_the_users_own_samples(estimator):
    assert agrees(estimator(polynomial(3), exact_samples(3), seed=1), exact_log_z(3))


@pytest.mark.parametrize("estimator", FROM_SAMPLES[:3])
def test_on_four_skewed_modes(estimator):
    problem = problems.loggamma(4)
    assert agrees(estimator(problem.model(), seed=1), problem.log_z, 0.1)


def test_samples_with_a_cube_transform_need_its_density_or_inverse():
    def build(**options):
        return nestcep.Model.from_transform(
            "m", ["a", "b"], stats.norm.ppf, polynomial(2).log_likelihood, vectorized=True, **options
        )

    for options in ({"log_prior": lambda p: stats.norm.logpdf(p).sum(axis=1)}, {"inverse_transform": stats.norm.cdf}):
        assert agrees(estimators.importance(build(**options), exact_samples(2), seed=1), exact_log_z(2))
    with pytest.raises(estimators.Declined, match="log_prior"):
        estimators.importance(build(), exact_samples(2))


@pytest.mark.parametrize("case", ["regression", "walls"])
def test_thermodynamic_integration_and_stepping_stones(case):
    problem = problems.regression(3) if case == "regression" else problems.walls(2)
    chains = estimators.parallel_tempering(problem.model(), seed=1)
    assert agrees(estimators.thermodynamic(chains), problem.log_z, 0.1)
    assert agrees(estimators.stepping_stone(chains), problem.log_z, 0.1)


def test_the_thermodynamic_error_covers_a_coarse_ladder():
    """Exact draws for L = exp(−50 x²) under a standard normal prior, on only five rungs."""
    betas = np.array([0, 0.02, 0.1, 0.4, 1])
    x = np.random.default_rng(0).normal(size=(20_000, 5, 32)) / np.sqrt(1 + 100 * betas)[:, None]
    estimate = estimators.thermodynamic(estimators.TemperedChains(betas, -50 * x**2, 0, 0))
    miss = abs(estimate.log_z + np.log(101) / 2)
    assert 0.01 < miss < 2 * estimate.log_z_err


@pytest.mark.parametrize(("terms", "null"), [(2, {"c1": 0}), (4, {"c2": 0, "c3": 0})])
def test_savage_dickey(terms, null):
    ratio = estimators.savage_dickey(polynomial(terms), exact_samples(terms), null)
    assert agrees(ratio, exact_log_z(terms - len(null)) - exact_log_z(terms), 0.15)


def test_savage_dickey_with_another_null_prior_has_the_verdinelli_wasserman_factor():
    ratio = estimators.savage_dickey(polynomial(2), exact_samples(2), {"c1": 0}, null_model=polynomial(1, width=0.2))
    assert agrees(ratio, exact_log_z(1, width=0.2) - exact_log_z(2))


def test_savage_dickey_at_a_boundary_with_a_dependent_prior():
    named = {"tau": priors.Uniform(0.2, 3), "a": priors.HalfNormal("tau")}
    model = nestcep.Model("m", named, lambda p: stats.norm.logpdf(0.6, p[:, 1], 0.3), vectorized=True)
    z = integrate.dblquad(
        lambda a, tau: np.exp(-0.5 * (a / tau) ** 2 - 0.5 * ((a - 0.6) / 0.3) ** 2) / tau, 0.2, 3, 0, 4
    )[0] / (2.8 * np.pi * 0.3)
    ratio = estimators.savage_dickey(model, nestcep.evidence(model, seed=1).samples, {"a": 0})
    assert agrees(ratio, stats.norm.logpdf(0.6, 0, 0.3) - np.log(z))


def test_savage_dickey_declines_far_in_the_tail():
    with pytest.raises(estimators.Declined, match="tail"):
        estimators.savage_dickey(polynomial(2), exact_samples(2), {"c1": 2.0})


def test_criteria_match_least_squares_and_rank_without_sampling():
    table = nestcep.rank([polynomial(terms) for terms in (1, 2, 3)], seed=1)
    for row in table:
        k = int(row["model"][0])
        deviance = -2 * stats.norm.logpdf(Y, np.polyval(np.polyfit(X, Y, k - 1), X), 0.3).sum()
        expected = deviance + np.array([2 * k, 2 * k + 2 * k * (k + 1) / (19 - k), k * np.log(20)])
        np.testing.assert_allclose([row["aic"], row["aicc"], row["bic"]], expected, atol=0.01)
    assert list(table["bic"]) == sorted(table["bic"])


def test_leave_one_out_against_brute_force():
    exact = sum(exact_log_z(3) - exact_log_z(3, rows=np.arange(20) != left_out) for left_out in range(20))
    model = polynomial(3)
    for score in (estimators.psis_loo(model, exact_samples(3)), estimators.refit_loo(model, exact_samples(3), seed=1)):
        assert abs(score.value - exact) < 4 * score.error < 0.3


def test_all_checks_side_by_side_and_scores_stay_out_of_the_evidence():
    result = nestcep.compare([polynomial(1), polynomial(2, nests={"1 terms": {"c1": 0}})], seed=1, checks="all")
    line = result["2 terms"]
    assert line.verdict == "verified"
    assert set(line.estimates) == {
        "nested",
        "reweighted",
        "importance",
        "truncated",
        "geometric",
        "laplace",
        "thermodynamic",
        "stepping_stone",
        "savage_dickey",
    }
    assert all(agrees(estimate, exact_log_z(2), 0.1) for estimate in line.estimates.values())
    assert set(line.scores) == {"aic", "aicc", "bic", "loo"}


def test_a_check_that_lacks_something_says_what():
    result = nestcep.evidence(problems.seam(1).model(), seed=1, checks=["loo", "savage_dickey"])
    assert "pointwise=" in result.declined["loo"]
    assert "nests=" in result.declined["savage_dickey"]


def test_a_table_may_have_a_column_named_z():
    from astropy.table import Table

    model = nestcep.Model("m", dict.fromkeys("az", priors.Normal(0, 1)), polynomial(2).log_likelihood, vectorized=True)
    table = Table(exact_samples(2), names=["a", "z"])
    for samples in table, table.to_pandas(), dict(table):
        assert agrees(estimators.importance(model, samples, seed=1), exact_log_z(2))


def test_r_hat_sees_chains_that_are_too_narrow():
    chains = np.random.default_rng(0).standard_normal((8, 1000)) * np.array([0.2] * 2 + [1] * 6)[:, None]
    assert convergence({"x": chains})["x"]["r_hat"] > 1.15
