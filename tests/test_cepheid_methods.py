"""The other roads to a Cepheid's distance: wavelets, each coefficient prior, reversible jump and the bisector."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from toys import agrees, small_star, write_star

import nestcep
from nestcep import cepheid, estimators
from nestcep.cepheid.analysis import prepare
from nestcep.cepheid.curves.bases import FOURIER, Wavelets
from nestcep.cepheid.methods.reversible_jump import JumpChains
from nestcep.cepheid.methods.traditional import regress
from nestcep.cepheid.model.coefficient_priors import coefficient_prior, trained_scale
from nestcep.cepheid.models import collapsed_likelihood
from nestcep.cepheid.preparation import Prepared

CHOICES = [("fourier", "decaying"), ("fourier", "expected-posterior"), ("wavelet", "g"), ("wavelet", "decaying")]


@given(st.integers(1, 30), st.floats(0, 6.3), st.integers(0, 100))
def test_a_wavelet_curves_radius_is_its_integral(order, origin, seed):
    basis, coefficients = Wavelets(origin), np.random.default_rng(seed).normal(size=(1, 2 * order))
    theta = origin + np.linspace(0, 2 * np.pi, 4097)
    curve, integral = (basis.curves(coefficients, theta[None], integral=flag)[0] for flag in (False, True))
    expected = integrate.cumulative_trapezoid(curve, theta, initial=0)
    np.testing.assert_allclose(integral, expected - expected[:-1].mean(), atol=1e-5)


@given(st.sampled_from(CHOICES), st.sampled_from(["basic", "default"]), st.integers(4, 6), st.integers(0, 3))
def test_every_collapse_is_the_integral_of_the_full_likelihood(choice, preset, order, seed):
    star = prepare(small_star(sources=2, seed=seed).star, preset=preset, basis=choice[0], coefficient_prior=choice[1])
    model, rng = cepheid.build_model(star, order, 4), np.random.default_rng(seed)
    points = np.repeat(model.starts[:1], 400, axis=0)
    linear, log_ratios = model.collapsed.draw(points, rng.normal(size=(400, len(model.collapsed.names))))
    assert np.log(np.exp(log_ratios - model.log_likelihood(points)).mean()) == pytest.approx(0, abs=0.03)
    likelihood = collapsed_likelihood(Prepared.of(star).setups[choice[0]], {"velocity": order, "light": 4})
    np.testing.assert_allclose(likelihood.weigh(points, linear), log_ratios, atol=1e-6)


@pytest.mark.parametrize(("basis", "prior"), CHOICES)
def test_each_choice_has_the_uncollapsed_evidence_and_finds_the_distance(basis, prior):
    most = 7 if basis == "wavelet" else 4
    star = prepare(small_star(noise=2).star, preset="basic", basis=basis, coefficient_prior=prior, max_order=most)
    result = cepheid.analyse(star, seed=1)
    assert result.verdict == "verified"
    distance = result.average("distance")
    # The 68% interval is known far better than the sd, which a few samples in the tail move by 2%.
    assert abs(distance.mean - 1500) < 3 * (distance.q84 - distance.q16) / 2 < 300
    full = cepheid.build_model(
        star, *(result.best.labels[f"{k}_order"] for k in ("velocity", "light")), collapsed=False
    )
    assert agrees(estimators.importance(full, dict(result.best.samples), error=0.02, seed=1), result.best.log_z)
    assert "savage_dickey" in result.best.estimates


def test_the_expected_posterior_prior_is_its_definition():
    """Imaginary rows from a constant curve, then the coefficients' posterior under a flat prior."""
    rng, order, sigma, errors = np.random.default_rng(0), 2, 1.3, np.full(60, 0.5)
    imaginary, real = (FOURIER.columns(np.arange(n) * 2 * np.pi / n, order) for n in (2 * order + 2, 60))
    # The constant curve's scatter, given the larger model's, is half-Cauchy.
    scatter = sigma * 0.5 * np.abs(rng.standard_cauchy((20_000, 1)))
    rows = scatter * rng.normal(size=(20_000, len(imaginary))) + sigma * 0.5 * rng.normal(size=(20_000, len(imaginary)))
    defined = rows @ np.linalg.pinv(imaginary).T
    tau = trained_scale("velocity", order, errors).transform(rng.random(20_000), {"sigma_velocity": sigma})
    prior = coefficient_prior("expected-posterior", "velocity", real, errors)
    ours = prior.from_normal(rng.normal(size=defined.shape), {"tau_velocity": tau})
    assert stats.ks_2samp(*(np.linalg.norm(x, axis=1) for x in (defined, ours))).pvalue > 0.001


def test_wavelets_win_on_a_shock_and_lose_on_a_smooth_curve():
    star = small_star(rows=(150, 60, 30), years=3).star
    phase = (star.velocities.time - star.epoch) / star.period % 1
    sawtooth = 30 * (phase - 0.5 - 0.5 * np.tanh((phase - 0.9) / 0.01)) + np.random.default_rng(0).normal(0, 0.6, 150)
    shocked = replace(star, velocities=replace(star.velocities, value=sawtooth))
    factors = []
    for own in shocked, star:
        own = prepare(own, preset="basic", coefficient_prior="decaying")
        best = {
            basis: max(
                nestcep.evidence(cepheid.build_model(prepare(own, basis=basis), order, 4), seed=1).log_z
                for order in (2, 12)
            )
            for basis in ("fourier", "wavelet")
        }
        factors.append(best["wavelet"] - best["fourier"])
    assert factors[0] > 20
    assert factors[1] < 0


def test_both_bases_are_averaged_together():
    result = cepheid.analyse(prepare(small_star(noise=4).star, max_order=3), basis="both", seed=1)
    shares = {basis: p for basis, (p, _) in result.marginal("basis").items()}
    assert result.as_dict()["wavelets"]["log_bayes_factor"] == pytest.approx(
        np.log(shares["wavelet"] / shares["fourier"])
    )
    assert len(result) == 18


@pytest.mark.parametrize(("preset", "prior"), [("basic", "expected-posterior"), ("default", None)])
def test_reversible_jump_matches_nested_sampling(preset, prior, tmp_path):
    star = prepare(small_star(noise=7, orders=(3, 3)).star, preset=preset, coefficient_prior=prior, max_order=4)
    nested, jumped = (cepheid.analyse(star, method=method, seed=1) for method in ("nested", "rjmcmc"))
    assert jumped.verdict == "verified"
    assert max(nested.probabilities.values()) < 0.9
    for name, probability in nested.probabilities.items():
        assert jumped.probabilities.get(name, 0) == pytest.approx(probability, abs=0.03)
    ours, theirs = (result.average("parallax") for result in (jumped, nested))
    assert ours.mean == pytest.approx(theirs.mean, abs=0.1 * theirs.sd)
    document = nestcep.load(jumped.save(tmp_path)).as_dict()
    assert document["models"] == jumped.as_dict()["models"]
    assert "log_z" not in document["models"][0]
    assert jumped.report(tmp_path).exists()


def test_with_the_likelihood_switched_off_the_chains_return_the_prior():
    star = small_star().star
    blind = {band: replace(series, error=1e9) for band, series in star.photometry.items()}
    scales = {f"sigma_{kind}": {"uniform": [1, 1.0001]} for kind in ("velocity", "light", "colour")}
    # So far away and so large that φ stays positive, which is all that is left of the likelihood.
    sizes = {"distance": {"uniform": [1e5, 1e6]}, "angular_diameter": {"uniform": [5, 10]}}
    star = replace(star, velocities=replace(star.velocities, error=1e9), photometry=blind)
    setup = Prepared.of(prepare(star, preset="basic", max_order=4, priors=scales | sizes)).fourier
    chains = JumpChains(setup, {"velocity": 1, "light": 1}, 200, np.random.default_rng(0))
    orders = chains.run(60).orders[20:].reshape(-1, 2)
    shares = np.unique(orders, axis=0, return_counts=True)[1] / len(orders)
    np.testing.assert_allclose(shares, np.full(16, 1 / 16), atol=0.02)


def test_the_regressions_slopes_and_errors():
    rng = np.random.default_rng(0)
    x, y = rng.multivariate_normal([3, 1], [[1, 0.4], [0.4, 0.25]], (2000, 200)).transpose(2, 0, 1)
    fits = [regress(*pair, np.ones(200)) for pair in zip(x, y, strict=True)]
    assert fits[0]["least_squares"].slope == pytest.approx(stats.linregress(x[0], y[0]).slope)
    # Isobe et al. 1990, table 1, with the two regressions' true slopes.
    b1, b2 = 0.4, 0.25 / 0.4
    truths = {"least_squares": b1, "bisector": (b1 * b2 - 1 + np.sqrt((1 + b1**2) * (1 + b2**2))) / (b1 + b2)}
    for name, truth in truths.items():
        lines = np.array([(fit[name].level, fit[name].slope) for fit in fits])
        assert lines[:, 1].mean() == pytest.approx(truth, abs=0.003)
        np.testing.assert_allclose(np.mean([fit[name].covariance for fit in fits], axis=0), np.cov(lines.T), rtol=0.12)


def test_the_bisector_through_the_command(nestcep_command, tmp_path):
    star = write_star(small_star(noise=0.3).star, tmp_path)
    done = nestcep_command("cepheid", star, "--method", "Bisector", "--json", "--jobs", 1, "--out", "out")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["verdict"] == "unchecked"
    assert result["traditional"]["least_squares"]["distance"] == pytest.approx(1500, rel=0.04)
    assert result["averaged"]["distance_statistical"]["median"] == pytest.approx(
        result["traditional"]["bisector"]["distance"], rel=0.002
    )
    assert "least squares" in (tmp_path / "out/report.html").read_text()
