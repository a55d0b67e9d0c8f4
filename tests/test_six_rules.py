"""Each rule of `verified` meets a model that needs it, and the same run goes wrong once the rule is switched off."""

from dataclasses import dataclass, replace
from itertools import permutations

import hard_problems
import numpy as np
import pytest
from dynesty.bounding import Ellipsoid
from scipy.special import ndtr, ndtri
from toys import agrees, exact_log_z, polynomial
from ultranest.mlfriends import RobustEllipsoidRegion

import nestcep
from nestcep import priors
from nestcep.comparison.neighbours import Neighbours
from nestcep.densities.density import Density
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.densities.symmetry import Symmetry
from nestcep.estimators import Estimate, importance_sampling
from nestcep.numerics.weights import log_standard_normal
from nestcep.search import general, landscape, scans
from nestcep.verification import final_test, rules
from nestcep.verification.batch import Batch

normal, uniforms = hard_problems.normal, hard_problems.uniforms


def outcome(problem, **options):
    model, truth = problem
    found = nestcep.evidence(model, seed=1, **options)
    return found.verdict, "right" if agrees(found, truth) else "wrong"


RIGHT, WRONG = ("verified", "right"), ("verified", "wrong")


CORNERS = 5.0 * np.array([[-1, -1, -1, -1, -1], [1, 1, 1, 1, 1], [1, -1, 1, -1, 1]])


def some_modes(count, explorer):
    """Equal modes in five dimensions, where a guide's draws never chance on one. `explorer` picks those it finds."""
    centres = CORNERS[:count]

    def log_l(x):
        return np.logaddexp.reduce([normal(x, centre, 0.1) for centre in centres]) - np.log(len(centres))

    def explore(target, rng, effort, check):
        z = ndtri(0.5 + centres[explorer(effort, check)] / 20)
        return "given modes", Guide(Mixture(np.ones(len(z)), z, np.tile(0.016**2 * np.eye(5), (len(z), 1, 1))))

    return nestcep.Model("m", uniforms("x", 5, -10, 10), log_l, vectorized=True, explorer=explore), -5 * np.log(20)


def test_1_climbs_find_a_narrow_mode_that_populations_lose(monkeypatch):
    assert outcome(hard_problems.two_widths()) == RIGHT
    monkeypatch.setattr(general.GeneralSearch, "_climb_to", lambda *_: False)
    monkeypatch.setattr(general.GeneralSearch, "reach", 0.001)
    assert outcome(hard_problems.two_widths()) == WRONG


def test_1_populations_work_on_steps_where_climbs_cannot(monkeypatch):
    """Nested cubes, each half as wide as the last. The smallest holds nearly all of Z, and 6e-8 of the prior."""
    sides, heights = 0.5 ** np.arange(5), 6.0 * np.arange(5) ** 1.5
    model = nestcep.Model(
        "steps",
        uniforms("x", 6, -0.5, 0.5),
        lambda x: heights[(2 * np.abs(x).max(axis=1)[:, None] < sides[1:]).sum(axis=1)],
        vectorized=True,
    )
    problem = model, np.log(-np.diff(sides**6, append=0) @ np.exp(heights))
    assert outcome(problem) == RIGHT
    monkeypatch.setattr(general.GeneralSearch, "_run_populations", lambda _: None)
    assert outcome(problem)[0] != "verified"


def test_1_too_few_climbs_are_provisional(monkeypatch):
    monkeypatch.setattr(general, "FEWEST_CLIMBS", 500)
    monkeypatch.setattr(general, "AMPLE_CLIMBS", 500)
    found = nestcep.evidence(polynomial(2), seed=1)
    assert (found.verdict, found.search_reach) == ("provisional", 3 / 500)


def test_2_a_mode_that_one_side_inherits_was_not_found_twice(monkeypatch):
    """Only the check ever finds the second mode, and neither side finds the third."""
    problem = some_modes(3, lambda effort, check: [0, 1] if check else [0])
    found = nestcep.evidence(problem[0], seed=1)
    assert (found.verdict, len(found.rounds)) == ("provisional", 4)
    assert agrees(found, problem[1] + np.log(2 / 3))
    assert "lower bound" in found.message
    monkeypatch.setattr(rules, "found_once", lambda share: [])
    assert outcome(problem) == WRONG


def test_2_a_new_mode_keeps_the_search_going(monkeypatch):
    problem = some_modes(3, lambda effort, check: [0, 1, 2][: effort + check])
    assert outcome(problem) == RIGHT
    monkeypatch.setattr(rules, "found_once", lambda share: [])
    assert outcome(problem) == WRONG


def test_2_a_mode_that_only_the_users_starts_lead_to_needs_their_check_starts_too():
    def needle(**options):
        def log_l(x):
            return np.logaddexp(normal(x, 0, 1.0), normal(x, 7, 0.01) - 1e9 * (np.abs(x - 7).max(axis=1) > 0.1))

        model = nestcep.Model("m", uniforms("x", 3, -10, 10), log_l, vectorized=True, starts=[7.02] * 3, **options)
        return model, np.log(2 / 20**3)

    assert outcome(needle()) == ("provisional", "right")
    assert outcome(needle(check_starts=[6.97] * 3)) == RIGHT


def six_labels():
    """720 modes, more than a guide could be fitted to. The likelihood is a permanent."""
    centres = np.random.default_rng(0).uniform(-7, 7, (6, 2))
    orders = np.array(list(permutations(range(6))))

    def log_l(x):
        fits = normal(x.reshape(-1, 6, 1, 2), centres, 0.05)
        best = fits.argmax(axis=2)
        labelled = (np.sort(best) == np.arange(6)).all(axis=1)
        return fits.max(axis=2).sum(axis=1) + (fits.max(axis=1).sum(axis=1) * ~labelled)

    model = nestcep.Model("m", uniforms("x", 12, -10, 10), log_l, vectorized=True)
    return model, np.log(len(orders)) - 12 * np.log(20)


def test_3_swapped_labels_are_counted_exactly(monkeypatch):
    model, truth = six_labels()
    found = nestcep.evidence(model, seed=1, max_calls=150_000)
    assert agrees(found, truth)
    assert np.mean(found.samples["x0"] > found.samples["x10"]) == pytest.approx(0.5, abs=0.05)
    monkeypatch.setattr(landscape, "find_symmetry", lambda *_: Symmetry())
    assert outcome((model, truth), max_calls=150_000)[1] == "wrong"


def test_3_a_rugged_parameter_is_scanned(monkeypatch):
    problem = hard_problems.period_search()
    assert outcome(problem) == RIGHT
    monkeypatch.setattr(scans, "plan_scans", lambda _: [])
    assert outcome(problem) != RIGHT


def test_3_a_spike_is_sought_at_the_top_of_the_likelihood(monkeypatch):
    """Off the middle of the prior, where the posterior's own peak lies beside the spike."""

    def log_l(x):
        return np.logaddexp(normal(x, 4, 1.0), normal(x, 4, 1e-4))

    problem = nestcep.Model("m", uniforms("x", 4, -10, 10), log_l, vectorized=True), np.log(2 / 20**4)
    assert outcome(problem) == RIGHT
    monkeypatch.setattr(landscape.Landscape, "_find_spikes", lambda _: False)
    assert outcome(problem) == WRONG


def test_3_a_funnels_neck_is_followed(monkeypatch):
    problem = hard_problems.centred_groups(12, 1e-6)
    assert outcome(problem) == RIGHT
    monkeypatch.setattr(landscape, "follow_neck", lambda target, peak, rng: peak)
    assert outcome(problem, max_calls=1_500_000) != RIGHT


def test_3_a_smaller_models_peak_is_tried_in_the_larger(monkeypatch):
    """A needle is easy to find in one dimension, and hopeless in three. It holds nearly all of both evidences."""

    def log_l(p):
        return np.logaddexp(0, 40 - 0.5 * np.square((p - np.eye(p.shape[1])[0] * 3) / 0.001).sum(axis=1))

    names, prior = ("x", "a", "b"), priors.Uniform(-10, 10)
    small = nestcep.Model("small", {"x": prior}, log_l, vectorized=True)
    nests = {"small": {"a": 0, "b": 0}}
    large = nestcep.Model.from_transform("large", names, lambda u: 20 * u - 10, log_l, vectorized=True, nests=nests)
    truth = np.logaddexp(0, 40 + 3 * np.log(0.001 * np.sqrt(2 * np.pi) / 20))
    found = nestcep.compare([small, large], seed=1, max_calls=600_000)["large"]
    assert agrees(found, truth)
    monkeypatch.setattr(Neighbours, "unseen_peaks", lambda *_: {})
    found = nestcep.compare([small, large], seed=1, max_calls=600_000)["large"]
    assert (found.verdict, agrees(found, truth)) == ("verified", False)


def test_4_two_sides_with_the_same_number_may_have_different_halves(monkeypatch):
    problem = some_modes(2, lambda effort, check: [1] if check else [0])
    assert outcome(problem) == ("provisional", "right")
    draw = Batch.draw
    monkeypatch.setattr(Batch, "draw", lambda target, guides, *more: draw(target, [guides[0]] * 2, *more))
    assert outcome(problem) == WRONG


@dataclass(frozen=True)
class CutOff(Density):
    """The prior without the part above z = 0.8 in its first coordinate, and never refitted."""

    cube_size = 2

    def transform(self, cube):
        return ndtri(cube * [ndtr(0.8), 1])

    def log_density(self, z):
        return log_standard_normal(z) - np.log(ndtr(0.8)) - 1000 * (z[:, 0] > 0.8)

    def refit(self, *_):
        return self


def test_4_chains_drift_into_what_both_guides_cut_off(monkeypatch):
    named = dict.fromkeys("ab", priors.Normal(0, 1))
    model = nestcep.Model(
        "m", named, lambda p: -0.005 * p[:, 1] ** 2, vectorized=True, explorer=lambda *_: ("", CutOff())
    )
    found = nestcep.evidence(model, seed=1)
    assert found.verdict == "unverified"
    assert "drifted" in found.message
    monkeypatch.setattr(rules, "drifted", lambda drift: [])
    assert outcome((model, -np.log(1.01) / 2)) == WRONG


def test_5_the_adopted_error_must_itself_be_under_the_target():
    """The two sides agree within 3.5 errors, and each is within the target."""
    fine = {"pareto_k": 0.2}
    sides = {"reweighted": Estimate(0, 0.049, fine), "importance": Estimate(0.24, 0.049, fine)}
    pooled = Estimate(0.12, 0.049 / np.sqrt(2), fine)
    (problem,) = [p for p in rules.integral_problems(rules.adopt(pooled, sides), sides, 0.05) if "target" in p]
    assert "the adopted error" in problem
    assert not [p for p in rules.integral_problems(pooled, sides, 0.05) if "target" in p]


def test_5_errors_are_honest_for_weights_with_a_long_tail(monkeypatch):
    def share_over_three_errors(k=0.68):
        weights = (np.random.default_rng(0).random((600, 8000)) ** -k - 1) / k * (1 - k)
        found = [importance_sampling.mean_weight(np.log(w)) for w in weights]
        return np.mean([abs(e.log_z) > 3 * e.log_z_err for e in found if e.diagnostics["pareto_k"] < 0.7])

    assert share_over_three_errors() < 0.03
    monkeypatch.setattr(importance_sampling, "TAIL_FACTOR", 0)
    assert share_over_three_errors() > 0.1


def test_5_the_judged_batch_is_fresh_and_its_size_is_fixed_beforehand(monkeypatch):
    """Once the guides are frozen the likelihood is raised by one, and made noisy. Only fresh draws give the new ln Z,
    and a size that followed the draws would grow with the noise."""
    frozen, freeze, rng, exact = [], final_test._freeze, np.random.default_rng(0), polynomial(2)

    def log_l(p):
        return exact.log_likelihood(p) + (rng.normal(1 - 0.5**2 / 2, 0.5, len(p)) if frozen else 0)

    monkeypatch.setattr(final_test, "_freeze", lambda *arguments: frozen.append(freeze(*arguments)) or frozen[-1])
    found = nestcep.evidence(
        nestcep.Model("m", dict.fromkeys("ab", priors.Normal(0, 1)), log_l, vectorized=True), seed=1
    )
    assert agrees(found, exact_log_z(2) + 1)
    assert [found.estimates[name].diagnostics["draws"] for name in rules.SIDE_ESTIMATES] == frozen[-1].sizes


class TooSmall(RobustEllipsoidRegion):
    def sample(self, nsamples=100):
        points = super().sample(nsamples)
        return points[np.abs(points[:, :2] - 0.5).max(axis=1) < 0.1]


@pytest.mark.parametrize("engine", ["dynesty", "ultranest"])
def test_6_the_engine_draws_from_its_own_bounds_so_a_faulty_bound_fails_the_run(engine, monkeypatch):
    """Both faults keep the new points to the middle of the guide, where the weights are highest."""
    problem = polynomial(2), exact_log_z(2)
    assert outcome(problem, engine=engine) == RIGHT
    monkeypatch.setattr(Ellipsoid, "distance_many", lambda _, points: np.abs(points[:, :2] - 0.5).max(axis=1) / 0.1)
    monkeypatch.setattr("nestcep.engines.ultranest_engine.RobustEllipsoidRegion", TooSmall)
    found = nestcep.evidence(problem[0], seed=1, engine=engine)
    assert "insertion-index test fails" in " ".join(found.rounds[0].problems)
    assert found.verdict == "unverified"


@pytest.mark.parametrize("engine", ["dynesty", "ultranest"])
def test_6_a_plain_run_gives_the_classical_number_and_must_agree(engine, monkeypatch, capsys):
    found = nestcep.evidence(polynomial(2), seed=1, engine=engine, checks="plain")
    assert found.verdict == "verified"
    assert agrees(found.estimates["plain"], exact_log_z(2), 0.3)
    assert (
        "max_calls" in nestcep.evidence(polynomial(2), engine=engine, checks="plain", max_calls=2500).declined["plain"]
    )
    assert capsys.readouterr() == ("", "")
    if engine == "dynesty":
        from nestcep.engines import dynesty_engine

        run = dynesty_engine.run_plain
        monkeypatch.setattr(dynesty_engine, "run_plain", lambda *arguments: replace(run(*arguments), log_z=0.0))
        assert outcome((polynomial(2), exact_log_z(2)), checks="plain")[0] == "unverified"
