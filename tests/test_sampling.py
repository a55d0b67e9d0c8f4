"""The guide, the engines and the run record."""

import numpy as np
import problems
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import Y, agrees, exact_log_z, polynomial

import nestcep
from nestcep import estimators, priors
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.densities.rejection import RejectionControl
from nestcep.engines.run import NestedRun
from nestcep.estimators.importance_sampling import mean_weight
from nestcep.model.target import Target
from nestcep.numerics.weights import pareto_k

ENGINES = ["dynesty", "ultranest"]


def exact_run(rng, n_live=100, iterations=400, bias=1.0):
    """Nested sampling of L = exp(−20 X), whose volumes can be drawn exactly. A `bias` draws them too deep."""
    volumes, births, dead = list(rng.random(n_live)), [-np.inf] * n_live, []
    for _ in range(iterations):
        worst = int(np.argmax(volumes))
        dead.append((-20 * volumes[worst], births[worst]))
        births[worst], volumes[worst] = dead[-1][0], volumes[worst] * rng.random() / bias
    log_l, birth = np.array(sorted([*dead, *zip(-20 * np.array(volumes), births, strict=True)])).T
    return NestedRun("exact", np.zeros((len(log_l), 1)), log_l, birth, True)


def test_the_nested_error_is_the_scatter_of_exact_runs():
    rng = np.random.default_rng(0)
    found = [estimators.nested(exact_run(rng)) for _ in range(200)]
    pulls = np.array([(e.log_z - np.log(1 / 20)) / e.log_z_err for e in found])
    assert abs(pulls.mean()) < 0.25
    assert 0.85 < pulls.std() < 1.15
    assert np.mean([e.diagnostics["insertion_p"] < 0.05 for e in found]) < 0.1


def test_the_insertion_test_catches_biased_draws():
    assert estimators.nested(exact_run(np.random.default_rng(0), bias=1.6)).diagnostics["insertion_p"] < 1e-5


@pytest.mark.parametrize("tail", [-0.3, 0.3, 0.9])
def test_pareto_k_matches_arviz(tail):
    import arviz

    log_w = np.log(((1 - np.random.default_rng(0).random(4000)) ** -tail - 1) / tail)
    assert pareto_k(log_w) == pytest.approx(float(arviz.psislw(log_w)[1]), abs=1e-3)


@given(st.floats(0, 0.07), st.integers(0, 1000))
def test_rejection_control_saves_calls_and_has_no_bias_even_if_the_cheap_likelihood_is_off(offset, seed):
    """By up to the posterior's width, which is as unlike as an N-body model lets it be."""
    rng, target = np.random.default_rng(seed), Target(polynomial(2))
    wide = Guide(Mixture(np.ones(1), np.zeros((1, 2)), np.eye(2)[None]))
    thinned = RejectionControl.of(wide, Target(polynomial(2, Y + offset)), rng)
    found = mean_weight(thinned.draw(target, 100_000, rng, full=True).log_w)
    assert agrees(found, exact_log_z(2), 0.08)
    assert found.diagnostics["pareto_k"] < 0.7
    assert target.calls < 4000


@pytest.mark.parametrize("engine", ENGINES)
def test_each_engine_gives_the_exact_evidence_and_a_record_that_anesthetic_reads(engine, capsys):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    result = nestcep.evidence(polynomial(3), engine=engine, seed=1)
    assert (result.verdict, result.run.engine, result.run.complete) == ("verified", engine, True)
    assert agrees(result, exact_log_z(3), 0.02)
    assert agrees(result.estimates["nested"], exact_log_z(3), 0.08)
    assert result.to_anesthetic().logZ() == pytest.approx(result.estimates["nested"].log_z, abs=0.02)
    assert nestcep.evidence(polynomial(3), engine=engine, seed=1).log_z == result.log_z
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "name",
    [
        "eggbox",
        "plateaus",
        "heavy tails",
        "seam",
        "spike",
        "shells",
        "unequal modes",
        "swapped sinusoids",
        "banana",
        "funnel",
        "LogGamma",
    ],
)
def test_hard_shapes(name):
    problem = problems.PROBLEMS[name]()
    result = nestcep.evidence(problem.model(), seed=1)
    assert result.verdict == "verified"
    assert agrees(result, problem.log_z)


@pytest.mark.parametrize("engine", ENGINES)
def test_walls_impossible_regions_and_a_constant(engine):
    walls = problems.walls(3)
    assert agrees(nestcep.evidence(walls.model(), engine=engine, seed=1), walls.log_z)
    constant = nestcep.Model("constant", {"x": priors.Uniform(0, 1)}, lambda p: np.full(len(p), -3.0), vectorized=True)
    assert agrees(nestcep.evidence(constant, engine=engine, seed=1), -3)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_invalid_likelihood_is_an_error_that_shows_the_point(bad):
    model = nestcep.Model("m", {"x": priors.Uniform(0, 1)}, lambda p: bad if p[0] > 0.9 else 0.0)
    with pytest.raises(nestcep.LikelihoodError, match=r"at x=0\.9"):
        nestcep.evidence(model, seed=1)


def test_functions_may_write_into_their_argument():
    def transform(u):
        u *= 10
        return u

    def log_likelihood(x):
        x -= 5
        return -0.5 * x[0] ** 2

    result = nestcep.evidence(nestcep.Model.from_transform("m", ["x"], transform, log_likelihood), seed=1)
    assert agrees(result, np.log(np.sqrt(2 * np.pi) / 10))
    assert result.samples["x"].mean() == pytest.approx(5, abs=0.1)


def test_the_habits_of_hand_written_likelihoods():
    """A huge number for −inf, a result of shape (1,), and a singularity on the prior's wall."""

    def log_likelihood(p):
        return -1e300 if p[0] > 0.5 else np.log(1 - p**2) + 0 / (1 + p)

    model = nestcep.Model("m", {"x": priors.Uniform(-1, 1)}, log_likelihood)
    assert agrees(nestcep.evidence(model, seed=1), np.log(1.125 / 2))


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_likelihood_with_units_is_converted_or_refused(vectorized):
    """A residual in km over an error in m is a thousand times its value."""
    from astropy import units

    def model(error):
        def log_likelihood(p):
            return -0.5 * (p[..., 0] * units.km / error) ** 2

        return nestcep.Model("m", {"x": priors.Uniform(-5, 5)}, log_likelihood, vectorized=vectorized)

    assert model(100 * units.m).log_likelihood(np.array([[0.2], [0.1]])) == pytest.approx([-2, -0.5])
    with pytest.raises(nestcep.LikelihoodError, match="pure number"):
        nestcep.evidence(model(100 * units.s), seed=1)


def test_a_masked_likelihood_is_not_taken_for_the_number_under_the_mask():
    model = nestcep.Model("m", {"x": priors.Uniform(-5, 5)}, lambda p: np.ma.log(p[:, 0]), vectorized=True)
    with pytest.raises(nestcep.LikelihoodError, match="NaN"):
        nestcep.evidence(model, seed=1)
