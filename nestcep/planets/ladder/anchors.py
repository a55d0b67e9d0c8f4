"""The evidence of one count on its own: the anchor, or a count that the chains do not reach.

Each side's guide is fitted to its own chains, and bridged to the other side's.
"""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nestcep.comparison import NEGLIGIBLE_ERRORS, Bridge, disagreement
from nestcep.errors import OutOfCalls
from nestcep.estimators import Estimate
from nestcep.model import Model, Target
from nestcep.orbits import OrbitChains, Run, States, with_count
from nestcep.planets.ladder.sampling import TEMPERATURES, Sampling
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.search.explorer import guide_to
from nestcep.results import Round

# The sweeps of a coarse run's chains and of a full round's, and the states that each chain keeps of them at most.
COARSE_SWEEPS, SWEEPS, KEPT = 100, 1000, 400
# Each round is so many times as long as the last, and so many are made.
LENGTHENING, MAX_ROUNDS = 3, 4
# The chains may take this share of the calls that are left, and the draws the rest.
CHAIN_SHARE = 0.6
# The ladder's own states do for the first round if each side has so many.
FEWEST_STATES = 400
# Each side's bridge aims at this share of the error that is wanted, with up to so many draws in the first round.
AIM, DRAWS = 0.9, 50_000
# Each side's error may be this many times what is wanted of their mean. A vaguer estimate would check nothing.
VAGUEST = 2.5
NAMES = {"bridge": ("first_bridge", "second_bridge"), "importance": ("reweighted", "importance"), "nested": ("nested",)}


@dataclass
class Anchoring:
    """The rounds of one `model`. `states` holds each side's latest states, and the chain of each."""

    sampling: Sampling
    model: Model
    likelihood: Likelihood
    budget: float
    rounds: list[Round] = field(default_factory=list)
    adopted: Estimate = field(default_factory=lambda: Estimate(-np.inf, np.inf))

    def __post_init__(self) -> None:
        self.count, self.visits = len(self.likelihood.orbits), self.sampling.attempts[-1].visits
        self.targets = [Target(self.model, self.budget / 2) for _ in self.visits.sides]
        self.rngs = [self.sampling.session.settings.rng(self.model.name, str(side)) for side in range(2)]
        self.states = [
            (run.states.take(own := run.states.count == self.count), run.chain[own]) for run in self.visits.runs
        ]
        self.chains: list[OrbitChains] = [
            side.restarted(side.states, rng) for side, rng in zip(self.visits.sides, self.rngs, strict=True)
        ]
        self.fixed = False

    @property
    def calls(self) -> int:
        return int(self.sampling.calls[self.count] + sum(target.calls for target in self.targets))

    def _sample(self, sweeps: int, coarse: bool, side: int) -> tuple[OrbitChains, tuple[States, np.ndarray]]:
        """Chains that keep to the count. They start from their side's orbits on the ladder, or go on from the last."""
        chains, target = self.chains[side], self.targets[side]
        chains.calls, chains.max_calls = np.zeros_like(chains.calls), CHAIN_SHARE * target.remaining
        earlier = [Run(*self.states[side], np.empty(0))]
        if not self.fixed:
            chains.max_calls /= 2
            chains = with_count(chains, self.visits.runs[side].states, self.count, self.rngs[side], int(not coarse))
            chains.max_calls *= 2
        if not coarse:
            chains.settle(sweeps // 8, TEMPERATURES if self.rounds else 1, earlier)
        sweeps = max(min(sweeps, int(chains.affordable())), 2)
        run = chains.run(sweeps, kept=min(sweeps // 2, KEPT), tuning=False)
        target.charge(int(chains.calls.sum()))
        return chains, (run.states, run.chain)

    def _bridge(self, error: float, draws: int, coarse: bool, side: int) -> tuple[dict[str, Estimate], list[str]]:
        chains, target, rng = self.chains[side], self.targets[side], self.rngs[side]
        guide, (states, chain) = guide_to(self.likelihood, chains, self.states[side][0]), self.states[1 - side]
        bridge = Bridge.to_guide(
            target, guide, chains.z(states, self.count), chain, rng, noisy="degrees_of_freedom" in self.model.names
        )
        engine = None if side or coarse else self.sampling.session.settings
        estimates, problems = bridge.estimates(error, min(draws, target.remaining / 7), engine, rng)
        return {NAMES[name][side]: estimate for name, estimate in estimates.items()}, problems

    def _round(self, error: float, sweeps: int, draws: int, *, coarse: bool = False) -> None:
        if sweeps:
            sampled = self.sampling.both(partial(self._sample, sweeps, coarse))
            self.chains, self.states = map(list, zip(*sampled, strict=True))
            self.fixed = not coarse
        (first, problems), (second, _) = self.sampling.both(
            partial(self._bridge, AIM * np.sqrt(2) * error, draws, coarse)
        )
        estimates = first | second
        logs, errors = np.array([(estimates[name].log_z, estimates[name].log_z_err) for name in NAMES["bridge"]]).T
        # Where the sides differ by more than chance explains, the error grows in proportion.
        mean_error = max(np.hypot(*errors) / 2, np.ptp(logs) / 4) if np.isfinite(logs).all() else np.inf
        self.adopted = Estimate(float(logs.mean() if mean_error < np.inf else logs.max()), float(mean_error))
        problems += disagreement(estimates)
        if not (mean_error < error and errors.max() < VAGUEST * error):
            problems.append(f"the error is {max(mean_error, errors.max() / VAGUEST):.3f}, where {error:.3f} is needed")
        method = f"chains of {sweeps:,} sweeps" if sweeps else "the ladder's chains"
        self.rounds.append(Round(f"each side's guide, bridged to the other side's {method}", estimates, problems))

    def is_below(self, ceiling: float) -> bool:
        """Whether a coarse run puts ln Z below a `ceiling`, even with five errors added. No Z is above the highest
        likelihood, which is under ndim above the best sample's. So a hopeless model needs no good estimate."""
        self._round(1.0, COARSE_SWEEPS, 0, coarse=True)
        highest = max(states.log_l.max() for states, _ in self.states) + self.model.ndim
        log_z = max(self.rounds[-1].estimates[name].log_z for name in NAMES["bridge"])
        log_z = log_z if -np.inf < log_z < highest else highest - self.model.ndim
        error = (highest - log_z) / NEGLIGIBLE_ERRORS
        if not disagreement(self.rounds[-1].estimates) and self.adopted.log_z_err < error:
            log_z, error = self.adopted.log_z, self.adopted.log_z_err
        if below := bool(log_z + NEGLIGIBLE_ERRORS * error < ceiling):
            self.adopted = Estimate(float(log_z), float(error))
            self.rounds = [Round("a coarse run", self.rounds[-1].estimates, [])]
        return below

    def verify(self, error: float) -> None:
        """Make rounds until the estimates agree and their mean has this error, or the budget ends."""
        own = self.rounds or min(len(chain) for _, chain in self.states) < FEWEST_STATES
        for number in range(MAX_ROUNDS):
            with suppress(OutOfCalls) if self.rounds else nullcontext():
                factor = LENGTHENING**number * max(0.03 / error, 1) ** 2 if number else 1
                self._round(error, int(SWEEPS * factor) if own or number else 0, int(DRAWS * max(factor, 1) ** 0.7))
                if self.rounds[-1].problems:
                    continue
            break
