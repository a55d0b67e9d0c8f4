"""From the chains' ratios to an evidence for every count."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nestcep.comparison import AGREEMENT, NEGLIGIBLE_SHARE, evidence_from_chains
from nestcep.errors import InputError, OutOfCalls
from nestcep.estimators import Estimate
from nestcep.model import Model, Samples
from nestcep.numerics.weights import log_sum
from nestcep.orbits import BIRTH_CUBE, OrbitChains, States
from nestcep.planets.ladder.anchors import Anchoring
from nestcep.planets.ladder.sampling import Sampling
from nestcep.planets.ladder.visits import LOOSEST
from nestcep.planets.model.likelihood import Likelihood
from nestcep.results import SAMPLES, UNVERIFIED, Evidence, Round

# The anchor's error is at most this share of the target, and at least the second, whatever the ratios leave to it.
ANCHOR_SHARES = 0.7, 0.4
# A count that the chains did not reach needs the full precision if it turns out to hold this share after all.
UNREACHED_SHARE = 0.02
# A neighbour's bound comes from so many draws, and is lowered by this much in ln Z for their scatter.
BOUND_DRAWS, BOUND_SLACK, BOUND_SHARES = 600, 1.0, np.array([0.4, 0.1])


def _samples(sampling: Sampling, states: States, model: Model, likelihood: Likelihood) -> Samples:
    chains = sampling.sides[0]
    count = len(likelihood.orbits)
    rng = sampling.session.settings.rng(model.name, "thinning")
    own = chains.in_order(states.take(rng.permutation(np.flatnonzero(states.count == count))[:SAMPLES]))
    return Samples.of(model, chains.z(own, count), own.linear + likelihood.noise.origin)


def _own_evidence(work: Anchoring, doubts: list[str], *, negligible: bool = False) -> Evidence:
    samples = _samples(work.sampling, States.join([states for states, _ in work.states]), work.model, work.likelihood)
    settings = work.sampling.session.settings
    return evidence_from_chains(
        work.model, settings, samples, work.adopted, work.rounds, doubts, work.calls, negligible=negligible
    )


def _stepped(sampling: Sampling, anchor: Evidence, model: Model, likelihood: Likelihood) -> Evidence:
    """A count's evidence has the faults of every step on its way from the anchor, and the anchor's own."""
    last, count, settings = sampling.attempts[-1], len(likelihood.orbits), sampling.session.settings

    def log_z(count: int) -> Estimate:
        ratio = last.visits.ratio(count, last.anchor) if count != last.anchor else Estimate(0.0, 0.0)
        return ratio.plus(Estimate(anchor.log_z, anchor.log_z_err))

    rounds = []
    for attempt in sampling.attempts:
        step, on_the_way = attempt.steps.get(count), sorted((count, attempt.anchor))
        faults = [p for n, s in attempt.steps.items() if on_the_way[0] <= n <= on_the_way[1] for p in s.problems]
        known = step is not None and step.neighbour in last.visits.listed
        estimates = (
            {name: e.plus(log_z(step.neighbour)) for name, e in step.estimates.items()} if step and known else {}
        )
        rounds.append(
            Round(attempt.method, estimates, (faults + attempt.problems + attempt.doubts * (attempt is not last))[:2])
        )
    adopted, doubts = log_z(count), sampling.search_doubts or last.doubts
    if anchor.verdict == UNVERIFIED or (not rounds[-1].problems and adopted.log_z_err > last.visits.allowed(count)):
        rounds[-1].problems.append(f"it rests on {anchor.name}, whose ln Z is too uncertain")
    samples = _samples(sampling, last.visits.states, model, likelihood)
    return evidence_from_chains(model, settings, samples, adopted, rounds, doubts, int(sampling.calls[count]))


def neighbours_bound(chains: OrbitChains, neighbour: Evidence, *, born: bool, rng: np.random.Generator) -> float:
    """The least ln Z of the count above a `neighbour` (`born`), or of the one below it.

    Births and deaths balance: Z E[min(1, w)] = Z′ E′[min(1, 1 / w)], and neither mean is above one. A sample mean could
    overshoot by one lucky draw, so this takes a share of the draws times the least of them.
    """
    assert neighbour.samples.z is not None
    states = chains.states_at(neighbour.samples.z[: BOUND_DRAWS // 6])
    chosen, cubes = rng.integers(len(states.count), size=BOUND_DRAWS), rng.random((BOUND_DRAWS, BIRTH_CUBE))
    log_w = chains.step_ratios(states, chosen, cubes, born=born, tuning=True)
    log_mean = np.max(np.log(BOUND_SHARES) + np.quantile(np.clip(log_w if born else -log_w, -1e9, 0), 1 - BOUND_SHARES))
    return float(neighbour.log_z - AGREEMENT * neighbour.log_z_err + log_mean - BOUND_SLACK)


def held_to_bounds(chains: OrbitChains, evidences: list[Evidence], rng: np.random.Generator) -> list[Evidence]:
    """The evidences of consecutive counts, each unverified if it is below the bound that a neighbour implies."""
    held = list(evidences)
    for lower, upper in pairwise(range(len(evidences))):
        for own, other in (lower, upper), (upper, lower):
            bound, evidence = neighbours_bound(chains, evidences[other], born=own == upper, rng=rng), held[own]
            held[own] = evidence = replace(evidence, calls=evidence.calls + BOUND_DRAWS)
            if evidence.log_z + AGREEMENT * evidence.log_z_err < bound:
                message = (
                    f"ln Z must be above {bound:.1f}, given the orbits of {evidences[other].name}. A mode was missed."
                )
                held[own] = replace(evidence, verdict=UNVERIFIED, message=message)
    return held


def _anchor_error(sampling: Sampling) -> float:
    """What the ratios leave of the errors that the counts are allowed."""
    last, (most, least) = sampling.attempts[-1], np.multiply(ANCHOR_SHARES, sampling.session.settings.target_error)
    left = [last.visits.allowed(n) ** 2 - last.visits.ratio(n, last.anchor).log_z_err ** 2 for n in last.steps]
    if min(left, default=0) < 0:  # a ratio has failed, so the anchor need be no better than the best of them
        return max(min(last.visits.ratio(n, last.anchor).log_z_err for n in last.steps), float(most))
    return float(np.sqrt(np.clip(min(left, default=most**2), least**2, most**2)))


def _evidences(sampling: Sampling, models: Mapping[int, tuple[Model, Likelihood]], calls: float) -> list[Evidence]:
    last, session = sampling.run(), sampling.session
    visits, target = last.visits, session.settings.target_error
    session.runner.announce(sampling.title, f"anchoring the ladder at {models[last.anchor][0].name}")
    (work := Anchoring(sampling, *models[last.anchor], calls)).verify(_anchor_error(sampling))
    if not work.rounds[-1].problems and work.adopted.log_z_err > (allowed := visits.allowed(last.anchor)):
        work.rounds[-1].problems.append(f"the error is {work.adopted.log_z_err:.3f}, where {allowed:.3f} is needed")
    anchor = _own_evidence(
        work, [f"on the ladder {p}" for p in last.problems] + (sampling.search_doubts or last.doubts)
    )
    linked = [anchor if n == last.anchor else _stepped(sampling, anchor, *models[n]) for n in visits.listed]
    log_total = log_sum(sampling.log_priors[visits.listed] + [evidence.log_z for evidence in linked])
    unreached, below = [count for count in models if count < visits.listed.start], []
    for count in unreached:
        work, log_certain = Anchoring(sampling, *models[count], calls), log_total - sampling.log_priors[count]
        # The highest of them may have half of the share, and the others have the rest.
        share = NEGLIGIBLE_SHARE / (2 if count == unreached[-1] else 2 * len(unreached))
        if not (negligible := not sampling.precise and work.is_below(log_certain + np.log(share))):
            work.verify(target if sampling.precise else LOOSEST * target)
            if not sampling.precise and work.adopted.log_z > log_certain + np.log(UNREACHED_SHARE):
                work.verify(target)
        below.append(_own_evidence(work, [], negligible=negligible))
    return held_to_bounds(visits.sides[0], [*below, linked[0]], session.settings.rng("bounds")) + linked[1:]


def ladder_evidences(
    sampling: Sampling, models: Mapping[int, tuple[Model, Likelihood]], calls: float
) -> list[Evidence]:
    """From the fewest planets up: the counts that the chains do not reach, each on its own; then the linked ones.

    A count with an evidence of its own has so many `calls` beyond the ladder's.
    """
    try:
        return _evidences(sampling, models, calls)
    except OutOfCalls:
        raise InputError("max_calls leaves too few calls to search for this star's planets. Raise it.") from None
