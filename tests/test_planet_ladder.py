"""The chains over the counts, against the prior, importance sampling and a simulation's truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from spleaf.term import MEPKernel
from test_planets import keplerian, system

import nestcep
from nestcep import planets
from nestcep.orbits import OrbitChains, search_orbits
from nestcep.planets.ladder.evidences import held_to_bounds
from nestcep.planets.model.noise import Noise
from nestcep.planets.models import likelihood_of

LOG_PRIORS = -np.log(3) * np.arange(4)


def signals(result, least=0.5):
    return [planet for planet in result.as_dict()["planets"] if planet["probability"] > least]


@pytest.mark.parametrize("beta", [1.0, 0.4])
@pytest.mark.parametrize(
    "config",
    [{}, {"period_windows": [(3, 40), (5, 60)]}, {"transiting": [{"name": "b", "period": 9.0, "conjunction": 99.0}]}],
    ids=["free", "windows", "transit"],
)
def test_with_no_data_every_move_keeps_to_the_prior(config, beta):
    """The proposals are those learnt from a star with signals, so they are far from the prior."""
    star = system(lambda t: 1.2 * np.sin(t) + 1.1 * np.sin(t / 3), rows=30, **config)
    blind = replace(star, velocities=replace(star.velocities, error=1e7))
    seeing, flat = (likelihood_of(own, Noise(own), 3) for own in (star, blind))
    log_priors = np.where(np.arange(4) < len(star.config.transiting), -np.inf, -0.3 * np.arange(4))
    learnt = search_orbits(seeing, log_priors, rng := np.random.default_rng(0), check=False)
    learnt.settle(1000)
    assert len(learnt.patterns.windows) > 0 or "period_windows" in config
    chains = OrbitChains(flat, log_priors, 400, rng)
    chains.frequencies, chains.noise_fit, chains.patterns = learnt.frequencies, learnt.noise_fit, learnt.patterns
    chains.betas[:] = beta
    chains.run(100, tuning=False)
    run = chains.run(300, kept=5, tuning=False)
    visits = run.visits[:, log_priors > -np.inf]
    assert np.abs(visits.mean(axis=0) / visits.mean() - 1).max() < 0.05
    z = chains.z(run.states.take(run.states.count == 3))
    # Even with no residuals, the height of Student's t depends on its degrees of freedom.
    assert stats.kstest(np.delete(z, flat.names.index("degrees_of_freedom"), axis=1), "norm").pvalue.min() > 1e-4


@pytest.mark.parametrize("noise", ["student-t", "gaussian"])
def test_the_ladder_has_each_counts_own_evidence(noise):
    """One clear planet and a doubtful one at half its period. Importance sampling shares no move with the chains."""
    star = system(lambda t: 9 * np.sin(t / 4) + 1.3 * np.sin(t / 1.3), rows=45, noise=noise, trend=1)
    result = planets.analyse(star, max_planets=2, seed=1, target_error=0.03)
    assert result.verdict == "verified"
    assert "first_chains" in result["2 planets"].estimates
    for count, evidence in enumerate(result.values()):
        alone = nestcep.evidence(planets.build_model(star, count), seed=2)
        assert evidence.log_z_err < 0.03
        assert abs(evidence.log_z - alone.log_z) < 3.5 * np.hypot(evidence.log_z_err, alone.log_z_err)


@pytest.mark.parametrize("e", [0.93, 0.97])
def test_a_very_eccentric_orbit_is_not_taken_for_its_harmonics(e):
    rng = np.random.default_rng(3)
    passes = 83.3 * np.repeat([2, 9, 17, 25], 5) + rng.normal(0, 40 * (1 - e) ** 1.5, 20)
    time = np.append(rng.uniform(0, 2500, 70), passes)
    values = keplerian(time, 83.3, 300, e, 5.2, 0) + rng.normal(0, 4, 90)
    star = planets.System("eccentric", planets.Series(time, values, 4.0))
    results = [planets.analyse(star, max_planets=1, seed=seed) for seed in range(3)]
    for result in results:
        (planet,) = signals(result)
        assert (result.verdict, planet["period"]["median"]) == ("verified", pytest.approx(83.3, abs=0.01))
        assert abs(planet["eccentricity"]["mean"] - e) < 4 * planet["eccentricity"]["sd"]
    assert np.ptp([result.best.log_z for result in results]) < 5 * results[0].best.log_z_err


def test_hd_80606(shared):
    result = planets.analyse(
        shared / "planet-survey/HD80606", config=planets.Config(noise="gaussian"), max_planets=1, seed=0
    )
    assert (result.verdict, result.best.log_z) == ("verified", pytest.approx(-909.7, abs=0.15))
    assert signals(result)[0]["period"]["median"] == pytest.approx(111.436, abs=0.003)


def test_an_evidence_below_its_neighbours_bound_is_not_verified():
    star = system(lambda t: 9 * np.sin(t / 4), rows=40)
    evidences = list(planets.analyse(star, max_planets=2, seed=1).values())
    chains = search_orbits(
        likelihood_of(star, Noise(star), 3), LOG_PRIORS, rng := np.random.default_rng(0), check=False
    )
    assert [evidence.verdict for evidence in held_to_bounds(chains, evidences, rng)] == ["verified"] * 3
    for count in 1, 2:
        lowered = [replace(e, log_z=e.log_z - 6 * (n == count)) for n, e in enumerate(evidences)]
        assert [e.verdict == "verified" for e in held_to_bounds(chains, lowered, rng)] == [n != count for n in range(3)]


def test_precision_follows_probability():
    result = planets.analyse(system(lambda t: 9 * np.sin(t / 4), rows=40), seed=1)
    assert (result.verdict, result["0 planets"].verdict, result.best.name) == ("verified", "negligible", "1 planet")
    assert result.best.log_z_err < 0.05
    assert sum(evidence.calls for evidence in result.values()) < 1_000_000
    assert max(result.probability_errors.values()) < 0.02
    assert all("nested" in evidence.estimates for evidence in result.values() if evidence.verdict == "verified")


def test_max_calls_is_a_cap():
    result = planets.analyse(
        system(lambda t: 9 * np.sin(t / 4), rows=40), seed=1, max_calls=500_000, target_error=0.005
    )
    assert result.verdict == "unverified"
    assert max(evidence.calls for evidence in result.values()) <= 500_000


def test_one_wild_velocity_makes_no_planet():
    star = system(lambda t: 40 * (t == t[30]))
    result = planets.analyse(star, seed=1)
    assert not signals(result)
    assert result.as_dict()["instruments"][0]["wild_times"] == [star.velocities.time[30]]


def test_the_linear_process_finds_a_planet_among_activity():
    def signal(time):
        activity = MEPKernel(4, 25, 40, 0.6).eval(time[:, None] - time)
        return 6 * np.sin(time / 0.7) + np.random.default_rng(1).multivariate_normal(0 * time, activity)

    result = planets.analyse(system(signal, rows=80, gp={"kernel": "mep"}), seed=1)
    assert result.verdict == "verified"
    assert [planet["period"]["median"] for planet in signals(result, 0.9)] == [pytest.approx(1.4 * np.pi, abs=0.01)]
