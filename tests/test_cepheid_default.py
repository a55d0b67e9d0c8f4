"""The default model on simulated stars whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from toys import small_star

import nestcep
from nestcep import cepheid
from nestcep.cepheid.analysis import prepare
from nestcep.cepheid.data.physics import angular_gain
from nestcep.cepheid.models import collapsed_model
from nestcep.cepheid.pilot.prepared import prepare_data
from nestcep.cepheid.preparation import Prepared
from nestcep.cepheid.report.catalogue import fit_line
from nestcep.cepheid.search.companion import Velocities
from nestcep.cepheid.search.distance import explore_star
from nestcep.model.target import Target
from nestcep.orbits.kepler import orbit_velocities


def analyse(star, **options):
    return cepheid.analyse(prepare(star, **{"max_order": 3} | options), seed=1)


def holds(summary, truth):
    return abs(summary.mean - truth) < 3.5 * summary.sd


def test_period_and_drift_are_found_from_a_rough_period():
    simulation = small_star(period=7.4321, drift=25, years=40, sources=4, rows=(80, 100, 50))
    result = analyse(replace(simulation.star, period=7.43, epoch=None))
    assert result.verdict == "verified"
    for name in "distance_statistical", "period_drift", "radius", "absolute_magnitude", "mean_velocity":
        assert holds(result.average(name), simulation.truth[name]), name
    assert result.average("period_drift").sd < 1


def test_a_wrong_period_and_a_slipped_stretch_are_refused():
    star = small_star(sources=2).star
    with pytest.raises(nestcep.InputError, match="period"):
        prepare_data(replace(star, period=10.7))
    light = small_star(sources=5, rows=(60, 200, 30)).star
    series = light.photometry["V"]
    slipped = replace(series, time=series.time + 4.0 * np.isin(series.source, ["observer 2", "observer 4"]))
    with pytest.raises(nestcep.InputError, match=r"out of phase|period"):
        prepare_data(replace(light, photometry=light.photometry | {"V": slipped}))


def test_a_wild_point_and_a_bad_source_are_named_and_do_not_move_the_distance():
    star = small_star(sources=4, rows=(100, 100, 60)).star
    k, v = star.photometry["K"], star.velocities
    wild = replace(k, value=k.value + 3 * (np.arange(60) == 7))
    shifted = replace(v, value=v.value + 12 * (v.source == "observer 2"))
    clean, spoilt = (
        analyse(star),
        analyse(replace(star, velocities=shifted, photometry=star.photometry | {"K": wild})),
    )
    before = clean.average("distance_statistical")
    assert abs(spoilt.average("distance_statistical").mean - before.mean) < 0.5 * before.sd
    notes = " ".join(spoilt.presentation.notes)
    assert f"{k.time[7]:.3f}" in notes
    assert "observer 2 is offset" in notes


def test_the_range_of_orders_widens_to_the_truth(monkeypatch):
    family, first = cepheid.analysis._family, dict.fromkeys(("velocity_order", "light_order"), range(1, 3))
    most = {"velocity_order": 9, "light_order": 2}
    monkeypatch.setattr(cepheid.analysis, "_family", lambda star: replace(family(star), first=first, most=most))
    result = cepheid.analyse(small_star(orders=(5, 2), noise=0.1).star, seed=1)
    assert result.best.labels["velocity_order"] == 5
    assert max(result.marginal("velocity_order")) > 6


def test_a_magellanic_star_and_the_error_budget():
    result = analyse(small_star(distance=50_000, latitude=-33, noise=0.5).star)
    statistical, total, budget = (
        result.average("distance_statistical"),
        result.average("distance"),
        result.presentation.extra["error_budget"],
    )
    assert holds(statistical, 50_000)
    assert budget["projection factor"] == pytest.approx(0.07 / 1.26)
    assert total.sd / total.mean == pytest.approx(budget["total"], rel=0.1)
    assert statistical.sd < 0.5 * total.sd


def test_the_budgets_reddening_term_is_what_a_refit_gives():
    star = small_star(noise=0.2).star
    base, redder = analyse(star, ebv_error=0.3), analyse(replace(star, ebv=star.ebv + 0.3))
    change = np.log(redder.average("distance_statistical").mean / base.average("distance_statistical").mean)
    assert base.presentation.extra["error_budget"]["reddening"] == pytest.approx(abs(change), rel=0.1)


def test_data_that_cannot_give_a_distance_say_so():
    star = small_star().star
    k = star.photometry["K"]
    noisy = replace(k, value=k.value + np.random.default_rng(0).normal(0, 0.3, len(k)), error=0.3)
    result = analyse(replace(star, photometry=star.photometry | {"K": noisy}), max_order=2)
    assert result.as_dict()["distance_constrained"] is False
    assert "not constrained" in result.presentation.headline


def test_a_parallax_measures_the_projection_factor():
    result = analyse(small_star().star, parallax=1000 / 1500, parallax_error=0.005, projection=1.5)
    assert holds(result.average("projection_factor"), 1.26)
    assert result.average("projection_factor").sd < 0.08


def test_diameters_alone_give_the_distance():
    rng, star = np.random.default_rng(0), small_star().star
    time = star.velocities.time
    velocities = cepheid.Series(time, 15 * np.cos(2 * np.pi * time / 10) + rng.normal(0, 0.3, 40), 0.3)
    true = 1.5 + angular_gain(10, 1.26, 400) * 15 * np.sin(2 * np.pi * time / 10)
    result = analyse(
        replace(
            star,
            velocities=velocities,
            photometry={},
            diameters=cepheid.Series(time, true + rng.normal(0, 0.01, 40), 0.01),
        )
    )
    assert holds(result.average("distance_statistical"), 400)
    assert result.average("distance_statistical").sd < 40


def test_a_binary_orbit_is_found():
    star = small_star(rows=(80, 50, 30), orders=(1, 1)).star
    orbit = orbit_velocities(star.velocities.time - 2.45e6, np.array([[[900, 4, 0.3, 1, 2.0]]]))[0]
    result = analyse(
        replace(star, velocities=replace(star.velocities, value=star.velocities.value + orbit)),
        binary=True,
        max_order=1,
    )
    assert result.presentation.extra["binary"]["log_bayes_factor"] > 20
    for name, truth in ("orbit_period", 900), ("orbit_amplitude", 4), ("distance_statistical", 1500):
        assert holds(result.average(name), truth), name


def test_a_single_stars_odds_of_a_companion_are_the_mean_over_orbits_from_the_prior():
    prepared = Prepared.of(prepare(small_star(rows=(60, 50, 30)).star, binary=True))
    single, binary = (
        collapsed_model(prepared.fourier, {"velocity": 2, "light": 2}, c) for c in (None, prepared.companion)
    )
    without, with_orbit = (nestcep.evidence(model, seed=0) for model in (single, binary))
    rest = without.samples.columns(single.names)
    points = binary.prior_transform(np.random.default_rng(0).random((50 * len(rest), binary.ndim)))
    points[:, : single.ndim] = np.tile(rest, (50, 1))
    ratios = np.exp(binary.log_likelihood(points) - np.tile(single.log_likelihood(rest), 50))
    assert with_orbit.verdict == "verified"
    assert with_orbit.log_z - without.log_z == pytest.approx(np.log(ratios.mean()), abs=0.1)


def test_constants_and_the_phase_cut_reach_the_model():
    star = small_star().star
    changed = prepare_data(
        prepare(
            star,
            projection="storm2011",
            reddening="cardelli1989",
            relation={"a": 3.9, "b": -0.13},
            phase_cut=(0.8, 1.0),
        )
    )
    assert (changed.physics.projection, changed.physics.a, changed.physics.reddening[0]) == (
        pytest.approx(1.364),
        3.9,
        3.1,
    )
    assert changed.theta["colour"].max() < 0.8 * 2 * np.pi < prepare_data(star).theta["colour"].max()


def test_a_relation_is_recovered_with_its_intrinsic_scatter():
    rng = np.random.default_rng(0)
    x, error = rng.uniform(-0.5, 0.5, 200), rng.uniform(0.01, 0.05, 200)
    line = fit_line(x, 2 + 0.7 * x + rng.normal(0, np.hypot(error, 0.04)), error)
    for samples, truth in (line.level, 2), (line.slope, 0.7), (line.scatter, 0.04):
        assert abs(samples.mean() - truth) < 3.5 * samples.std() < 0.05


def test_the_check_finds_the_distance_without_the_quick_fit():
    """The quick fit is put at 300 kpc, where the star hardly changes size, and the check is asked alone."""
    model = cepheid.build_model(small_star(rows=(150, 150, 100)).star, 2, 2)
    column, rng = model.index("distance_statistical"), np.random.default_rng(0)
    misleading = model.prior.to_normal(model.starts[:1])
    misleading[:, column] = 1.0
    _, guide = explore_star(misleading, Target(model), rng, 1, True)
    found, posterior = model.prior.from_normal(guide.sample(2000, rng))[:, column], nestcep.evidence(model, seed=1)
    distances = posterior.samples["distance_statistical"]
    assert np.median(found) == pytest.approx(np.median(distances), abs=distances.std())
    assert "linear fit, check from climbs" in posterior.rounds[0].method


def test_a_binarys_later_searches_of_the_orbit_are_new(monkeypatch):
    star = replace(small_star().star, options=cepheid.Options(binary=True, preset="basic"))
    model, searches, search = cepheid.build_model(star, 2, 2), [], Velocities.search

    def spy(velocities, effort, rng, check):
        searches.append((effort, check, rng))
        return search(velocities, effort, rng, check=check)

    monkeypatch.setattr(Velocities, "search", spy)
    rng = np.random.default_rng(0)
    for check in False, True:
        model.explorer(Target(model), rng, 2, check)
    assert searches == [(2, True, rng), (2, False, rng)]
