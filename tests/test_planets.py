import json
from dataclasses import replace
from math import factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import EPRV3, eprv3_system
from scipy import integrate, optimize, stats
from spleaf.term import MEPKernel
from toys import agrees

import nestcep
from nestcep import planets
from nestcep.densities.density import WeightedPoints
from nestcep.model.target import Target
from nestcep.numerics.weights import log_mean, log_standard_normal
from nestcep.orbits.kepler import orbit_velocities
from nestcep.planets.model.masses import mass_and_axis
from nestcep.planets.model.noise import Noise
from nestcep.planets.models import likelihood_of
from nestcep.planets.search.guide_fitting import fit_guide


def keplerian(time, period, k, e, omega, anomaly):
    """By bisection and the true anomaly."""
    mean = (2 * np.pi * time / period + anomaly) % (2 * np.pi)
    eccentric = np.array([optimize.brentq(lambda x, m=m: x - e * np.sin(x) - m, -1, 8, xtol=1e-14) for m in mean])
    true = 2 * np.arctan2(np.sqrt(1 + e) * np.sin(eccentric / 2), np.sqrt(1 - e) * np.cos(eccentric / 2))
    return k * (np.cos(true + omega) + e * np.cos(omega))


def system(signal=lambda t: 0, rows=60, nightly=0.1, **config):
    rng = np.random.default_rng(0)
    time = np.sort(rng.choice(300, rows, replace=False) + rng.normal(0, nightly, rows))
    return planets.System(
        "test", planets.Series(time, signal(time) + rng.normal(0, 1.5, rows), 1.0), config=planets.Config(**config)
    )


@given(st.one_of(st.floats(0, 0.99), st.sampled_from([0.2499, 0.6999, 0.8999, 0.99])), st.floats(0, 6.3))
def test_keplers_equation(e, omega):
    time = np.concatenate([np.linspace(-7, 7, 101), np.geomspace(1e-6, 0.5, 40)])
    fast = orbit_velocities(time, np.array([[[5.0, 1.0, e, omega, 0.0]]]))[0]
    np.testing.assert_allclose(fast, keplerian(time, 5, 1, e, omega, 0), atol=1e-7)


@given(st.floats(0, 0.99), st.floats(0, 6.3))
def test_the_guides_rough_orbit_is_good_to_half_the_square_of_e(e, omega):
    time = np.linspace(-700, 700, 501)
    rough = orbit_velocities(time, np.array([[[5.1, 1.0, e, omega, 0.0]]]), rough=True)[0]
    np.testing.assert_allclose(rough, keplerian(time, 5.1, 1, e, omega, 0), atol=e**2 / 2 + 1e-7)


def test_the_challenges_spot_check(shared):
    model = planets.build_model(eprv3_system(shared, 1, "broad"), 0)
    assert model.collapsed.log_likelihood(np.array([[2.087177853475515, -0.728509750583953]]))[0] == pytest.approx(
        -477.199687, abs=1e-5
    )


@pytest.mark.parametrize("gp", [None, {}, {"kernel": "mep"}], ids=["white", "GP", "linear GP"])
def test_the_collapsed_likelihood_is_one_multivariate_normal(gp):
    base = system(
        rows=40,
        gp=gp,
        noise="gaussian",
        trend=1,
        priors={"offset": {"normal": [1, 20]}, "regressor": {"normal": [0, 2]}},
    )
    series = replace(base.velocities, source=np.arange(40) % 2)
    two = replace(base, velocities=series, regressors={"s": np.cos(series.time)})
    model, noise = planets.build_model(two, 1), Noise(two)
    for theta in model.prior_transform(np.random.default_rng(0).uniform(0.1, 0.6, (4, model.ndim))):
        p = dict(zip(model.names, theta, strict=True))
        orbit = keplerian(
            noise.time,
            p["period_1"],
            p["semi_amplitude_1"],
            p["eccentricity_1"],
            p["omega_1"],
            p["longitude_1"] - p["omega_1"],
        )
        linear = noise.design * [20, 20, 2, p["trend_scale"] + 1e-6]
        matrix = np.diag(1 + np.where(np.arange(40) % 2, p["jitter_1"], p["jitter_0"]) ** 2) + linear @ linear.T
        if gp is not None:
            size, period, decay, smoothness = (
                p[f"gp_{name}"] for name in ("amplitude", "period", "decay", "smoothness")
            )
            gaps = noise.time[:, None] - noise.time
            dense = size**2 * np.exp(-((np.sin(np.pi * gaps / period) / smoothness) ** 2 + (gaps / decay) ** 2) / 2)
            matrix += MEPKernel(size, period, decay, smoothness).eval(gaps) if gp else dense
        whole = stats.multivariate_normal(1 + orbit, matrix).logpdf(series.value)
        assert model.log_likelihood(theta) == pytest.approx(whole, abs=1e-5)
        # A row's pointwise likelihood is that of all rows over that of the others.
        terms, own = np.array([1.0, 2, 0.3, -0.4]), matrix - linear @ linear.T
        left, others = series.value - orbit - noise.design @ terms, np.arange(40) != 7
        every = stats.multivariate_normal(cov=own).logpdf(left)
        rest = stats.multivariate_normal(cov=own[others][:, others]).logpdf(left[others])
        assert model.pointwise(np.append(theta, terms)[None])[0, 7] == pytest.approx(every - rest, abs=1e-6)
        assert model.collapsed.log_likelihood(np.append(theta, terms)[None])[0] == pytest.approx(every, abs=1e-6)


@pytest.mark.parametrize("offset", [[-1000, 1000], [0.1, 0.6]], ids=["wide", "cut off"])
def test_the_student_evidence_is_that_of_quadrature(offset):
    wild = system(lambda t: 40 * (t == t[3]), rows=12, trend=0, priors={"offset": {"uniform": offset}})
    values, levels = wild.velocities.value, (np.arange(150) + 0.5) / 150
    means = np.linspace(max(offset[0], -8), min(offset[1], 8), 161)
    scales, degrees = np.hypot(1, 100**levels - 1)[:, None, None, None], (2 * 500 ** levels[2::5])[:, None, None]
    grid = stats.t.pdf(values, degrees, means[:, None], scales).prod(axis=-1).mean(axis=(0, 1))
    exact = np.log(integrate.trapezoid(grid, means) / np.ptp(offset))
    assert agrees(nestcep.evidence(planets.build_model(wild, 0), seed=1), exact)
    assert agrees(planets.analyse(wild, max_planets=0, seed=1).best, exact)


@pytest.mark.parametrize("count", [1, 3])
def test_a_constant_likelihood_has_an_evidence_of_one(count):
    blind = replace(base := system(trend=0), velocities=replace(base.velocities, error=1e7))
    real, likelihood = planets.build_model(blind, count), likelihood_of(blind, Noise(blind), count)
    search = {"explorer": real.explorer, "tuning": real.tuning}
    model = nestcep.Model("constant", likelihood.priors, lambda p: np.zeros(len(p)), vectorized=True, **search)
    assert agrees(nestcep.evidence(model, seed=1), 0)


def test_slots_count_every_labelling():
    """A symmetric density with two sharp signals among three planets integrates to one under the guide."""
    rng, base = np.random.default_rng(0), system(trend=0, noise="gaussian")
    base = replace(base, velocities=replace(base.velocities, error=1e7))  # the density below ignores the data
    likelihood, centres = (likelihood_of(base, Noise(base), 3), np.array([[-0.5, 1, 0, 0, 0], [0.1, 0, 1, 0, 0]]))
    widths = np.array([1e-3, 0.05, 0.05, 1, 1])
    z = rng.normal(size=(4000, 16))
    z[:, 1:11] = centres.ravel() + np.tile(widths, 2) * z[:, 1:11]
    guide = fit_guide(likelihood, WeightedPoints(z, np.full(4000, 1 / 4000), rng, 0.45), None)
    draws = guide.sample(40_000, rng)
    draws = draws[np.abs(draws).max(axis=1) < 30]
    blocks = draws[:, 1:].reshape(-1, 3, 5).transpose(1, 0, 2)
    sharp = [
        [log_standard_normal((b - c) / widths) - np.log(widths).sum() - log_standard_normal(b) for b in blocks]
        for c in centres
    ]
    density = sum(np.exp(sharp[0][i] + sharp[1][j]) for i in range(3) for j in range(3) if i != j) / factorial(3)
    assert 2 in [len(arrangement.windows) for arrangement in guide.parts[:-1]]
    assert (density * np.exp(log_standard_normal(draws) - guide.log_density(draws))).sum() / 40_000 == pytest.approx(
        1, abs=0.05
    )


@pytest.mark.parametrize("case", [(1, "broad"), (5, "narrow")], ids=str)
def test_reference_evidences(shared, case):
    result = planets.analyse(eprv3_system(shared, *case), seed=1)
    assert {evidence.verdict for evidence in result.values()} == {"verified"}
    assert [evidence.log_z / np.log(10) for evidence in result.values()] == pytest.approx(EPRV3[case], abs=0.05)


def test_planets_are_found_that_a_gaussian_process_could_pass_for():
    """A process of under 0.3 m/s is lost in the noise. So its prior share of the white evidence is a lower bound."""
    pair = np.array([[[17.3, 9.0, 0.1, 1.0, 2.0], [71.9, 6.0, 0.2, 4.0, 0.5]]])

    def log_z(check, **config):
        model = planets.build_model(system(lambda t: orbit_velocities(t, pair)[0], 100, **config), 2)
        target, rng = Target(model), np.random.default_rng(0)
        return log_mean(model.explorer(target, rng, 1, check)[1].draw(target, 20_000, rng, full=True).log_w)

    bound = log_z(False, noise="gaussian") + np.log(np.log(1.3) / np.log(100))
    assert min(log_z(check, gp={}) for check in (False, True)) > bound


def test_the_command_finds_a_planet_and_reports_a_drift_as_a_drift(nestcep_command, tmp_path):
    series = system(lambda t: keplerian(t, 17.3, 12, 0.3, 1, 2) + 25 * np.sin(t / 300)).velocities
    np.savetxt(tmp_path / "rv.txt", np.column_stack([series.time, series.value / 1000, series.error / 1000]))
    (tmp_path / "star.toml").write_text("stellar_mass = 1\nmax_planets = 2")
    refused = nestcep_command("planets", "rv.txt")
    assert refused.returncode == 2
    assert "--unit" in refused.stderr
    done = nestcep_command("planets", "rv.txt", "--unit", "km/s", "--config", "star.toml", "--json", "--jobs", 1)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    (planet,) = [planet for planet in result["planets"] if planet["probability"] > 0.5]
    for name, truth in (("period", 17.3), ("semi_amplitude", 12), ("eccentricity", 0.3), ("semi_major_axis", 0.1309)):
        assert abs(planet[name]["mean"] - truth) < 4 * planet[name]["sd"] + 1e-4
    assert result["drift"]


def test_a_period_and_its_daily_alias_are_one_signal():
    result = planets.analyse(
        system(lambda t: 8 * np.sin(2 * np.pi * t / 4.3), nightly=0.002, trend=0), max_planets=1, seed=1
    )
    (planet,) = result.presentation.extra["planets"]
    assert planet["probability"] > 0.97
    periods = [planet["period"]["median"], *(alias["period"] for alias in planet["aliases"])]
    assert all(np.isclose(periods, period, rtol=0.01).any() for period in (4.3, 1 / (1 - 1 / 4.3)))


def test_a_transiting_planets_bayes_factor_is_the_ratio_of_evidences():
    transit = {"name": "b", "period": 9.0, "conjunction": 100.0}
    faint = system(lambda t: -0.7 * np.sin(2 * np.pi * (t - 100) / 9), trend=0, transiting=[transit])
    result = planets.analyse(faint, max_planets=1, seed=1)
    without = nestcep.evidence(planets.build_model(replace(faint, config=planets.Config(trend=0)), 0), seed=1)
    (planet,) = result.presentation.extra["planets"]
    assert planet["log_bayes_factor"] == pytest.approx(result.best.log_z - without.log_z, abs=0.15)
    assert planet["semi_amplitude"]["median"] == pytest.approx(0.7, abs=0.6)


def test_jupiters_mass_and_orbit():
    mass, axis = mass_and_axis(*np.array([[4332.59], [12.47], [0.0489], [1.0]]))
    assert (mass[0], axis[0]) == (pytest.approx(317.8, rel=2e-3), pytest.approx(5.203, rel=1e-3))


def test_every_published_file_is_read(shared):
    files = [f for f in (shared / "planets").glob("*/*") if f.name != "LICENSE" and "bounds" not in f.name]
    assert len(files) >= 20
    for file in files:
        series = planets.read_system(file, unit="km/s" if "kms" in file.name else None).velocities
        assert 0.3 < np.median(series.error) < 30, file
        assert len(set(series.source)) == {"Birkby2017_table1.txt": 6, "164922_fixed.txt": 3}.get(file.name, 1), file


@pytest.mark.parametrize(
    "pair",
    [("51Peg/51Peg.rv", "51Peg/UID_0113357_RVC_001.tbl"), ("GJ581/GJ581_1_3.6M.vels", "GJ581/UID_0074995_RVC_002.tbl")],
)
def test_the_same_measurements_twice_are_noticed(shared, pair):
    files = [shared / "planets" / name for name in pair]
    both = planets.read_system(files)
    assert len(both.velocities) == len(planets.read_system(files[0]).velocities)
    assert "duplicates" in both.notes[-1]


def test_a_signal_inside_a_period_window_can_belong_to_either_planet():
    """With a window as wide as the general prior, each planet holds it half the time."""
    wide = system(
        lambda t: 9 * np.sin(t), trend=0, priors={"period": {"log_uniform": [2, 100]}}, period_windows=[(2, 100)]
    )
    samples = nestcep.evidence(planets.build_model(wide, 2), seed=1, max_calls=400_000).samples
    assert np.mean(samples["semi_amplitude_1"] > samples["semi_amplitude_2"]) == pytest.approx(0.5, abs=0.1)
