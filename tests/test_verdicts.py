"""The checks can fail, and what fails is repaired or reported."""

from dataclasses import replace

import numpy as np
import problems
import pytest
from generator import FAMILIES, draw_problem
from hard_problems import CASES
from toys import agrees, exact_log_z, polynomial, small_star

import nestcep
from nestcep import cepheid, priors
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.estimators import Estimate
from nestcep.verification.coarse import survey
from nestcep.verification.rules import integral_problems
from nestcep.verification.settings import Settings
from nestcep.verification.work import History, Work


def two_modes(**options):
    """Equal modes at ±5, with Z = 20⁻⁵. In five dimensions, a guide's draws from the prior never chance on one."""

    def log_likelihood(p):
        return np.logaddexp(*(problems.log_normal(p, centre, 0.3).sum(axis=1) for centre in (-5, 5))) - np.log(2)

    return nestcep.Model(
        "m", dict.fromkeys("vwxyz", priors.Uniform(-10, 10)), log_likelihood, vectorized=True, **options
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", [name for name, (_, budget) in CASES.items() if not budget and name != "period search"]
)
def test_models_that_defeat_population_searches(name):
    model, truth = CASES[name][0]()
    found = nestcep.evidence(model, seed=1)
    assert (found.verdict, agrees(found, truth)) == ("verified", True)
    assert found.search_reach <= 0.003


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(len(FAMILIES)), ids=[family.__name__ for family in FAMILIES])
def test_a_problem_of_each_family(seed):
    problem = draw_problem(20 + seed)
    found = nestcep.evidence(problem.model, seed=seed)
    assert (found.verdict, agrees(found, problem.log_z)) == ("verified", True)


def test_starts_add_to_the_search_and_do_not_replace_it():
    result = nestcep.evidence(two_modes(starts=np.full(5, 5.0), check_starts=np.full(5, 4.0)), seed=1)
    assert (result.verdict, agrees(result, -5 * np.log(20))) == ("verified", True)
    assert np.mean(result.samples["x"] > 0) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("fault", [lambda p: 0.5, lambda p: 0.03 * (p[:, 1] - 1400)], ids=["offset", "tilt"])
def test_a_wrong_collapsed_likelihood_is_repaired(fault):
    star = replace(small_star().star, options=cepheid.Options(preset="basic"))
    right = cepheid.build_model(star, 2, 2)
    named = {name: prior for name, (prior, _) in right.prior.blocks.items()}
    options = {"explorer": right.explorer, "collapsed": right.collapsed}
    wrong = nestcep.Model(
        "wrong", named, lambda p: right.log_likelihood(p) + np.minimum(fault(p), 20), vectorized=True, **options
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


def test_a_coarse_run_on_a_poor_guide_stops_at_its_budget():
    model = two_modes(explorer=lambda *_: ("the prior", Guide(Mixture(np.ones(1), np.zeros((1, 5)), np.eye(5)[None]))))
    free, held = (survey(model, Settings.of(seed=1, max_calls=budget), History()).calls for budget in (10**7, 5000))
    assert held <= 5000 < free


def test_a_coarse_run_with_a_heavy_tail_is_not_trusted(monkeypatch):
    """The guide is a third as wide as the posterior, and cannot be mended."""
    narrow = Guide(Mixture(np.ones(1), np.zeros((1, 8)), np.eye(8)[None] / 9))
    monkeypatch.setattr(Guide, "refit", lambda guide, *_: guide)
    monkeypatch.setattr("nestcep.densities.guide.PRIOR_SHARE", 1e-9)
    monkeypatch.setattr("nestcep.densities.guide.HEAVY_SHARE", 1e-9)
    named = dict.fromkeys("abcdefgh", priors.Normal(0, 1))
    model = nestcep.Model("m", named, lambda p: 0 * p[:, 0], vectorized=True, explorer=lambda *_: ("", narrow))
    found = survey(model, Settings.of(seed=1), History())
    assert "Pareto k" in found.message
    assert found.log_z + 5 * found.log_z_err > 0  # the true ln Z
    assert found.log_z_err > 1
    # With no search of its own to vouch for the modes, the model must be verified in full.
    monkeypatch.setattr(Work, "found_by", lambda *_: [narrow])
    model.explorer = None
    assert "Pareto k" in " ".join(survey(model, Settings.of(seed=1), History()).rounds[-1].problems)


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
    assert not integral_problems(good["importance"], good, 0.05)
    assert words in " ".join(integral_problems(good["importance"], good | {name: changed}, 0.05))


def test_a_mistaken_nesting_is_refused_before_sampling():
    with pytest.raises(nestcep.InputError, match="Did you mean 'c1'"):
        nestcep.compare([polynomial(1), polynomial(2, nests={"1 terms": {"c11": 0}})])
