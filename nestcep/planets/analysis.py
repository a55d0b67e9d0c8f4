"""From radial velocities to the number of planets and their orbits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.comparison.campaign import Campaign
from nestcep.comparison.result import Comparison
from nestcep.comparison.session import Session, run_session
from nestcep.errors import InputError
from nestcep.model.model import Model
from nestcep.planets.config import Config
from nestcep.planets.exhibits import present
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.models import model_of, rung
from nestcep.planets.noise import Noise
from nestcep.planets.system import System, read_system
from nestcep.storage.config import validate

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
        zip(
            counts,
            config.count_prior or [ODDS_PER_PLANET**extra for extra in range(len(counts))],
            strict=False,
        )
    )


def first_models(system: System) -> list[Model]:
    noise, counts = Noise(system), list(count_priors(system.config))[: FIRST_RUNGS + 1]
    return [model_of(likelihood) for count in counts for likelihood in rung(system, noise, count)]


def _climb(
    campaign: Campaign, likelihoods_of: Callable[[int], list[Likelihood]], priors: dict[int, float]
) -> tuple[dict[str, Likelihood], float]:
    """Add counts until the top one is improbable. Returns each model's likelihood, and the top count's probability.

    An idle worker runs the next count meanwhile. That is added only if it is needed, so the result is the same
    for any number of workers.
    """
    counts, likelihoods, top = list(priors), dict[str, Likelihood](), 1.0

    @cache
    def models(count: int) -> list[Model]:
        own = [(model_of(likelihood), likelihood) for likelihood in likelihoods_of(count)]
        likelihoods.update({model.name: likelihood for model, likelihood in own})
        return [model for model, _ in own]

    for index, step in enumerate([counts[:FIRST_RUNGS], *([count] for count in counts[FIRST_RUNGS:])]):
        weights = {model.name: priors[count] / len(models(count)) for count in step for model in models(count)}
        ahead = models(step[-1] + 1) if index and step[-1] < counts[-1] else []
        campaign.add([model for count in step for model in models(count)], weights, ahead)
        if (top := campaign.so_far().marginal("n_planets")[step[-1]][0]) < TOP_PROBABILITY:
            break
    return {name: likelihoods[name] for name in campaign.models}, top


def analyse_in(session: Session, system: System) -> Comparison:
    noise, priors = Noise(system), count_priors(system.config)
    rows = int(np.clip(len(noise.time) * noise.is_dense, *DENSE_ROWS))
    budget = session.settings.max_calls or CALLS * DENSE_ROWS[0] // rows
    if budget < FEWEST_CALLS:
        raise InputError(f"a planet search needs max_calls of at least {FEWEST_CALLS:,}; exploring takes much of that.")
    campaign = Campaign(replace(session, settings=replace(session.settings, max_calls=budget)), title=system.name)
    likelihoods, top = _climb(campaign, partial(rung, system, noise), priors)
    result = campaign.finish()
    notes = [
        f"The highest count allowed still holds {top:.0%} of the probability. Raise --max-planets to look for more."
    ]
    return replace(result, presentation=present(system, likelihoods, result, notes * (top >= TOP_PROBABILITY)))
