"""Detection limits, the checks of the fit, and catalogues of stars."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from test_planet_ladder import signals
from test_planets import system

import nestcep
from nestcep import planets
from nestcep.planets.analysis import count_priors, odds_of_another

QUICK = {"seed": 1, "max_calls": 500_000}


def test_a_planet_at_the_limit_is_found_and_one_well_below_it_is_not():
    limits = planets.analyse(system(), **QUICK).as_dict()["detection_limits"]
    for cell, phase in (6, 0), (9, 2), (11, 4):
        period, size = limits["period"][cell], limits["semi_amplitude"][cell]
        for share, found in (1, True), (0.43, False):
            star = system(lambda t, k=share * size, p=period, a=phase: k * np.sin(2 * np.pi * t / p + a))
            assert bool(signals(planets.analyse(star, **QUICK), 0.9)) == found
    # The Earth moves the Sun by 0.0895 m/s.
    earths = np.array(limits["semi_amplitude"]) / 0.0895 * (np.array(limits["period"]) / 365.25) ** (1 / 3)
    assert limits["minimum_mass"] == pytest.approx(earths, rel=0.01)


def long_series(signal, **more):
    rng = np.random.default_rng(0)
    time = np.sort(rng.uniform(0, 2500, 70))
    return planets.System("s", planets.Series(time, signal(time) + rng.normal(0, 1, 70), 1.0), **more)


def test_a_signal_that_matches_a_year_or_an_indicator_is_noted_and_a_planet_is_not():
    star = long_series(lambda t: sum(5 * np.sin(2 * np.pi * t / period) for period in (365.25, 27, 8.1)))
    activity = np.cos(2 * np.pi * star.velocities.time / 27) + np.random.default_rng(1).normal(0, 0.5, 70)
    result = planets.analyse(replace(star, indicators={"fwhm": activity}), seed=1)
    matches = {round(planet["period"]["median"], -1): planet["matches"] for planet in signals(result)}
    assert matches.pop(10) == []
    assert matches.pop(30) == ["the activity indicator fwhm"]
    assert list(matches.values()) == [["a year"]]
    assert sum("may be no planet" in note for note in result.presentation.notes) == 2


def test_an_indicators_slow_cycle_does_not_match_a_planet_at_its_alias():
    rng = np.random.default_rng(0)
    time = np.sort(365.25 * rng.integers(0, 10, 80) + rng.uniform(0, 120, 80))
    values = 8 * np.sin(2 * np.pi * time * (1 / 365.25 + 1 / 1500)) + rng.normal(0, 1, 80)
    cycle = {"shk": np.sin(2 * np.pi * time / 1500) + rng.normal(0, 0.2, 80)}
    star = planets.System("s", planets.Series(time, values, 1.0), indicators=cycle)
    assert [planet["matches"] for planet in signals(planets.analyse(star, **QUICK))] == [[]]


def test_a_step_in_time_is_noted():
    result = planets.analyse(long_series(lambda t: 12 * (t > 1400)), **QUICK)
    assert any("matches a step between 13" in note for note in result.presentation.notes)


def test_the_residuals_show_a_planet_that_the_cap_leaves_out():
    result = planets.analyse(system(lambda t: 9 * np.sin(t / 4) + 4 * np.sin(t / 1.1)), max_planets=1, seed=1).as_dict()
    assert result["residual_peak"]["period"] == pytest.approx(2.2 * np.pi, rel=0.01)
    assert result["residual_peak"]["false_alarm"] < 1e-4
    assert result["instruments"][0]["scatter"] == pytest.approx(np.hypot(1.5, 4 / 2**0.5), rel=0.2)


def test_a_ladder_with_a_lost_checkpoint_does_not_come_back_shorter(tmp_path):
    star = system(lambda t: 9 * np.sin(t / 4), rows=30)
    first = planets.analyse(star, checkpoint=tmp_path, **QUICK)
    max(tmp_path.glob("*.h5"), key=lambda path: path.stat().st_size).unlink()
    assert planets.analyse(star, checkpoint=tmp_path, **QUICK).probabilities == first.probabilities


def write_star(folder, signal):
    folder.mkdir()
    series = system(signal, rows=40).velocities
    for name, rows in ("first", slice(0, None, 2)), ("second", slice(1, None, 2)):
        columns = [
            series.time[rows] + 2_455_000,
            series.value[rows],
            series.error[rows],
            np.cos(series.time[rows] ** 2),
        ]
        np.savetxt(folder / f"{name}.txt", np.column_stack(columns), header="bjd rv error fwhm", comments="")
    (folder / "README.md").write_text("Simulated.")


def test_folders_make_a_catalogue_that_resumes(nestcep_command, tmp_path):
    write_star(tmp_path / "=host", lambda t: 9 * np.sin(t / 4))
    write_star(tmp_path / "quiet", lambda t: 0)
    (tmp_path / "=host/star.toml").write_text("stellar_mass = 1")
    (tmp_path / "empty").mkdir()
    assert "fwhm" in planets.read_system(tmp_path / "quiet").indicators
    line = "planets", "=host", "quiet", "empty", "--out", "out", "--json"
    first, again = nestcep_command(*line, "--jobs", 2), nestcep_command(*line, "--jobs", 1)
    assert (first.returncode, first.stdout) == (2, again.stdout), first.stderr
    assert again.stderr.count("kept from an earlier run") == 2
    assert [json.loads(line)["verdict"] for line in first.stdout.splitlines()] == ["verified", "verified", "failed"]
    table = Table.read(tmp_path / "out/signals.ecsv")
    (row,) = table[table["probability"] > 0.5]
    assert (row["star"], row["period"]) == ("'=host", pytest.approx(8 * np.pi, rel=0.01))
    assert table["minimum_mass"].unit == "earthMass"
    assert list(Table.read(tmp_path / "out/catalogue.ecsv")["likely_planets"][:2]) == [1, 0]
    assert "host/report.html" in (tmp_path / "out/index.html").read_text()
    assert (tmp_path / "out/host/figures/limits.pdf").exists()
    assert nestcep.load(tmp_path / "out/host").presentation.extra["detection_limits"]["stellar_mass"] == 1
    mixed = nestcep_command("planets", "quiet", "quiet/first.txt")
    assert (mixed.returncode, "only folders" in mixed.stderr) == (2, True)


def test_detection_limits_take_their_odds_from_the_prior_on_the_count():
    priors = count_priors(planets.Config(count_prior=[8, 4, 1]))
    assert [odds_of_another(priors, count) for count in range(3)] == [0.5, 0.25, 0.25]
