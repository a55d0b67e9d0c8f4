"""Interacting planets, against Keplerians, a separate integration and a simulation's truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize

import nestcep
from nestcep import planets
from nestcep.orbits.kepler import orbit_velocities
from nestcep.planets.model.masses import AU, GM_EARTH, GM_SUN, mass_and_axis
from nestcep.planets.model.nbody import star_velocities

# Period, K, e, ω and mean anomaly of a pair in resonance.
HEAVY = np.array([[30.47, 87, 0.26, 4.1, 0.8], [60.82, 212, 0.03, 4.1, 3.57]])


@given(st.floats(0, 0.3), st.floats(0, 6.3), st.floats(0.2, 1), st.booleans())
def test_light_planets_move_as_keplerians(e, angle, sin_i, swapped):
    elements = np.array([[[11.0, 1e-5, e, angle, 1.0], [47.0, 2e-5, 0.3 - e, 2.0, angle]]])[:, :: 1 - 2 * swapped]
    time = np.random.default_rng(0).uniform(-300, 300, 30)
    expected = orbit_velocities(time, np.ascontiguousarray(elements))
    np.testing.assert_allclose(star_velocities(time, elements, np.array([sin_i]), 0.8), expected, atol=1e-8)


def newton(time, elements, sin_i, star):
    """The star's velocity by a Runge-Kutta integration in SI units, from Jacobi coordinates."""
    gms, states = [star * GM_SUN], np.zeros((1, 2), complex)
    for period, k, e, omega, anomaly in elements:
        mass, axis = mass_and_axis(period, k / sin_i, e, sum(gms) / GM_SUN)
        angle = optimize.brentq(lambda x, e=e, m=anomaly: x - e * np.sin(x) - m, -1, 8)
        rate, minor = 2 * np.pi / (period * 86_400 * (1 - e * np.cos(angle))), 1j * np.sqrt(1 - e**2)
        own = [np.cos(angle) - e + minor * np.sin(angle), rate * (minor * np.cos(angle) - np.sin(angle))]
        states = np.vstack([states, -axis * AU * np.exp(1j * omega) * np.array(own)])
        gms.append(mass * GM_EARTH)
        states -= np.average(states, axis=0, weights=gms)

    def motion(_, state):
        gaps = state[None, :3] - state[:3, None]
        return np.append(state[3:], (gms * gaps / (np.abs(gaps) + np.eye(3)) ** 3).sum(axis=1))

    seconds = time * 86_400
    path = integrate.solve_ivp(motion, (0, seconds[-1]), states.T.ravel(), "DOP853", seconds, rtol=1e-10)
    return path.y[3].imag * sin_i


def test_heavy_planets_follow_a_separate_integration():
    time = np.linspace(0, 1400, 50)
    expected = newton(time, HEAVY, 0.77, 0.33)
    np.testing.assert_allclose(star_velocities(time, HEAVY[None], np.array([0.77]), 0.33)[0], expected, atol=0.5)
    assert np.abs(orbit_velocities(time, HEAVY[None])[0] - expected).max() > 50


def test_crossing_orbits_are_impossible():
    crossing = np.array([[[30, 80, 0.5, 0, 0], [40, 80, 0.1, 0, 0]]], float)
    assert np.isnan(star_velocities(np.array([1.0]), crossing, np.ones(1), 1)).all()


def observed(elements, error, stellar_mass):
    rng = np.random.default_rng(0)
    time = np.sort(rng.uniform(-300, 300, 45))
    time -= time.mean()
    velocities = star_velocities(time, elements[None], np.array([0.7]), stellar_mass)[0] + rng.normal(0, error, 45)
    config = planets.Config(dynamics="nbody", stellar_mass=stellar_mass, trend=0)
    return planets.System("simulated", planets.Series(time, velocities, error), config=config)


def test_an_interaction_is_found_and_gives_the_inclination(tmp_path):
    result = planets.analyse(observed(HEAVY, 2.0, 0.33), seed=1, target_error=0.3)
    found = result.as_dict()["interaction"]
    assert (result.verdict, result.best.name) == ("verified", "2 interacting planets")
    assert found["log_bayes_factor"] > 10
    assert abs(found["inclination"]["mean"] - np.degrees(np.arcsin(0.7))) < 3.5 * found["inclination"]["sd"] < 30
    assert "over Keplerians" in result.report(tmp_path).read_text()


def test_light_planets_have_the_keplerian_evidence():
    light = np.array([[41.0, 1.0, 0.05, 1, 2], [170.0, 1.2, 0.05, 3, 1]])
    found = planets.analyse(observed(light, 0.15, 1.0), seed=1, target_error=0.3).as_dict()["interaction"]
    assert abs(found["log_bayes_factor"]) < 3.5 * found["log_bayes_factor_err"] < 0.5


def test_nbody_needs_the_stellar_mass(tmp_path):
    (tmp_path / "config.toml").write_text('dynamics = "nbody"')
    with pytest.raises(nestcep.InputError, match="stellar_mass"):
        planets.read_system(tmp_path / "velocities.txt", tmp_path / "config.toml")
