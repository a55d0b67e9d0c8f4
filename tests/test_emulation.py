"""The emulator's parts, each against something exact."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime

import nestcep
from nestcep import priors
from nestcep.densities import Guide, Mixture
from nestcep.emulation.calls import Coordinates
from nestcep.emulation.correction import correct
from nestcep.emulation.emulator import emulated_model
from nestcep.emulation.regions import Regions
from nestcep.emulation.regression import Classifier, Kernel
from nestcep.emulation.trend import Trend
from nestcep.model import Draws, Target
from nestcep.numerics.weights import log_mean


def any_trend(ndim, rng):
    plain = Trend.round(ndim)
    return Trend(plain.maps + rng.normal(0, 0.1, plain.maps.shape), rng.normal(size=plain.mixing.shape))


def test_the_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    x, y, doubts, trend = rng.normal(size=(30, 3)), rng.normal(size=30), rng.random(30), any_trend(3, rng)

    def cost(numbers):
        return Kernel(numbers[:4], numbers[4:].reshape(3, 3)).cost(x, y, doubts)

    def values(numbers):
        maps, mixing = np.split(numbers, [trend.maps.size])
        return Trend(maps.reshape(trend.maps.shape), mixing.reshape(trend.mixing.shape))(x)

    numbers = rng.normal(0, 0.3, 13)
    assert cost(numbers)[1] == pytest.approx(approx_fprime(numbers, lambda at: cost(at)[0]), abs=1e-4)
    assert trend.slopes(x) == pytest.approx(approx_fprime(np.append(trend.maps, trend.mixing), values), abs=1e-4)


@pytest.mark.parametrize("ndim", [1, 2, 7])
def test_a_trend_is_the_same_function_in_new_coordinates(ndim):
    rng = np.random.default_rng(ndim)
    trend, x, origin = any_trend(ndim, rng), rng.normal(size=(20, ndim)), rng.normal(size=ndim)
    axes = rng.normal(0, 0.4, (ndim, ndim))
    assert trend.moved(origin, axes, 2.5, -7)(x) == pytest.approx(2.5 * trend(origin + x @ axes) - 7)


def test_the_trend_follows_a_curved_ridge_beyond_its_calls():
    def log_l(x):
        return -(x[:, 0] ** 2) / 8 - 2 * (x[:, 1] - x[:, 0] ** 2 / 2) ** 2

    x, trend = np.random.default_rng(0).uniform(-1.5, 1.5, (100, 2)), Trend.round(2)
    for _ in range(20):
        trend = trend.fitted(x, log_l(x), np.full(100, 0.01))
    crest = np.array([[-3, 4.5], [3, 4.5]])
    assert trend(crest) == pytest.approx(log_l(crest), abs=0.3)


def test_the_edge_of_the_possible_is_learnt():
    x, fresh = np.random.default_rng(0).normal(size=(2, 300, 4))
    log_odds = Classifier(x, np.hypot(x[:, 0], x[:, 1]) < 1.5)(fresh)
    assert np.mean((log_odds > 0) == (np.hypot(fresh[:, 0], fresh[:, 1]) < 1.5)) > 0.93


def test_the_coordinates_are_the_parameters_or_their_logarithms():
    named = {"a": priors.Uniform(2, 5), "b": priors.LogUniform(1e-9, 10), "c": priors.Normal(3, 2)}
    model = nestcep.Model("m", named | {"d": priors.LogNormal(0, 1)}, np.sum)
    z = np.random.default_rng(0).normal(size=(50, 4))
    theta = model.prior.from_normal(z)
    theta[:, 1::2] = np.log(theta[:, 1::2])
    assert np.diag(np.corrcoef(Coordinates.of(model)(z, z[0]).T, theta.T), 4) == pytest.approx(1)


def test_a_wrong_emulator_costs_precision_and_not_truth():
    """Its peak is too high, too wide and a width to one side."""
    named = dict.fromkeys("ab", priors.Normal(0, 1))
    model = nestcep.Model("m", named, lambda x: stats.norm.logpdf(x, 0.5, 0.2).sum(axis=1), vectorized=True)
    wrong = emulated_model(lambda z: 3 + stats.norm.logpdf(z, [0.7, 0.5], 0.25).sum(axis=1), model)
    truth, rng, misses = 2 * stats.norm.logpdf(0.5, 0, np.hypot(1, 0.2)), np.random.default_rng(0), []
    for _ in range(200):
        pool = Guide(Mixture(np.ones(1), np.full((1, 2), 0.6), np.eye(2)[None] / 9)).draw(
            Target(wrong), 10_000, rng, full=False
        )
        _, correction = correct(Target(model), pool, 200, rng)
        misses.append((log_mean(pool.log_w) + correction.log_z - truth, correction.log_z_err))
    miss, error = np.transpose(misses)
    assert abs(np.mean(np.expm1(miss))) < 3 * miss.std() / np.sqrt(200)
    assert 0.8 < np.sqrt(np.mean((miss / error) ** 2)) < 1.2


def test_one_draw_that_is_picked_many_times_does_not_pass_for_many_calls():
    """It holds a tenth of the emulator's evidence, and the emulator underrates it twentyfold."""
    model = nestcep.Model("m", {"a": priors.Normal(0, 1)}, lambda x: 3.0 * (x[:, 0] == 0), vectorized=True)
    rng, log_w = np.random.default_rng(0), np.append(np.log(1000), np.zeros(9000))
    pool = Draws(np.append(0, rng.normal(size=9000))[:, None], np.empty((9001, 0)), np.zeros(9001), log_w)
    _, correction = correct(Target(model), pool, 384, rng)
    assert correction.log_z < 2 * correction.log_z_err


def test_an_ascent_does_not_stall_on_a_long_slope():
    """The peak is a million deep in ln L, and three prior widths out along each of ten stiff directions."""
    axes = stats.ortho_group.rvs(10, random_state=0) * np.geomspace(3, 300, 10)
    named = {f"x{index}": priors.Normal(0, 1) for index in range(10)}
    model = nestcep.Model("m", named, lambda x: -np.square((x - 3) @ axes).sum(axis=1) / 2, vectorized=True)
    (regions := Regions(Target(model, 1800))).ascend(None, np.random.default_rng(0))
    assert regions.ascents[0].calls.log_l.max() > -10
