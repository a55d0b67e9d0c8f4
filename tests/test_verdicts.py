"""The checks can fail, and what fails is repaired or reported."""

from dataclasses import replace

import numpy as np
import problems
import pytest
from scipy.special import ndtri
from toys import agrees, exact_log_z, polynomial, small_star

import nestcep
from nestcep import cepheid, priors
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.estimators import Estimate
from nestcep.verification.coarse import survey
from nestcep.verification.settings import Settings


def two_modes(**options):
    """Equal modes at ±5, with Z = 20⁻⁵. In five dimensions, a guide's draws from the prior never chance on one."""

    def log_likelihood(p):
        return np.logaddexp(*(problems.log_normal(p, centre, 0.3).sum(axis=1) for centre in (-5, 5))) - np.log(2)

    return nestcep.Model(
        "m", dict.fromkeys("vwxyz", priors.Uniform(-10, 10)), log_likelihood, vectorized=True, **options
    )


def test_a_guide_that_misses_a_mode_is_repaired():
    result = nestcep.evidence(two_modes(starts=np.full((1, 5), 5.0)), seed=1)
    assert result.rounds[0].problems
    assert result.verdict == "verified"
    assert agrees(result, -5 * np.log(20))
    assert len({attempt.method for attempt in result.rounds}) == len(result.rounds)
    assert np.mean(result.samples["x"] > 0) == pytest.approx(0.5, abs=0.05)


def test_without_the_budget_for_a_repair_the_exploration_that_found_more_is_adopted():
    both = Mixture(np.full(2, 0.5), ndtri(np.outer([0.75, 0.25], np.ones(5))), np.tile(0.05**2 * np.eye(5), (2, 1, 1)))

    def explorer(target, rng, effort, check):
        target.log_l(np.zeros((100_000 * effort, 5)))
        return "a given guide", Guide(both if check else Mixture(np.ones(1), both.means[:1], both.covariances[:1]))

    result = nestcep.evidence(two_modes(explorer=explorer), seed=1, max_calls=400_000)
    assert (result.verdict, len(result.rounds)) == ("unverified", 1)
    assert result.calls < 400_000
    assert result.log_z == pytest.approx(-5 * np.log(20), abs=0.06)
    assert np.mean(result.samples["x"] > 0) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("fault", [lambda p: 0.5, lambda p: 0.03 * (p[:, 1] - 1400)], ids=["offset", "tilt"])
def test_a_wrong_collapsed_likelihood_is_repaired(fault):
    star = replace(small_star().star, options=cepheid.Options(preset="basic"))
    right = cepheid.build_model(star, 2, 2)
    named = {name: prior for name, (prior, _) in right.prior.blocks.items()}
    options = {"starts": right.starts, "check_starts": right.check_starts, "collapsed": right.collapsed}
    wrong = nestcep.Model(
        "wrong",
        named,
        lambda p: right.log_likelihood(p) + np.minimum(fault(p), 20),
        vectorized=True,
        **options,
    )
    result, truth = nestcep.evidence(wrong, seed=1), nestcep.evidence(right, seed=2)
    assert result.rounds[0].problems
    assert "full likelihood" in result.rounds[-1].method
    assert result.verdict == "verified"
    assert result.log_z == pytest.approx(truth.log_z, abs=0.06)


def test_a_false_nesting_ends_unverified_with_a_widened_error():
    larger = polynomial(2, nests={"1 terms": {"c1": 0.2}})  # the smaller model has 0
    result = nestcep.compare([polynomial(1), larger], seed=1)
    assert result.verdict == "unverified"
    for evidence in result.values():
        assert len(evidence.rounds) == 4
        assert evidence.log_z_err >= abs(evidence.estimates["savage_dickey"].log_z - evidence.log_z) > 0.5
        assert "savage_dickey" in evidence.message


@pytest.mark.parametrize("budget", [2000, 8000, 40_000])
def test_the_budget_holds_and_a_short_run_is_never_wrongly_verified(budget):
    problem, calls = problems.regression(8), []
    model = nestcep.Model.from_transform(
        "m",
        problem.names,
        problem.transform,
        lambda x: calls.append(len(x)) or problem.log_likelihood(x),
        vectorized=True,
    )
    result = nestcep.evidence(model, seed=1, max_calls=budget)
    assert sum(calls) == result.calls <= budget
    if result.verdict == "verified":
        assert agrees(result, problem.log_z)
    else:
        assert "max_calls" in result.message
    assert budget > 2000 or result.verdict == "unverified"


def test_a_coarse_run_on_a_poor_guide_stops_at_its_budget():
    model = two_modes(explorer=lambda *_: ("the prior", Guide(Mixture(np.ones(1), np.zeros((1, 5)), np.eye(5)[None]))))
    free, held = (survey(model, Settings.of(seed=1, max_calls=budget)).calls for budget in (10**7, 5000))
    assert held <= 5000 < free


def test_the_target_error_is_met():
    result = nestcep.evidence(polynomial(2), seed=1, target_error=0.005)
    assert result.verdict == "verified"
    assert agrees(result, exact_log_z(2), 0.005)


@pytest.mark.parametrize(
    ("name", "changed", "words"),
    [
        ("importance", Estimate(0.06, 0.01, {"pareto_k": 0}), "differ"),
        ("importance", Estimate(0, 0.01, {"pareto_k": 0.71}), "heavy tail"),
        ("importance", Estimate(0, 0.2, {"pareto_k": 0}), "above the target"),
        ("nested", Estimate(0, 0.05, {"insertion_p": 1e-7}), "insertion"),
    ],
)
def test_each_rule_can_fail(name, changed, words):
    good = dict.fromkeys(
        ("nested", "reweighted", "importance"), Estimate(0, 0.01, {"pareto_k": 0.2, "insertion_p": 0.5})
    )
    assert not find_problems(good, 0.05)
    assert words in " ".join(find_problems(good | {name: changed}, 0.05))


def test_a_mistaken_nesting_is_refused_before_sampling():
    with pytest.raises(nestcep.InputError, match="Did you mean 'c1'"):
        nestcep.compare([polynomial(1), polynomial(2, nests={"1 terms": {"c11": 0}})])
