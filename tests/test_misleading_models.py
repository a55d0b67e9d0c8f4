"""Models that mislead one of the search's own shortcuts. Each has an exact evidence."""

import numpy as np
import pytest
from hard_problems import normal, period_search, uniforms
from scipy import stats
from scipy.special import logsumexp
from toys import agrees

import nestcep
from nestcep import planets, priors
from nestcep.orbits import orbit_velocities


def in_a_box(ndim, log_l, mass):
    return nestcep.Model("m", uniforms("x", ndim, -10, 10), log_l, vectorized=True), np.log(mass / 20.0**ndim)


def a_symmetry_of_the_chief_mode_only():
    """The highest mode has a mirror image. A lower and wider one, which folding would hide, has none."""

    def log_l(x):
        modes = [normal(x, [5, 5, 5], 0.1), normal(x, [-5, 5, 5], 0.1), normal(x, [-4, -5, -5], 0.4)]
        return logsumexp(modes, axis=0)

    return in_a_box(3, log_l, 3)


def a_large_constant_for_impossible():
    """Only 5e-5 of the prior is possible, and the script returns -1e10 elsewhere."""
    return in_a_box(3, lambda x: np.where(np.abs(x - 4).max(axis=1) < 0.37, normal(x, 4, 0.06), -1e10), 1)


def a_small_mode_with_a_flat_top(ndim=8):
    """It has no curvature at the top, so Laplace's approximation is no guide to its width or its mass."""

    def log_l(x):
        flat = stats.gennorm.logpdf((x @ turn - 1) / widths, 6).sum(axis=1) - np.log(widths).sum()
        return np.logaddexp(flat, stats.gennorm.logpdf(x, 6, -1, 0.25).sum(axis=1))

    turn, widths = stats.ortho_group.rvs(ndim, random_state=0), np.geomspace(0.1, 0.3, ndim)
    return in_a_box(ndim, log_l, 2)


def one_branch_in_single_precision():
    def log_l(x):
        rounded = normal(x[:, 1:].astype(np.float32), np.float32(3), np.float32(0.02)).astype(float)
        return np.where(x[:, 0] < 0, normal(x[:, 1:], -3, 1.0), rounded)

    return in_a_box(6, log_l, 20)


def a_funnel_about_a_mean_with_a_normal_prior():
    """The neck is straight in the parameters, and so bent in the coordinates of the priors."""
    y, scatters = np.random.default_rng(3).normal(2, 1.1, 6), np.geomspace(1e-4, 3, 2001)

    def log_l(x):
        return normal(x[:, 2:], y, 1.0) + normal(x[:, 2:], x[:, 1:2], x[:, :1]) + 6 * np.log(20)

    def marginal(scatter):
        covariance = (1 + scatter**2) * np.eye(6) + 4
        return -(y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2

    named = {"tau": priors.LogUniform(1e-4, 3), "mean": priors.Normal(0, 2)} | uniforms("x", 6, -10, 10)
    truth = logsumexp([marginal(scatter) for scatter in scatters]) - np.log(len(scatters))
    return nestcep.Model("m", named, log_l, vectorized=True), truth


@pytest.mark.parametrize(
    "problem",
    [
        a_symmetry_of_the_chief_mode_only,
        a_large_constant_for_impossible,
        a_small_mode_with_a_flat_top,
        one_branch_in_single_precision,
        a_funnel_about_a_mean_with_a_normal_prior,
    ],
)
def test_the_evidence_is_right(problem):
    model, truth = problem()
    found = nestcep.evidence(model, seed=1)
    assert (found.verdict, agrees(found, truth)) == ("verified", True)


def test_a_grid_does_not_dismiss_a_rugged_model_whose_peak_a_coarse_run_would_miss():
    rugged, truth = period_search(1000, 25, 0.1, 25, 4)
    flat = nestcep.Model("flat", uniforms("x", 1, 0, 1), lambda x: np.full(len(x), truth - 3), vectorized=True)
    found = nestcep.compare([flat, rugged], seed=1, grid=True)[rugged.name]
    assert (found.verdict, agrees(found, truth)) == ("verified", True)


def test_a_trade_between_two_kinds_of_noise_is_not_taken_for_a_neck_that_was_cut_off():
    """Jitter and a Gaussian process can each explain the scatter. The truth is the mean likelihood over the prior."""
    rng = np.random.default_rng(2027)
    time = np.sort(rng.uniform(0, 500, 25))
    orbits = np.array([[[17.3, 9.0, 0.1, 1.0, 2.0], [71.9, 6.0, 0.2, 4.0, 0.5]]])
    series = planets.Series(time, orbit_velocities(time, orbits)[0] + rng.normal(0, 2, 25), 1.5)
    model = planets.build_model(planets.System("s", series, config=planets.Config(gp={})), 0)
    found, log_l = (
        nestcep.evidence(model, seed=1),
        model.log_likelihood(model.prior_transform(rng.random((400_000, 6)))),
    )
    assert found.verdict == "verified"
    assert found.log_z == pytest.approx(logsumexp(log_l) - np.log(len(log_l)), abs=0.15)
