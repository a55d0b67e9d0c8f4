"""The Cepheid likelihoods against plain NumPy, each other, and the reference evidences."""

from dataclasses import replace

import numpy as np
import pytest
from frozen_cepheid import FullModel
from hypothesis import given
from hypothesis import strategies as st
from references import CEPHEIDS
from toys import agrees, small_star

import nestcep
from nestcep import cepheid, estimators
from nestcep.cepheid.analysis import prepare
from nestcep.cepheid.model.expansion import Expansion
from nestcep.cepheid.models import collapsed_model
from nestcep.cepheid.preparation import Prepared
from nestcep.numerics import harmonics


def test_the_full_model_is_the_plain_numpy_one(shared):
    folder = shared / "cepheids/delta-cep"
    plain, model = (
        FullModel(folder, 3, 2),
        cepheid.build_model(prepare(folder / "star.toml", preset="basic"), 3, 2, collapsed=False),
    )
    scales = ["sigma_velocity", "sigma_light", "sigma_colour", "tau_velocity", "tau_light"]
    names = ["scale_height", "distance_statistical", "phi0", "phase_shift", *scales, "mean_velocity", "mean_light"]
    order = [model.index(name) for name in [*names, *harmonics.names("ab", 3), *harmonics.names("cd", 2)]]
    for u in np.random.default_rng(0).random((30, model.ndim)):
        theta = model.prior_transform(u)
        np.testing.assert_allclose(theta[order][:11], plain.prior_transform(u[order])[:11], rtol=1e-8)
        assert model.log_likelihood(theta) == pytest.approx(plain.log_likelihood(theta[order]), rel=1e-7)
    root = model.prior.blocks["a1…b3"][0].root
    np.testing.assert_allclose(np.linalg.inv(root.T @ root), plain.roots[0] @ plain.roots[0].T, atol=1e-10)


@given(st.integers(2, 5), st.integers(2, 5), st.sampled_from(["basic", "default"]), st.integers(0, 100))
def test_the_collapse_is_the_integral_of_the_full_likelihood(velocity, light, preset, seed):
    """At orders that fit the star. Below them, ln φ is expanded about a wrong curve, and only the full one is right."""
    star = prepare(small_star(sources=2, seed=seed).star, preset=preset)
    model, rng = cepheid.build_model(star, velocity, light), np.random.default_rng(seed)
    z = model.prior.to_normal(model.starts[:1]) + 0.002 * rng.normal(size=model.ndim)
    points = np.repeat(model.prior.from_normal(z), 400, axis=0)
    log_ratios = model.collapsed.draw(points, rng.normal(size=(400, len(model.collapsed.names))))[1]
    assert np.log(np.exp(log_ratios - model.log_likelihood(points)).mean()) == pytest.approx(0, abs=0.03)


def test_rows_summed_over_stretches_give_the_likelihood_of_the_rows_one_by_one():
    """A binary's velocities are never merged, and its model without the orbit is the single star's."""
    setup = Prepared.of(star := small_star(rows=(2000, 50, 30), sources=3).star).fourier
    unmerged = replace(setup, expansion=Expansion(replace(setup.data, star=prepare(star, binary=True))))
    few, many = (len(these.expansion.stretches["velocity"].source) for these in (setup, unmerged))
    assert few < 400 < 2000 == many
    merged, exact = (collapsed_model(these, {"velocity": 3, "light": 2}) for these in (setup, unmerged))
    points = nestcep.evidence(merged, seed=0).samples.columns(merged.names)[:200]
    np.testing.assert_allclose(merged.log_likelihood(points), exact.log_likelihood(points), atol=0.1)


def test_the_uncollapsed_model_has_the_same_evidence():
    star = prepare(small_star().star, preset="basic")
    collapsed, full = (
        nestcep.evidence(cepheid.build_model(star, 2, 2), seed=1),
        cepheid.build_model(star, 2, 2, collapsed=False),
    )
    assert agrees(estimators.importance(full, dict(collapsed.samples), error=0.02, seed=1), collapsed.log_z)


@pytest.mark.parametrize(
    ("case", "engine"), list(zip(CEPHEIDS, ["dynesty", "ultranest", "dynesty"], strict=True)), ids=str
)
def test_reference_values(shared, case, engine):
    log_z, distance, sd, radius = CEPHEIDS[case]
    result = cepheid.analyse(
        shared / "cepheids" / case[0] / "star.toml", preset="basic", colour=case[1], engine=engine, seed=1
    )
    assert (len(result), result.verdict) == (144, "verified")
    for orders, reference in log_z.items():
        evidence = result["velocity {}, light {}".format(*orders)]
        assert agrees(evidence.estimates["nested"], reference, 0.4)
        if result.probabilities[evidence.name] > 0.01:
            assert evidence.log_z == pytest.approx(reference, abs=0.05)
            assert agrees(evidence.estimates["savage_dickey"], reference, 0.2)
    assert result.average("distance").mean == pytest.approx(distance, abs=0.1 * sd)
    assert result.average("distance").sd == pytest.approx(sd, rel=0.1)
    assert result.average("radius").mean == pytest.approx(radius, rel=0.01)
    # The reference evidences say which models may be left coarse.
    for orders, reference in log_z.items():
        if result["velocity {}, light {}".format(*orders)].verdict == "negligible":
            assert reference < max(log_z.values()) + np.log(2e-3)


def test_the_lutz_kelker_shift_is_the_move_from_a_flat_prior():
    star = replace(small_star(noise=3, latitude=0).star, options=cepheid.Options(preset="basic", max_order=2))
    disk = cepheid.analyse(star, seed=1)
    flat = cepheid.analyse(prepare(star, priors={"distance": {"uniform": [100, 30_000]}}), seed=1)
    shift = disk.average("distance").mean - flat.average("distance").mean
    assert shift > 0.1 * disk.average("distance").sd
    assert disk.presentation.extra["lutz_kelker_shift"] == pytest.approx(shift, abs=0.08 * disk.average("distance").sd)


def test_criteria_and_cross_validation_work_on_a_collapsed_model():
    model = cepheid.build_model(prepare(small_star().star, preset="basic"), 2, 2)
    result = nestcep.evidence(model, seed=1, checks=["criteria", "loo"])
    # Distance, φ₀, δ, three error scales, two means and eight coefficients; not z₀ or the two τ.
    assert (result.scores["aic"].diagnostics["parameters"], result.scores["aic"].diagnostics["data"]) == (16, 120)
    assert result.scores["loo"].value == pytest.approx(-result.scores["aic"].value / 2, abs=3)
    refitted = estimators.refit_loo(model, result.samples, points=[0, 100], seed=1)
    each = model.pointwise(result.samples.columns(model.all_names))[:, [0, 100]]
    assert refitted.value == pytest.approx(-np.log(np.exp(-each).mean(axis=0)).sum(), abs=0.1)
