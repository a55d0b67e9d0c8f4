"""Probabilities, averages, decisions and exports, against a regression's closed forms."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from toys import X, exact_log_z, exact_posterior, polynomial

import nestcep
from nestcep import priors

PRIORS = {"1 terms": 3, "2 terms": 1}
EXACT = softmax([exact_log_z(1) + np.log(3), exact_log_z(2)])


@pytest.fixture(scope="module")
def result():
    models = [polynomial(terms, derived={"twice": lambda p: 2 * p[:, 0]}) for terms in (1, 2)]
    return nestcep.compare(models, model_priors=PRIORS, seed=1)


def test_probabilities_odds_and_their_errors(result):
    p, error = result.probabilities["2 terms"], result.probability_errors["2 terms"]
    factor = result.bayes_factor("2 terms", "1 terms")
    assert abs(p - EXACT[1]) < 4 * error
    assert error == pytest.approx(p * (1 - p) * factor.log_err, rel=0.1)
    assert abs(factor.log - exact_log_z(2) + exact_log_z(1)) < 4 * factor.log_err
    assert result.odds("2 terms", "1 terms") == pytest.approx(factor / 3)


def test_averages_and_predictions(result):
    (flat, _), (line, covariance) = exact_posterior(1), exact_posterior(2)
    assert result.average("twice").mean == pytest.approx(2 * EXACT @ [flat[0], line[0]], abs=0.01)
    assert result.average("c1").sd == pytest.approx(covariance[1, 1] ** 0.5, rel=0.05)
    assert result.average("c1").probability == result.probabilities["2 terms"]
    slope = result.average("c1", absent=0)
    assert slope.mean == pytest.approx(EXACT[1] * line[1], abs=0.01)
    assert slope.evidence_err == pytest.approx(line[1] * result.probability_errors["2 terms"], rel=0.1)
    np.testing.assert_allclose(
        result.predict(X).mean, EXACT[0] * flat[0] + EXACT[1] * (line[0] + line[1] * X), atol=0.015
    )


def test_the_choice_follows_utility_not_probability(result):
    likely, unlikely = (evidence.name for evidence in result.ranked)
    decision = result.decide({"safe": {likely: 1, unlikely: -1000}, "bold": {likely: 0, unlikely: 1}})
    assert decision.choice == "bold"
    assert decision.expected["bold"] == pytest.approx(result.probabilities[unlikely])
    with pytest.raises(nestcep.InputError, match="each model"):
        result.decide({"safe": {likely: 1}})


def test_prior_sensitivity_matches_the_exact_change(result):
    for row in result.sensitivity("c0"):
        widths = np.array([row["width"] if row["prior"] == name else 1 for name in ("c0", "c1")])
        exact = softmax([exact_log_z(1, width=widths[:1]) + np.log(3), exact_log_z(2, width=widths)])
        assert row["P(2 terms)"] == pytest.approx(exact[1], abs=0.015)


def test_sensitivity_declines_to_widen_a_wall_that_the_posterior_touches():
    model = nestcep.Model("m", {"x": priors.Uniform(-1, 1)}, lambda p: 3 * p[:, 0], vectorized=True)
    assert "edge" in nestcep.compare([model], seed=1).sensitivity("x")[2]["note"]


def test_a_grid_verifies_all_but_a_negligible_rest():
    y = 3 * X**2 + np.random.default_rng(2).normal(0, 0.3, 20)
    grid = nestcep.compare([polynomial(terms, y, 3) for terms in range(1, 6)], grid=True, seed=1)
    negligible = [e for e in grid.values() if e.verdict == "negligible"]
    assert [e.name for e in negligible] == ["1 terms", "2 terms"]
    assert softmax([exact_log_z(t, y, 3) for t in range(1, 6)])[:2].sum() < 1e-3
    assert all(e.run.complete and e.run.n_live.max() >= 30 for e in negligible)
    np.testing.assert_allclose(
        list(grid.probabilities.values()), softmax([exact_log_z(t, y, 3) for t in range(1, 6)]), atol=0.015
    )


def test_exports(result):
    import arviz

    frame = result.table().to_pandas()
    assert dict(zip(frame["model"], frame["probability"], strict=True)) == result.probabilities
    line = result["2 terms"]
    data = line.to_arviz()
    assert float(data.posterior["c1"].mean()) == pytest.approx(line.samples["c1"].mean())
    assert arviz.loo(data).elpd_loo == pytest.approx(
        nestcep.estimators.psis_loo(line.model, line.samples).value, abs=0.01
    )
    assert line.to_anesthetic()["c1"].mean() == pytest.approx(exact_posterior(2)[0][1], abs=0.03)
    assert np.asarray(line.samples).shape == (4000, 3)
    assert "verified" in repr(result)


def test_a_report_lists_the_best_models_own_parameters_even_if_a_derived_one_is_undefined(tmp_path):
    line = polynomial(2, derived={"root": lambda p: np.where(p[:, 1] > 0.25, p[:, 1], np.nan)})
    page = nestcep.compare([line, polynomial(1, width=100.0)], seed=1).report(tmp_path).read_text()
    shown = re.search(r"Given 2 terms.*?<td>c1</td><td>([\d.]+) ±", page, re.DOTALL)
    assert float(shown[1]) == pytest.approx(exact_posterior(2)[0][1], abs=0.015)


def test_users_text_stays_text_in_a_report(result, tmp_path):
    name = r"<script>$\frac{$ & _x"
    evidence = replace(result.best, name=name)
    hostile = replace(result, fits={name: evidence}, model_priors={name: 1.0})
    for page in hostile.report(tmp_path).read_text(), hostile._repr_html_():
        assert "<script>" not in page
        assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"engine": "dinesty"}, "Did you mean 'dynesty'"),
        ({"maxcalls": 1}, "Did you mean 'max_calls'"),
        ({"model_priors": {"1 terms": 0}}, "positive"),
        ({"checks": ["laplas"]}, "laplace"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(nestcep.InputError, match=words):
        nestcep.compare([polynomial(1)], **options)
