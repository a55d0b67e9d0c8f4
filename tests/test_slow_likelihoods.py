"""Checked evidences from few calls, and runs that are stopped, resumed and repeated."""

import time

import numpy as np
import pytest
from scipy import integrate, stats
from test_budgets import counted
from toys import agrees, exact_log_z, polynomial

import nestcep
from nestcep import priors
from nestcep.comparison import relay, routes

FEW = {"seed": 1, "max_calls": 1500, "target_error": 0.1}


def in_a_box(log_l, ndim=2, **options):
    named = {f"x{index}": priors.Uniform(-5, 5) for index in range(ndim)}
    return nestcep.Model("m", named, log_l, vectorized=True, **options)


def peak(x, centre, width):
    return stats.norm.logpdf(x, centre, width).sum(axis=1)


def ridge_against_a_wall():
    def log_l(x):
        return peak(x[:, :1], 4, 3) + peak(x[:, 1:] - x[:, :1] ** 2 / 5, -2, 0.05)

    return in_a_box(log_l), np.log(np.ptp(stats.norm.cdf([-5, 5], 4, 3)) / 100)


def cut_by_the_impossible():
    return in_a_box(lambda x: np.where(x.sum(axis=1) < 3, peak(x, 1, 0.1), -np.inf), 3), np.log(0.5 / 1000)


def noisy():
    return in_a_box(lambda x: peak(x, 1, 0.1) + 0.14 * np.sin(1e9 * x[:, 0]), 4), np.log(np.i0(0.14) / 10**4)


def swapped_labels():
    def log_l(x):
        return peak(np.sort(x, axis=1), [-2, 0.5, 3], 0.05)

    return in_a_box(log_l, 3), np.log(6 / 1000)


def needle_with_starts():
    def log_l(x):
        return np.logaddexp(peak(x, -2, 0.5), peak(x, [3, 1], 0.002))

    return in_a_box(log_l, starts=[[3.001, 1.002]], check_starts=[[-2, -2]]), np.log(2 / 100)


def separate_modes():
    def log_l(x):
        return np.logaddexp(peak(x, [-3, 2, 0, 1], 0.12), peak(x, [2, -1, 3, -2], 0.08))

    return in_a_box(log_l, 4), np.log(2 / 10**4)


def across_the_seam():
    named = {"phase": priors.Uniform(0, 2 * np.pi), "level": priors.Uniform(-5, 5)}

    def log_l(x):
        return stats.vonmises.logpdf(x[:, 0], 200) + peak(x[:, 1:], 1, 0.1)

    return nestcep.Model("m", named, log_l, vectorized=True, periodic="phase"), -np.log(20 * np.pi)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "problem",
    [
        ridge_against_a_wall,
        cut_by_the_impossible,
        noisy,
        swapped_labels,
        separate_modes,
        needle_with_starts,
        across_the_seam,
    ],
)
def test_a_checked_evidence_comes_from_few_calls_in_wide_batches(problem):
    (model, truth), calls = problem(), []
    found = nestcep.evidence(counted(model, calls), seed=1, max_calls=2200, target_error=0.1)
    assert (found.verdict, sum(calls)) == ("provisional", found.calls)
    assert abs(found.log_z - truth) < 3.5 * found.log_z_err < 0.35
    assert "nested" in found.estimates
    assert sum(calls) / (32 * np.ceil(np.divide(calls, 32)).sum()) > 0.85


def test_collapsed_parameters_are_drawn_and_the_result_is_stored(tmp_path):
    x = np.linspace(0, 3, 20)
    y = 2 * np.exp(-x) + np.random.default_rng(0).normal(0, 0.1, 20)

    def fit(theta):
        return nestcep.LinearGaussian(np.exp(-theta[0] * x)[:, None], y, errors=0.1, prior_mean=0, prior_sd=[5])

    model = nestcep.Model.from_linear("m", {"rate": priors.Uniform(0, 4)}, ["size"], fit)
    result = nestcep.compare([model], **FEW)
    assert agrees(result["m"], np.log(integrate.quad(lambda r: np.exp(fit([r]).log_evidence) / 4, 0.5, 2)[0]))
    assert result["m"].samples["size"].mean() == pytest.approx(2, abs=0.15)
    assert nestcep.load(result.save(tmp_path)).settings["emulate"] == ["m"]
    assert "an emulator from" in result.report(tmp_path).read_text()


def test_more_calls_find_a_mode_that_the_first_answer_lacked_and_end_verified(capsys):
    """The second peak holds half of Z, and its basin is a two-hundredth of the prior."""
    model = in_a_box(lambda x: np.logaddexp(peak(x, -1, 1), peak(x, [3, 3], 0.03)))
    first = nestcep.evidence(model, seed=1, emulate=True, stages={"m": 1})
    assert (first.verdict, agrees(first, np.log(1 / 100))) == ("provisional", True)
    last = nestcep.evidence(model, seed=1, emulate=True, progress=True)
    assert (last.verdict, agrees(last, np.log(2 / 100))) == ("verified", True)
    shown = " ".join(capsys.readouterr().err.split())
    assert f"ln Z = {first.log_z:.2f} ± {first.log_z_err:.2f}, provisional, after {first.calls:,} calls" in shown


def recorded(model, points):
    return model.through(lambda function: lambda theta: points.extend(map(bytes, theta)) or function(theta))


def test_a_larger_budget_or_a_tighter_target_goes_on_from_the_checkpoint(tmp_path):
    earlier, later, tighter = [], [], []
    nestcep.evidence(recorded(polynomial(2), earlier), seed=1, max_calls=8000, checkpoint=tmp_path)
    found = nestcep.evidence(recorded(polynomial(2), later), seed=1, max_calls=12_000, checkpoint=tmp_path)
    assert len(earlier) + len(later) <= found.calls + relay.WITNESSES
    assert found.log_z == nestcep.evidence(polynomial(2), seed=1, max_calls=12_000).log_z
    options = {"seed": 1, "max_calls": 12_000, "target_error": 0.02, "checkpoint": tmp_path}
    precise = nestcep.evidence(recorded(polynomial(2), tighter), **options)
    assert (precise.log_z_err < 0.02, agrees(precise, exact_log_z(2))) == (True, True)
    # The new calls are its larger tests', and those of one more instalment of the search at most.
    assert len(tighter) < precise.calls - 0.6 * found.calls


def test_the_calls_before_a_nan_are_kept_and_the_nan_is_not(tmp_path):
    def log_l(x):
        calls.append(len(x))
        return peak(x, 1, 0.1) * (np.nan if is_faulty and sum(calls) > 300 else 1)

    calls, is_faulty = [], True
    with pytest.raises(nestcep.LikelihoodError):
        nestcep.evidence(in_a_box(log_l), checkpoint=tmp_path, **FEW)
    calls, is_faulty = [], False
    found = nestcep.evidence(in_a_box(log_l), checkpoint=tmp_path, **FEW)
    assert agrees(found, np.log(1 / 100))
    assert sum(calls) < found.calls - 250


def test_ctrl_c_keeps_every_models_answer_and_the_settings_repeat_it():
    def interrupted(function):
        def likelihood(theta):
            calls.append(len(theta))
            if sum(calls) > 1300:
                raise KeyboardInterrupt
            return function(theta)

        return likelihood

    calls = []
    result = nestcep.compare([polynomial(1), polynomial(2).through(interrupted)], emulate=True, seed=1)
    assert result.verdict == "provisional"
    assert all(agrees(result[f"{terms} terms"], exact_log_z(terms)) for terms in (1, 2))
    assert "stopped early" in result["2 terms"].message
    again = nestcep.compare([polynomial(1), polynomial(2)], **result.settings)
    assert [e.log_z for e in again.values()] == [e.log_z for e in result.values()]


def test_a_slow_likelihood_is_emulated_unasked_and_ends_when_its_time_is_up(capsys):
    def asleep(function):
        return lambda theta: time.sleep(1.5 * routes.SLOW * len(theta)) or function(theta)

    slow = polynomial(1).through(asleep)
    assert routes.choose_route(slow, nestcep.comparison.Settings(), None, timed_run=False).emulated
    found = nestcep.evidence(slow, seed=1, max_seconds=0.1)
    assert (found.verdict, agrees(found, exact_log_z(1)), found.calls < 1500) == ("provisional", True, True)
    shown = capsys.readouterr().err
    assert all(words in shown for words in ("A call takes", "a first answer needs about", "verified needs about"))


def test_a_script_ported_from_dynesty_gives_the_same_answer_on_processes():
    def log_l(x):
        return -50 * np.sum((x - 1) ** 2)

    model = nestcep.Model.from_transform("m", ["a", "b"], lambda u: 10 * u - 5, log_l, derived={"sum": np.sum})
    found = nestcep.evidence(model, **FEW)
    assert agrees(found, np.log(2 * np.pi / 100**2))
    assert nestcep.evidence(model, jobs=2, **FEW).log_z == found.log_z


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"emulate": "yes"}, "list of model names"),
        ({"emulate": ["typo"]}, "unknown model 'typo'"),
        ({"stages": 3}, "each model's name"),
        ({"max_seconds": 0}, "must be positive"),
        ({"max_seconds": 5, "emulate": False}, "by max_calls instead"),
    ],
)
def test_mistaken_options_are_named(options, words):
    with pytest.raises(nestcep.InputError, match=words):
        nestcep.evidence(polynomial(1), **options)
