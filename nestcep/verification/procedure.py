"""Explore, guide, verify, and escalate: the whole procedure for one model."""

from collections.abc import Callable

import numpy as np

from nestcep.densities.adaptation import adapt
from nestcep.densities.guide import Density, Guide
from nestcep.densities.warp import Warp
from nestcep.engines.guided import fewest_live_points, run_guided
from nestcep.engines.run import NestedRun
from nestcep.estimators.estimate import Estimate, Score
from nestcep.estimators.importance_sampling import MAX_DRAWS, collapse_cost, draw_to_precision, mean_weight
from nestcep.estimators.nested_sampling import nested
from nestcep.model.joint_prior import CubeTransform
from nestcep.model.model import Model
from nestcep.model.samples import Samples
from nestcep.model.target import Z_WALL, Draws, Target
from nestcep.numerics.newton import find_modes, laplace_mixture
from nestcep.numerics.weights import effective_size, normalise, resample
from nestcep.results.evidence import NEGLIGIBLE, UNVERIFIED, VERIFIED, Evidence, Round
from nestcep.search.populations import Cloud, explore_nested, explore_tempered, usual_walkers
from nestcep.verification.checks import run_estimators, run_scores
from nestcep.verification.rules import (
    ADOPTED_FROM,
    AGREEMENT,
    adopt,
    adopt_coarse,
    disagreement,
    find_problems,
    tension,
    widen,
)
from nestcep.verification.settings import Settings

EXTRA_ROUNDS = 3
# A coarse run that never ends sends its model to be verified, which costs far more than another try.
COARSE_TRIES, COARSE_CALLS = 7, 6000
SAMPLES, COARSE_SAMPLES = 4000, 200
LIVE_POINTS = 200
# Each exploration aims for this share of the target error, so that a fault of twice the target shows.
AIM = 0.3
MAX_RUN_CALLS = 1_500_000
EXPLORERS: dict[str, Callable[..., Cloud]] = {
    "nested sampling": explore_nested,
    "tempering": explore_tempered,
}


class Verification:
    """The state of one model's checking: the guides found so far, and the record of each round."""

    run: NestedRun
    draws: list[Draws]

    def __init__(self, model: Model, settings: Settings, purpose: str) -> None:
        self.model, self.settings = model, settings
        self.rng = settings.rng(model.name, purpose)
        self.target = Target(model, settings.max_calls or np.inf)
        self.guides: list[Density] = []
        self.rounds: list[Round] = []
        self.unfinished: list[Estimate] = []
        self.scores: dict[str, Score] = {}
        self.declined: dict[str, str] = {}
        # What the model's own explorer takes at an effort of one.
        self.explorer_calls = 0.0

    def coarse(self) -> None:
        """A short run on a guide that is adapted only if it has to be."""
        guide = self._search("nested sampling", self.model.starts, 200, 0.4 * self.target.remaining)[1]
        for effort in range(1, COARSE_TRIES + 1):
            calls = min(COARSE_CALLS * effort**2, self.target.remaining - COARSE_SAMPLES)
            drawn = self._run_engine(guide, fewest_live_points(guide), calls, full=False)
            self.draws = [guide.draw(self.target, COARSE_SAMPLES, self.rng, full=True)]
            if self.run.complete or effort == COARSE_TRIES or (left := self.target.remaining) < COARSE_CALLS:
                break
            guide = adapt(self.target, [guide], self.rng, effort=effort, max_calls=left / 2, drawn=drawn, refits=0)
        estimates = {"nested": nested(self.run), "reweighted": mean_weight(self.draws[0].log_w)}
        self.rounds.append(Round("a coarse run", estimates, [] if self.run.complete else ["the run was cut short"]))

    def attempt(self, outside: dict[str, Estimate]) -> Round:
        """One round: two separate guides, a guided run on the first, importance sampling on the second."""
        effort = 2 ** len(self.rounds)
        method = self._refit(effort) if self._is_mendable() else self._explore(effort)
        guide, proposal = self.guides[-2:]
        n_live = max(fewest_live_points(guide), int(min(LIVE_POINTS / guide.appetite, self.target.remaining / 60)))
        guided = self._run_engine(
            guide, n_live, min(MAX_RUN_CALLS, self.target.remaining / 3), full=self.target.needs_full
        )
        recycled = guided if self.target.needs_full else None
        self.draws = [
            self._importance(guide, effort, 0.4, recycled),
            self._importance(proposal, effort, 1, None),
        ]
        estimates = {
            "nested": nested(self.run),
            "reweighted": mean_weight(self.draws[0].log_w),
            "importance": mean_weight(self.draws[1].log_w),
            **outside,
        }
        if self.model.collapsed is not None and not self.target.use_full and self.target.remaining > SAMPLES:
            estimates["importance"].diagnostics["collapse_cost"] = collapse_cost(self.target, self.draws[1])
        if self.settings.checks and not find_problems(estimates, self.settings.target_error):
            estimates |= run_estimators(
                self.target, self.samples(SAMPLES), self.settings.checks, self.rng, self.declined
            )
        problems = find_problems(estimates, self.settings.target_error)
        if self.unfinished or not self.run.complete:
            problems.append(f"the {'exploration' if self.unfinished else 'run'} was cut short")
        if isinstance(self.model.prior, CubeTransform) and effective_size(guided.log_w) > 0:
            beyond = normalise(guided.log_w) @ (guided.z.max(axis=1) > Z_WALL)
            problems += ["the posterior lies where the unit cube rounds to 1, so the prior must be wider"] * int(
                beyond > 0.01
            )
        self.rounds.append(Round(method + ", full likelihood" * self.target.use_full, estimates, problems))
        return self.rounds[-1]

    def can_afford_more(self, last_round: int) -> bool:
        """A model's own explorer cannot be told to spend less, and would leave too little for the estimates."""
        searches = 0 if self._is_mendable() else 2 * 2 ** len(self.rounds) * self.explorer_calls
        return self.target.remaining - searches >= 0.6 * last_round

    def _is_mendable(self) -> bool:
        """Long tails, or a poor collapse, call for better guides before they call for a new search."""
        if len(self.rounds) != 1 or self.unfinished:
            return False
        estimates = self.rounds[0].estimates
        return not disagreement({n: estimates[n] for n in ADOPTED_FROM} if self.target.use_full else estimates)

    def _refit(self, effort: int) -> str:
        allowance = 0.15 * self.target.remaining
        self.guides += [
            adapt(self.target, [guide], self.rng, effort=effort, max_calls=allowance, drawn=draws)
            for guide, draws in zip(self.guides[-2:], self.draws, strict=True)
        ]
        return "each guide refitted to its own draws, and wider"

    def _explore(self, effort: int) -> str:
        """Two new guides, each from its own search, which also cover all that earlier rounds found."""
        model, budget, earlier = self.model, self.target.remaining, list(self.guides)
        walkers = usual_walkers(model.ndim) * effort // (1 if model.starts is None else 4)
        walkers = int(max(min(walkers, budget / (100 * model.ndim + 100)), min(40, budget / 200)))
        # The kinds swap sides from round to round, and only the first round trusts the model's own starts.
        kinds = list(EXPLORERS)[:: -1 if len(self.rounds) % 2 else 1]
        self.unfinished, used = [], []
        for kind, starts in zip(kinds, (model.starts, model.check_starts), strict=True):
            name, found = self._search(kind, None if earlier else starts, walkers, 0.27 * budget)
            self.guides.append(adapt(self.target, [found, *earlier], self.rng, effort=effort, max_calls=0.1 * budget))
            used.append(name)
        return f"guide from {used[0]}, check from {used[1]}" + ", both wider and with all earlier modes" * bool(earlier)

    def _search(self, kind: str, starts: np.ndarray | None, walkers: int, max_calls: float) -> tuple[str, Density]:
        """How the search went about it, and a first guide."""
        if self.model.explorer is not None:
            effort, before = 2 ** len(self.rounds), self.target.calls
            found = self.model.explorer(self.target, self.rng, effort, kind == "tempering")
            self.explorer_calls = (self.target.calls - before) / effort
            return found
        if starts is not None and (modes := find_modes(self.target, self.model.prior.to_normal(np.atleast_2d(starts)))):
            return f"an optimiser from {len(np.atleast_2d(starts))} start(s)", Guide(
                laplace_mixture(modes), Warp(dict.fromkeys(self.model.periodic, 0.0)), 0.6
            )
        cloud = EXPLORERS[kind](self.target, walkers, self.rng, max_calls)
        if not cloud.complete:
            self.unfinished.append(Estimate(cloud.log_z, np.inf))
        return f"{kind} with {walkers} walkers", cloud.guide(self.model.periodic, self.rng)

    def _run_engine(self, guide: Density, n_live: int, max_calls: float, *, full: bool) -> Draws:
        engine = self.settings.engine
        self.run, draws = run_guided(
            self.target, guide, self.rng, engine=engine, n_live=n_live, max_calls=max_calls, full=full
        )
        return draws

    def _importance(self, guide: Density, effort: int, budget_share: float, recycled: Draws | None) -> Draws:
        error = AIM * self.settings.target_error
        most = max(min(max(MAX_DRAWS, 30 / error**2) * effort**0.5, budget_share * self.target.remaining), 30)
        fewest = int(np.clip(1 / error**2, 300, SAMPLES)) * effort
        return draw_to_precision(self.target, guide, self.rng, error=error, fewest=fewest, most=most, recycled=recycled)

    def samples(self, size: int) -> Samples:
        """Posterior samples from the last round's draws."""
        useful = [draws for draws in self.draws if draws.log_w.max() > -np.inf] or self.draws
        sizes = [effective_size(draws.log_w) for draws in useful]
        weights = [n * normalise(d.log_w) if n else np.ones(len(d)) for n, d in zip(sizes, useful, strict=True)]
        draws, chosen = Draws.join(useful), resample(np.concatenate(weights), size, self.rng)
        return Samples.of(self.model, draws.z[chosen], draws.collapsed[chosen])

    def conclude(self, adopted: Estimate, verdict: str, message: str, samples: Samples | None = None) -> Evidence:
        if samples is None:
            samples = self.samples(SAMPLES)
            self.scores = run_scores(self.target, samples, self.settings.checks, self.rng, self.declined)
        return Evidence(
            name=self.model.name,
            labels=self.model.labels,
            log_z=adopted.log_z,
            log_z_err=adopted.log_z_err,
            verdict=verdict,
            message=message,
            rounds=self.rounds,
            samples=samples,
            run=self.run,
            priors=self.model.prior.describe(),
            calls=self.target.calls,
            scores=self.scores,
            declined=self.declined,
        )


def survey(model: Model, settings: Settings) -> Evidence:
    """A coarse evidence, which is enough for a model that turns out to be negligible."""
    work = Verification(model, settings, "survey")
    work.coarse()
    adopted = adopt_coarse(work.rounds[-1].estimates)
    return work.conclude(adopted, NEGLIGIBLE, "", work.samples(COARSE_SAMPLES))


def verify(model: Model, settings: Settings, outside: dict[str, Estimate] | None = None) -> Evidence:
    """A checked evidence. `outside` holds estimates made from other models, which must agree too."""
    work = Verification(model, settings, "verify")
    while True:
        spent = work.target.calls
        latest = work.attempt(outside or {})
        adopted = adopt(latest.estimates)
        if not latest.problems:
            repaired = f"Verified in round {len(work.rounds)}. At first, {work.rounds[0].problems[0]}." if spent else ""
            return work.conclude(adopted, VERIFIED, repaired)
        out_of_calls = not work.can_afford_more(work.target.calls - spent)
        if out_of_calls or len(work.rounds) > EXTRA_ROUNDS:
            break
        # These two share a guide, so only the likelihood can set them apart. Later rounds take no chances.
        doubted = tension(latest.estimates["nested"], latest.estimates["reweighted"]) > AGREEMENT
        work.target.use_full |= model.collapsed is not None and (doubted or len(work.rounds) > 1)
    advice = (
        "Raise max_calls (--max-calls), or ask for a larger target_error."
        if out_of_calls
        else "Do not quote this ln Z without its widened error. Look in the corner plot for separate modes, thin "
        "ridges or long tails, and narrow the priors or change the parameters to remove them."
    )
    if tension(*(pair := [latest.estimates[name] for name in ADOPTED_FROM])) > AGREEMENT:
        # A guide can miss a mode, but cannot invent one, so the higher estimate and its samples are nearer the truth.
        higher = int(pair[1].log_z > pair[0].log_z)
        adopted, work.draws = pair[higher], [work.draws[higher]]
    message = f"After {len(work.rounds)} round(s), {'; '.join(latest.problems)}. {advice}"
    return work.conclude(widen(adopted, [*latest.estimates.values(), *work.unfinished]), UNVERIFIED, message)
