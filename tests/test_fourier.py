"""The Fourier series' collapsed likelihood against one multivariate normal, its first pass, and its command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from survey_files import JD, MAG, PERIOD, cepheid_shape, halves, in_process, write

from nestcep import InputError, fourier, load
from nestcep.fourier.curve import Curve
from nestcep.fourier.files import match_periods, read_curve
from nestcep.fourier.models import fourier_models
from nestcep.fourier.pilot import run_pilot
from nestcep.numerics import harmonics
from nestcep.readers.series import Series

RNG = np.random.default_rng(0)
TIME, ERRORS = RNG.uniform(0, 100, 40), RNG.uniform(0.02, 0.2, 40)
VALUES = 9 + np.cos(2 * np.pi * TIME / 3.3) + RNG.normal(0, ERRORS)
CURVE = Curve("test", Series(TIME, VALUES, ERRORS), 3.3)


NUISANCE = RNG.normal(0, 0.3, (40, 3))


def exact(order, sigma, tau, nuisance):
    design = harmonics.columns(CURVE.angle(TIME), order)
    signal = tau**2 * design @ np.linalg.solve(2 * design.T @ design / len(TIME), design.T)
    covariance = np.diag((sigma * ERRORS) ** 2) + signal + (10 * VALUES.std()) ** 2
    covariance += 0 if nuisance is None else sigma**2 * nuisance @ nuisance.T
    return stats.multivariate_normal(np.full(len(TIME), np.median(VALUES)), covariance).logpdf(VALUES)


@given(st.integers(2, 9), st.floats(0.5, 5), st.floats(0.01, 3), st.sampled_from([None, NUISANCE]))
def test_the_collapse_its_draws_and_its_ratio_to_the_order_below(order, sigma, tau, nuisance):
    (model,), point = fourier_models(replace(CURVE, nuisance=nuisance), {"order": order}), np.array([[sigma, tau]])
    own, below = exact(order, sigma, tau, nuisance), exact(order - 1, sigma, tau, nuisance)
    noise = np.random.default_rng(order).standard_normal((1, 2 * order + 1))
    found = model.log_likelihood(point), model.collapsed.draw(point, noise)[1], model.nests[f"order {order - 1}"](point)
    np.testing.assert_allclose(np.ravel(found), [own, own, below - own], atol=1e-5)


@pytest.mark.parametrize(("name", "unit"), [("Vmag", "mag"), ("RV (km/s)", "km/s"), ("magnetic", "")])
def test_the_unit_comes_from_the_columns_name(tmp_path, name, unit):
    path = tmp_path / "curve.csv"
    np.savetxt(path, np.column_stack([TIME, VALUES]), delimiter=",", header=f"time,{name}", comments="")
    assert read_curve(path, 3.3, columns={"value": 2}).unit == unit


def survey(seed, rows, shape=cepheid_shape, error=0.006):
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(0, 3000, rows))
    return time, 14.43 + shape(2 * np.pi * time / PERIOD) + rng.normal(0, error, rows)


def test_eclipses_are_left_out_and_named_and_the_period_is_refined():
    time, values = survey(1, 300)
    dimming = 0.25 * np.clip(1 - np.abs(time / 47.3 % 1 - 0.5) / 0.08, 0, 1)
    result = fourier.analyse(Series(time, values + dimming, 0.006), 5.4, seed=1)
    for name, truth, error in ("mean", 14.43, 5e-4), ("R21", 0.4, 3e-3), ("phi21", 4.2, 0.01), ("period", PERIOD, 2e-5):
        assert abs(result.average(name).mean - truth) < 4 * result.average(name).sd < 4 * error
    named = {row["place"] for row in result.as_dict()["outliers"]}
    assert set(np.flatnonzero(dimming > 0.036)) <= named
    assert len(named - set(np.flatnonzero(dimming))) < 6  # of 250 good rows, these lie over 2.5 errors below the curve


@given(st.integers(0, 1000), st.floats(-0.015, 0.015))
@settings(max_examples=10)
def test_a_short_series_with_wild_rows_and_a_rough_period(seed, slip):
    time, values = survey(seed, 50)
    values[[5, 20, 35]] += 0.3, -0.2, 1.0
    pilot = run_pilot(Curve("test", Series(time, values, 0.006), PERIOD * (1 + slip)))
    assert pilot.wild[[5, 20, 35]].all()
    assert pilot.wild.sum() <= 5
    assert abs(pilot.curve.period - PERIOD) < 5 * pilot.period_err < 1e-3


def test_a_period_that_is_several_percent_off():
    pilot = run_pilot(Curve("test", Series(*survey(4, 80), 0.006), 5.6))
    assert abs(pilot.curve.period - PERIOD) < 4 * pilot.period_err < 1e-3


def test_an_eclipse_at_the_period_is_part_of_the_curve():
    time, values = survey(2, 400, lambda angle: 0.6 * np.exp(60 * (np.cos(angle) - 1)))
    assert run_pilot(Curve("test", Series(time, values, 0.006), PERIOD)).wild.sum() <= 2


def test_the_error_of_the_period_holds_for_a_sparse_curve_with_a_steep_rise():
    def sawtooth(angle):
        return np.interp(angle / (2 * np.pi) % 1, [0, 0.1, 1], [0.45, -0.45, 0.45])

    pilots = [run_pilot(Curve("test", Series(*survey(s, 40, sawtooth, 0.02), 0.02), PERIOD)) for s in range(60)]
    squares = sum(((pilot.curve.period - PERIOD) / pilot.period_err) ** 2 for pilot in pilots)
    assert stats.chi2.ppf(0.001, 60) < squares < stats.chi2.ppf(0.99, 60)


def test_a_narrow_eclipse_corrects_the_period_and_is_not_left_out():
    rng = np.random.default_rng(16)  # here the trial fits end 0.015 cycles astray
    time = np.sort(rng.uniform(0, 1000, 400))
    dips = np.interp(
        (time / 2.867 + rng.random()) % 1, [0, 0.02, 0.48, 0.5, 0.52, 0.98, 1], [0.25, 0, 0, 0.7, 0, 0, 0.25]
    )
    series = Series(time, 15 + dips + rng.normal(0, 0.01, 400), 0.01)
    pilot = run_pilot(Curve("test", series, 2.867 * (1 + rng.normal(0, 2e-6))))
    assert not pilot.wild[dips > 0.05].any()
    assert abs(pilot.curve.period - 2.867) < 4 * pilot.period_err


def test_the_period_and_the_rows_can_be_left_as_given():
    time, values = survey(3, 60)
    values[7] += 1
    pilot = run_pilot(Curve("test", Series(time, values, 0.006), 5.3664), fixed_period=True, keep_outliers=True)
    assert (pilot.curve.period, len(pilot.curve.series), pilot.period_err) == (5.3664, 60, 0)


def test_each_source_has_an_offset():
    pilot = run_pilot(Curve("test", Series(JD, MAG + halves(0, 3), 0.01, halves("a", "b")), 5.37))
    assert pilot.offsets == pytest.approx({"a": -1.5, "b": 1.5}, abs=0.01)
    assert (pilot.wild.sum(), pilot.curve.period) == (0, pytest.approx(PERIOD, abs=3e-4))


def test_each_file_gets_its_period(tmp_path):
    files = [tmp_path / "T Mon.dat", tmp_path / "b.csv.gz"]
    (listed := tmp_path / "periods.csv").write_text("name,period\nT Mon,27.03\nb.csv.gz, 5.4\nother,1\n")
    assert (
        match_periods(files, [], listed) == match_periods(files, [27.03, 5.4], None) == {files[0]: 27.03, files[1]: 5.4}
    )
    with pytest.raises(InputError, match=r"no period for .*c\.dat"):
        match_periods([tmp_path / "c.dat"], [], listed)


def test_files_and_bands_make_one_table_and_no_report_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a/lc.csv", {"when": JD, "Vmag": MAG, "e_Vmag": 0.01, "Imag": 5 + MAG / 2, "e_Imag": 0.005})
    write(tmp_path / "b/lc.csv", {"when": JD - 2_457_000, "mag": MAG + 2, "err": 10})
    options = "--period", 5.37, "--column", "time=when", "--jobs", 1
    done = in_process("fourier", "a/lc.csv", "missing.csv", *options)
    assert done.exit_code == 2, done.stderr
    assert "time = when; value = Imag in mag; error = e_Imag in mag" in done.stdout
    table = Table.read(tmp_path / "nestcep-out/catalogue.ecsv")
    assert list(table["name"]) == ["lc V", "lc I", "missing.csv"]
    np.testing.assert_allclose(table["A1"][:2], [0.3, 0.15], atol=0.01)
    np.testing.assert_allclose(table["period"][:2], PERIOD, atol=3e-4)

    assert in_process("fourier", "a/lc.csv", "--band", "V", *options).exit_code == 0
    done = in_process("fourier", "b/lc.csv", "--error-unit", "mmag", "--time-format", "BTJD", "--json", *options)
    first, second = (load(tmp_path / "nestcep-out" / folder) for folder in ("lc", "lc-2"))
    assert (first.average("mean").mean, second.average("mean").mean) == pytest.approx((11, 13), abs=0.01)
    (record,) = json.loads(done.stdout)["read"]
    assert record == second.presentation.extra["read"][0]
    assert (record["zero_point"], record["error_unit"], record["rows_kept"]) == (2_457_000, "mmag", 60)
    assert "JD − 2457000" in (tmp_path / "nestcep-out/lc-2/report.html").read_text()
