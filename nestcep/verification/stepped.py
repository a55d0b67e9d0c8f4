"""An evidence that is reached from a verified neighbour's by a ratio, and the checks of that ratio.

The larger model is the smaller with one more component. Adding one that is drawn from a density q to a posterior sample
has the weight w = (L′ / L) π / q. For any c, Z′ / Z = E[w c / (w + c)] / E′[c / (w + c)], where E′ is over the larger
model's samples and their own components (Bennett 1976). Both terms are bounded, so neither has a heavy tail.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_expit

from nestcep.densities import StandardNormal
from nestcep.engines.guided import run_guided
from nestcep.estimators import Estimate, Score, nested, ratio_of_sums
from nestcep.model import Model, Samples, Target
from nestcep.numerics.weights import effective_size
from nestcep.priors import Uniform
from nestcep.results.evidence import PROVISIONAL, UNVERIFIED, VERIFIED, Evidence, Round, Trail
from nestcep.verification import rules
from nestcep.verification.checks import PLAIN, run_estimators, run_scores
from nestcep.verification.procedure import LOWER_BOUND, MORE_CALLS
from nestcep.verification.settings import Settings

# Each of the two means has so many draws at first, and up to the second number until so many are effective.
DRAWS, MOST_DRAWS, FEWEST_EFFECTIVE = 3000, 48_000, 60
LIVE_POINTS, WITNESSES = 40, 60


@dataclass(frozen=True)
class Weights:
    """`log_w(cube)` gives ln w (n,) and the chain (n,) of the sample, at points (n, `size`) of the unit cube."""

    log_w: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    size: int


def _sums(weights: Weights, sign: int, guess: float, chains: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Each chain's part of the mean of w / (w + c), or for a negative `sign` of c / (w + c); and ln of the terms."""
    size = DRAWS
    while True:
        log_w, chain = weights.log_w(rng.random((size, weights.size)))
        terms = log_expit(sign * (log_w - guess))
        if effective_size(terms) > FEWEST_EFFECTIVE or size >= MOST_DRAWS:
            return np.bincount(chain, np.exp(terms), chains) / size, terms
        size *= 4


def bridge(
    born: Weights, own: Weights, guess: float, chains: int, settings: Settings, rng: np.random.Generator
) -> tuple[dict[str, Estimate], list[str]]:
    """Two estimates of ln(Z′ / Z) with c = exp(`guess`), and what is wrong with the engine's run.

    `born` weighs new components of the smaller model's samples, and `own` those that the larger's have. "bridge" takes
    plain means of fresh draws. For "nested", the engine makes the first mean, which is an integral over the cube.
    """
    (above, terms), (below, _) = _sums(born, 1, guess, chains, rng), _sums(own, -1, guess, chains, rng)
    estimates = {"bridge": ratio_of_sums(above, below)}
    cube = {f"u{index}": Uniform(0, 1) for index in range(born.size)}
    target = Target(Model("step", cube, lambda u: log_expit(born.log_w(u)[0] - guess), vectorized=True), MOST_DRAWS)
    run = run_guided(
        target, StandardNormal(born.size), terms, rng, engine=settings.engine, n_live=LIVE_POINTS, full=False
    )
    if run is not None and below.sum():
        top, error = nested(run), ratio_of_sums(below, np.ones(chains)).log_z_err
        estimates["nested"] = Estimate(
            top.log_z - np.log(below.sum()), float(np.hypot(top.log_z_err, error)), top.diagnostics
        )
    estimates = {name: replace(estimate, log_z=float(estimate.log_z + guess)) for name, estimate in estimates.items()}
    return estimates, rules.unfinished(run) + rules.badly_inserted(estimates)


def stepped_evidence(
    model: Model,
    settings: Settings,
    samples: Samples,
    adopted: Estimate,
    rounds: list[Round],
    doubts: list[str],
    calls: int,
) -> Evidence:
    """The verdict that follows from the last round's problems, the `doubts` about the search, and any further checks."""
    target, rng = Target(model, settings.max_calls or np.inf, calls), settings.rng(model.name, "stepped")
    declined = {PLAIN: "this evidence comes from a neighbour's by a ratio."} if PLAIN in settings.checks else {}
    assert samples.z is not None
    trail = Trail(samples.z[:0], samples.z[:WITNESSES], target.model.fingerprint(samples.z[:WITNESSES]))
    checked = run_estimators(target, samples, settings.checks, rng, declined)
    scores: dict[str, Score] = run_scores(target, samples, settings.checks, rng, declined)
    estimates = rounds[-1].estimates | checked
    problems = rounds[-1].problems + rules.disagreement(checked | {"adopted": adopted})
    verdict, message = VERIFIED, ""
    if problems:
        verdict, adopted = UNVERIFIED, rules.widen(adopted, estimates.values())
        message = f"After {len(rounds)} round(s), {'; '.join(problems + doubts)}. {MORE_CALLS}, or narrow the priors."
    elif doubts:
        verdict, message = PROVISIONAL, f"The ratios passed their checks, but {'; '.join(doubts)}. {LOWER_BOUND}"
    return Evidence(
        name=model.name,
        labels=model.labels,
        log_z=adopted.log_z,
        log_z_err=adopted.log_z_err,
        verdict=verdict,
        message=message,
        rounds=[*rounds[:-1], Round(rounds[-1].method, estimates, problems + doubts)],
        samples=samples,
        run=None,
        priors=model.prior.describe(),
        calls=target.calls,
        scores=scores,
        declined=declined,
        trail=trail,
        model=model,
    )
