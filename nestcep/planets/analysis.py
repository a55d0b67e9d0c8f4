"""From radial velocities to the number of planets and their orbits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.comparison import Comparison, Session, compare_family, run_session
from nestcep.errors import InputError
from nestcep.model import Family, Model
from nestcep.planets.data.config import Config
from nestcep.planets.data.system import System, read_system
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.model.noise import Noise
from nestcep.planets.models import model_of, rung
from nestcep.planets.report.presentation import present
from nestcep.readers import validate

# The ladder stops when its top rung holds less than this.
TOP_PROBABILITY = 0.05
ODDS_PER_PLANET = 1 / 3
FIRST_RUNGS = 3
# The default of max_planets. An integration costs a thousand Keplerian calls, and more for each short period.
CAPS = {"keplerian": 8, "nbody": 2}
# The default budget of one count, which is some minutes. Where each call factorises a covariance, it falls as 1 / rows
# between these numbers of rows.
CALLS, DENSE_ROWS = 3_000_000, (80, 200)
FEWEST_CALLS = 500_000


def analyse(
    system: System | str | Path | Sequence[str | Path],
    *,
    config: Config | str | Path | None = None,
    unit: str | None = None,
    max_planets: int | None = None,
    **options: Any,
) -> Comparison:
    """Compare 0, 1, 2, … planets in a `System`, or in files read with `config` and `unit`.

    The signals are in `result.as_dict()["planets"]`. The other options are those of `nestcep.compare`.
    """

    def work(session: Session) -> Comparison:
        if not isinstance(system, System):
            return analyse_in(session, read_system(system, config, unit=unit, max_planets=max_planets))
        changes = {} if max_planets is None else {"max_planets": max_planets}
        return analyse_in(session, replace(system, config=validate(Config, dict(system.config) | changes, system.name)))

    return run_session(work, **options)


def count_priors(config: Config) -> dict[int, float]:
    """The relative prior of each count up to the cap. `count_prior` starts from the planets that transit."""
    known = len(config.transiting)
    counts = range(known, max(CAPS[config.dynamics] if config.max_planets is None else config.max_planets, known) + 1)
    return dict(
        zip(counts, config.count_prior or [ODDS_PER_PLANET**extra for extra in range(len(counts))], strict=False)
    )


def _ladder(system: System, noise: Noise) -> tuple[Family, dict[str, Likelihood]]:
    """The family of counts, and a dictionary that gains the likelihood of each model as it is built."""
    priors, likelihoods = count_priors(system.config), dict[str, Likelihood]()

    @cache
    def models(count: int) -> list[Model]:
        own = [(model_of(likelihood), likelihood) for likelihood in rung(system, noise, count)]
        likelihoods.update({model.name: likelihood for model, likelihood in own})
        return [model for model, _ in own]

    def weight(model: Model) -> float:
        return priors[count := int(model.labels["n_planets"])] / len(models(count))

    first, most = {"n_planets": range(min(priors), max(priors) + 1)[:FIRST_RUNGS]}, {"n_planets": max(priors)}
    growth: dict[str, Any] = {"step": 1, "edge": 1, "edge_probability": TOP_PROBABILITY, "grid": False}
    return Family(lambda labels: models(labels["n_planets"]), first, most, weight, **growth), likelihoods


def family_of(system: System) -> Family:
    """The ladder with one more of its first rungs, for a ranking that does not grow it."""
    family = _ladder(system, Noise(system))[0]
    return replace(family, first=family.longer(family.first, ["n_planets"]))


def analyse_in(session: Session, system: System) -> Comparison:
    noise = Noise(system)
    rows = int(np.clip(len(noise.time), *DENSE_ROWS)) if noise.is_dense else DENSE_ROWS[0]
    budget = session.settings.max_calls or CALLS * DENSE_ROWS[0] // rows
    if budget < FEWEST_CALLS:
        raise InputError(f"a planet search needs max_calls of at least {FEWEST_CALLS:,}; exploring takes much of that.")
    family, likelihoods = _ladder(system, noise)
    result = compare_family(replace(session, settings=replace(session.settings, max_calls=budget)), family, system.name)
    top, notes = list(result.marginal("n_planets").values())[-1][0], []
    if top >= TOP_PROBABILITY:
        notes.append(
            f"The highest count allowed still holds {top:.0%} of the probability. Raise --max-planets to look for more."
        )
    return replace(result, presentation=present(system, {name: likelihoods[name] for name in result}, result, notes))
