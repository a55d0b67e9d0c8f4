"""From radial velocities to the number of planets and their orbits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.comparison import Campaign, Comparison, EvidenceComparison, Session, run_session
from nestcep.errors import InputError
from nestcep.model import Family
from nestcep.planets.data.config import Config
from nestcep.planets.data.system import System, read_system
from nestcep.planets.ladder.evidences import ladder_evidences
from nestcep.planets.ladder.sampling import Sampling
from nestcep.planets.model.noise import Noise
from nestcep.planets.models import rung
from nestcep.planets.report.presentation import present
from nestcep.planets.search.explorer import ODDS_PER_PLANET
from nestcep.readers import validate

# If the highest count that is allowed holds this much, a note says so.
TOP_PROBABILITY = 0.05
# A ranking by criteria has so many counts.
RANKED_COUNTS = 4
# The default of max_planets. An integration costs a thousand Keplerian calls, and more for each short period.
CAPS = {"keplerian": 8, "nbody": 2}
# The default budgets, in likelihood calls, of the chains over all counts (about two minutes) and of one count's own
# evidence. A call takes as long as its rows and so many more would, so the budgets fall with the rows, to this share.
CALLS, OVERHEAD_ROWS, LEAST_SHARE = (44_000_000, 8_000_000), 100, 0.1
# Where a call may factorise a whole covariance, they are this share of that.
DENSE_SHARE = 0.25
FEWEST_CALLS, INTERACTING_CALLS = 500_000, 3_000_000
# Their shares of a user's max_calls. The rest is for the checks.
SHARES = 0.6, 0.27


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


def odds_of_another(priors: dict[int, float], count: int) -> float:
    """The prior odds of one planet more than `count`. Past the cap, the last step's odds go on."""
    count = min(count, max(priors) - 1)
    return priors[count + 1] / priors[count] if count in priors else ODDS_PER_PLANET


def family_of(system: System) -> Family:
    """The first counts, for a ranking."""
    noise, counts = Noise(system), list(count_priors(system.config))[:RANKED_COUNTS]
    first, most = {"n_planets": range(counts[0], counts[-1] + 1)}, {"n_planets": counts[-1]}
    return Family(lambda labels: [model for model, _ in rung(system, noise, labels["n_planets"])], first, most)


def analyse_in(session: Session, system: System) -> Comparison:
    noise, priors, settings = Noise(system), count_priors(system.config), session.settings
    if (settings.max_calls or np.inf) < FEWEST_CALLS:
        raise InputError(f"a planet search needs max_calls of at least {FEWEST_CALLS:,}; exploring takes much of that.")
    rungs = {count: rung(system, noise, count) for count in priors}
    scale = max(OVERHEAD_ROWS / (OVERHEAD_ROWS + len(noise.time)), LEAST_SHARE) * (DENSE_SHARE if noise.is_dense else 1)
    scale *= max(0.05 / settings.target_error, 1) ** 2
    whole = system.config.max_planets is not None or system.config.dynamics == "nbody"
    purpose = repr((priors, whole, session.precise))
    if evidences := session.kept([models[0][0] for models in rungs.values()], purpose):
        session.runner.announce(system.name, f"{len(evidences)} model(s) kept from an earlier run")
    else:
        keplerians = {count: models[0] for count, models in rungs.items()}
        log_priors = np.append(np.full(min(priors), -np.inf), np.log(list(priors.values())))
        calls = np.multiply(settings.max_calls, SHARES) if settings.max_calls else scale * np.array(CALLS)
        session.runner.announce(system.name, f"searching {len(noise.time)} velocities")
        sampling = Sampling(session, system.name, keplerians[max(priors)][1], log_priors, calls[0], whole=whole)
        session.keep(evidences := ladder_evidences(sampling, keplerians, calls[1]), purpose)
    listed = dict(list(rungs.items())[: len(evidences)])
    weights = {model.name: priors[count] / len(models) for count, models in listed.items() for model, _ in models}
    fits = {evidence.name: evidence for evidence in evidences}
    if interacting := [model for models in listed.values() for model, _ in models[1:]]:
        budgeted = replace(settings, max_calls=settings.max_calls or INTERACTING_CALLS)
        (campaign := Campaign(replace(session, settings=budgeted), title=system.name)).add(interacting)
        fits |= campaign.finish().fits
    result = EvidenceComparison.of({name: fits[name] for name in weights}, weights, settings)
    counts = {count: probability for count, (probability, _) in result.marginal("n_planets").items()}
    top, notes = counts.get(max(priors), 0), []
    if top >= TOP_PROBABILITY:
        notes.append(
            f"The highest count allowed still holds {top:.0%} of the probability. Raise --max-planets to look for more."
        )
    likelihoods = {model.name: likelihood for models in listed.values() for model, likelihood in models}
    odds = odds_of_another(priors, max(counts, key=lambda count: counts[count]))
    return replace(result, presentation=present(system, likelihoods, result, odds, notes))
