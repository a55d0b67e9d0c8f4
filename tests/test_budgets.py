"""`calls` is the count, `max_calls` is a cap, and a budget is spent before the user is told to raise it."""

import json

import generator
import hard_problems
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import agrees, exact_log_z, polynomial, small_star

import nestcep
from nestcep import cepheid


def counted(model, calls):
    def counting(function):
        return lambda points, *more: calls.append(len(points)) or function(points, *more)

    return model.through(counting)


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(1000, 40_000), st.sampled_from(["dynesty", "ultranest"]))
def test_any_problem_keeps_to_any_budget_and_spends_it_before_asking_for_more(seed, budget, engine):
    keeps_to_its_budget(seed, budget, engine=engine, emulate=False)


@pytest.mark.filterwarnings("error")
@settings(max_examples=3)
@given(st.integers(0, 10_000), st.integers(1000, 3000), st.sampled_from(["dynesty", "ultranest"]))
def test_it_does_so_on_the_emulator_too(seed, budget, engine):
    keeps_to_its_budget(seed, budget, engine=engine)


def keeps_to_its_budget(seed, budget, **options):
    problem, calls = generator.draw_problem(seed), []
    found = nestcep.evidence(counted(problem.model, calls), seed=seed, max_calls=budget, **options)
    assert sum(calls) == found.calls <= budget
    if found.verdict == "verified":
        assert agrees(found, problem.log_z)
    if found.verdict == "provisional":
        assert "lower bound" in found.message
        assert found.log_z < problem.log_z + 4 * found.log_z_err
    if "max_calls" in found.message:
        assert found.calls > 0.6 * budget


@pytest.mark.parametrize("budget", [None, 1200, 60_000, 200_000])
@pytest.mark.parametrize("options", [{}, {"grid": True}, {"checks": "all"}], ids=str)
def test_calls_for_nested_models_coarse_runs_checks_and_checkpoints_are_counted(budget, options, tmp_path):
    calls = {"1 terms": [], "2 terms": []}
    models = [counted(m, calls[m.name]) for m in (polynomial(1), polynomial(2, nests={"1 terms": {"c1": 0}}))]
    result = nestcep.compare(models, seed=1, max_calls=budget, checkpoint=tmp_path, **options)
    for name, evidence in result.items():
        assert sum(calls[name]) == evidence.calls <= (budget or np.inf)
    assert budget or "savage_dickey" in result["2 terms"].estimates


@pytest.mark.parametrize(("budget", "verdict"), [(2000, "unverified"), (60_000, "provisional"), (10**6, "verified")])
def test_the_verdict_follows_the_budget(budget, verdict):
    model, truth = hard_problems.emission_lines()
    found = nestcep.evidence(model, seed=1, max_calls=budget, emulate=False)
    assert found.verdict == verdict
    assert agrees(found, truth) or verdict == "unverified"
    assert ("max_calls" in found.message) == (verdict != "verified")


def test_the_full_likelihood_of_a_collapsed_model_is_counted():
    calls = []
    found = nestcep.evidence(counted(cepheid.build_model(small_star().star, 2, 2), calls), seed=1, checks="criteria")
    assert sum(calls) == found.calls


def test_many_starts_keep_to_a_small_budget():
    calls, starts = [], np.random.default_rng(0).normal(size=(10, 8))
    found = nestcep.evidence(counted(polynomial(8, starts=starts), calls), seed=1, max_calls=2000)
    assert sum(calls) == found.calls <= 2000
    assert abs(found.log_z - exact_log_z(8)) < 4 * found.log_z_err < 1


def test_a_search_that_the_budget_cut_short_does_not_widen_a_sound_error():
    model, truth = hard_problems.emission_lines()
    found = nestcep.evidence(model, seed=1, max_calls=100_000)
    assert (found.verdict, agrees(found, truth)) == ("provisional", True)
    assert found.calls > 95_000


def test_provisional_and_the_reach_are_shown_everywhere(nestcep_command, tmp_path):
    time = np.random.default_rng(0).uniform(0, 50, 60)
    np.savetxt(tmp_path / "curve.txt", np.column_stack([time, np.sin(time) + np.cos(time**2) / 9, np.full(60, 0.1)]))
    line = "fourier", "curve.txt", "--period", 2 * np.pi, "--max-calls", 30_000, "--jobs", 1, "--out", "out"
    shown, printed = nestcep_command(*line), nestcep_command(*line, "--json")
    assert shown.returncode == printed.returncode == 3
    document = json.loads(printed.stdout)
    best = max(document["models"], key=lambda model: model["probability"])
    assert document["verdict"] == best["verdict"] == "provisional"
    assert (best["search_reach"] > 0.003, best["calls"] <= 30_000) == (True, True)
    assert nestcep.load(tmp_path / "out").best.search_reach == best["search_reach"]
    for text in " ".join(shown.stdout.split()), (tmp_path / "out/report.html").read_text():
        assert all(
            words in text for words in ("provisional", "search reach", f"{best['search_reach']:.2g}", "lower bound")
        )
