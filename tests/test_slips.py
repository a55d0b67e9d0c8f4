"""Slips that users make, which the models alone would fit without complaint."""

from dataclasses import replace

import numpy as np
import pytest
from toys import polynomial, small_star

import nestcep
from nestcep import cepheid, fourier
from nestcep.report.figures import probabilities

SIMULATION = small_star()
STAR, DISTANCE = SIMULATION.star, SIMULATION.truth["distance"]


def analyse(star=STAR, **options):
    return cepheid.analyse(replace(star, options=cepheid.Options(**{"max_order": 2} | options)), seed=1)


def test_velocities_in_km_per_s_that_were_said_to_be_in_m_per_s():
    with pytest.raises(nestcep.InputError, match="too little for a Cepheid"):
        analyse(replace(STAR, velocities=replace(STAR.velocities, value=STAR.velocities.value / 1000)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"parallax": 1 / DISTANCE, "parallax_error": 0.03 / DISTANCE}, "in mas"),
        ({"parallax": 1e6 / DISTANCE, "parallax_error": 3e4 / DISTANCE}, "in mas"),
        ({"priors": {"distance": {"uniform": [0.5, 5]}}}, "in pc"),
    ],
)
def test_a_distance_in_another_unit_is_refused(options, words):
    with pytest.raises(nestcep.InputError, match=words):
        analyse(**options)


def test_a_doubled_period_and_a_tenfold_reddening_are_noted():
    right, wrong = (
        " ".join(analyse(star, max_order=4).presentation.notes)
        for star in (STAR, replace(STAR, period=2 * STAR.period, ebv=4.0))
    )
    for words in "2 cycles in this period", "No Cepheid has":
        assert words in wrong
        assert words not in right


def test_a_vague_parallax_does_not_give_a_projection_factor():
    vague, good = (analyse(parallax=1000 / DISTANCE, parallax_error=error / DISTANCE) for error in (600, 20))
    assert "not constrained" in vague.presentation.headline
    assert "not constrained" not in good.presentation.headline


@pytest.mark.parametrize(("period", "noted"), [(3.3, False), (3.7, True)])
def test_a_period_that_does_not_phase_a_series_is_noted(period, noted):
    rng = np.random.default_rng(0)
    time = rng.uniform(0, 100, 80)
    series = cepheid.Series(time, np.cos(2 * np.pi * time / 3.3) + rng.normal(0, 0.05, 80), 0.05)
    assert ("Check the period" in " ".join(fourier.analyse(series, period, seed=1).presentation.notes)) == noted


def test_the_figure_shows_a_model_whose_evidence_beats_the_most_probable_ones():
    models = [polynomial(1), polynomial(5)]
    result = nestcep.compare(models, model_priors={"1 terms": 1, "5 terms": 1000}, seed=1)
    assert 1 < result.bayes_factor("1 terms", result.best.name).log < probabilities(result).axes[0].get_xlim()[1]
