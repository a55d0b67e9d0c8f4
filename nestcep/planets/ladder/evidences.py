"""From the chains' ratios to an evidence for every count."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nestcep.comparison import AGREEMENT, Campaign, Session, stepped_evidence
from nestcep.estimators import Estimate
from nestcep.model import Model, Samples
from nestcep.numerics.weights import log_mean
from nestcep.orbits import BIRTH_CUBE, OrbitChains
from nestcep.planets.ladder.sampling import Attempt, Sampling
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.models import model_of
from nestcep.planets.search.explorer import Explorer
from nestcep.results import PROVISIONAL, SAMPLES, UNVERIFIED, VERIFIED, Evidence, Round

# A neighbour's bound comes from so many draws, and is lowered by this much in ln Z for their scatter.
BOUND_DRAWS, BOUND_SLACK = 600, 1.5


def _shifted(estimate: Estimate, by: Estimate) -> Estimate:
    return Estimate(estimate.log_z + by.log_z, float(np.hypot(estimate.log_z_err, by.log_z_err)), estimate.diagnostics)


def _samples(attempt: Attempt, model: Model, likelihood: Likelihood, rng: np.random.Generator) -> Samples:
    chains, states, count = attempt.visits.sides[0], attempt.visits.states, len(likelihood.orbits)
    own = chains.in_order(states.take(rng.permutation(np.flatnonzero(states.count == count))[:SAMPLES]))
    return Samples.of(model, chains.z(own, count), own.linear + likelihood.noise.origin)


def _stepped(sampling: Sampling, anchor: Evidence, model: Model, likelihood: Likelihood) -> Evidence:
    """A count's evidence has the faults of every step on its way from the anchor, and the anchor's own."""
    last, count, settings = sampling.attempts[-1], len(likelihood.orbits), sampling.session.settings

    def log_z(count: int) -> Estimate:
        ratio = last.visits.ratio(count, last.anchor) if count != last.anchor else Estimate(0.0, 0.0)
        return _shifted(ratio, Estimate(anchor.log_z, anchor.log_z_err))

    rounds = []
    for attempt in sampling.attempts:
        step, on_the_way = attempt.steps.get(count), sorted((count, attempt.anchor))
        faults = [p for n, s in attempt.steps.items() if on_the_way[0] <= n <= on_the_way[1] for p in s.problems]
        known = step is not None and step.neighbour in last.visits.listed
        estimates = (
            {name: _shifted(e, log_z(step.neighbour)) for name, e in step.estimates.items()} if step and known else {}
        )
        rounds.append(
            Round(attempt.method, estimates, (faults + attempt.problems + attempt.doubts * (attempt is not last))[:2])
        )
    adopted, doubts = log_z(count), sampling.search_doubts or last.doubts
    if anchor.verdict == UNVERIFIED or (not rounds[-1].problems and adopted.log_z_err > last.visits.allowed(count)):
        rounds[-1].problems.append(f"it rests on {anchor.name}, whose ln Z is too uncertain")
    if anchor.verdict == PROVISIONAL:
        doubts = [*doubts, f"it rests on {anchor.name}, which is provisional"]
    samples = _samples(last, model, likelihood, settings.rng(model.name, "thinning"))
    return stepped_evidence(model, settings, samples, adopted, rounds, doubts, int(sampling.calls[count]))


def _with_fault(evidence: Evidence, verdict: str, message: str) -> Evidence:
    return replace(evidence, verdict=verdict, message=f"{message} {evidence.message}".strip())


def neighbours_bound(chains: OrbitChains, neighbour: Evidence, *, born: bool, rng: np.random.Generator) -> float:
    """The least ln Z of the count above a `neighbour` (`born`), or of the one below it.

    Births and deaths balance: Z E[min(1, w)] = Z′ E′[min(1, 1 / w)], and neither mean is above one.
    """
    assert neighbour.samples.z is not None
    states = chains.states_at(neighbour.samples.z[: BOUND_DRAWS // 6])
    chosen, cubes = rng.integers(len(states.count), size=BOUND_DRAWS), rng.random((BOUND_DRAWS, BIRTH_CUBE))
    log_w = chains.step_ratios(states, chosen, cubes, born=born)
    return (
        neighbour.log_z
        - AGREEMENT * neighbour.log_z_err
        + log_mean(np.minimum(log_w if born else -log_w, 0))
        - BOUND_SLACK
    )


def held_to_bounds(chains: OrbitChains, evidences: list[Evidence], rng: np.random.Generator) -> list[Evidence]:
    """The evidences of consecutive counts, each unverified if it is below the bound that a neighbour implies."""
    held = list(evidences)
    for lower, upper in pairwise(range(len(evidences))):
        for own, other in (lower, upper), (upper, lower):
            bound, evidence = neighbours_bound(chains, evidences[other], born=own == upper, rng=rng), held[own]
            if evidence.log_z + AGREEMENT * evidence.log_z_err < bound:
                message = (
                    f"ln Z must be above {bound:.1f}, given the orbits of {evidences[other].name}. A mode was missed."
                )
                held[own] = _with_fault(evidence, UNVERIFIED, message)
    return held


def ladder_evidences(
    session: Session,
    sampling: Sampling,
    likelihoods: Mapping[int, Likelihood],
    priors: Mapping[int, float],
    calls: float,
) -> list[Evidence]:
    """From the fewest planets up: the counts that the chains do not reach, each on its own; then the linked ones.

    Unless the user has set a budget, a count with an evidence of its own has so many `calls` beyond the chains'.
    """
    last, title = sampling.run(), sampling.title
    visits, budget = last.visits, session.settings.max_calls or int(calls + sampling.calls.max())
    session = replace(session.alone(), settings=replace(session.settings, max_calls=budget))
    found = tuple((side, run.states) for side, run in zip(visits.sides, visits.runs, strict=True))
    models = {
        count: model_of(own, Explorer(own, own, found, coarse=count < visits.listed.start and not sampling.precise))
        for count, own in likelihoods.items()
        if count < visits.listed.stop
    }
    spent = {model.name: int(sampling.calls[count]) for count, model in models.items()}
    weights = {model.name: priors[count] for count, model in models.items()}
    anchoring = Campaign(session, title=title, spent=spent)
    anchoring.add([models[last.anchor]])
    anchor = anchoring.finish().best
    linked = {models[n].name: _stepped(sampling, anchor, models[n], likelihoods[n]) for n in last.steps}
    if anchor.verdict == VERIFIED and (faults := last.problems or sampling.search_doubts or last.doubts):
        anchor = _with_fault(anchor, PROVISIONAL, f"The integral passed its checks, but on the ladder {faults[0]}.")
    below = Campaign(session, grid=not sampling.precise, title=title, spent=spent)
    below.adopt(linked | {anchor.name: anchor}, weights)
    if unreached := [model for count, model in models.items() if count < visits.listed.start]:
        below.add(unreached, {model.name: weights[model.name] for model in unreached})
    result = below.finish()
    evidences, rng = [result[model.name] for model in models.values()], session.settings.rng("bounds")
    return held_to_bounds(visits.sides[0], evidences[: len(unreached) + 1], rng) + evidences[len(unreached) + 1 :]
