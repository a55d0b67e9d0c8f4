"""Two sides' chains over the counts, in ever longer rounds until their ratios are precise and agree."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from nestcep.comparison import Bridge, Session, disagreement, found_once
from nestcep.estimators import Estimate
from nestcep.orbits import BIRTH_CUBE, STUCK, OrbitChains, Run, search_orbits
from nestcep.planets.ladder.visits import ANCHORING, LISTED, Visits
from nestcep.planets.model.likelihood import Likelihood

T = TypeVar("T")
# The sweeps of each run that tunes the proposals, and of the first round; and the states that each chain keeps.
TUNING_SWEEPS, FIRST_SWEEPS, KEPT = (120, 400), 1000, 250
# Each round is longer than the last by the factor that its errors ask for, times a margin, within these limits.
MARGIN, LENGTHENING, MAX_ROUNDS = 1.4, (1.5, 4), 8
# The chains give up when their errors ask for so many times more sweeps than the budget has.
HOPELESS = 3
# Before each later round the chains explore at so many temperatures, for this share of that round's sweeps.
TEMPERATURES, EXPLORING = 4, 0.05
# A side whose search fell short of the other's tries again, up to this effort.
MAX_EFFORT = 8
# A count of probability p is visited 1 / √p times more than its due, up to this many times.
MOST_BOOST = 60
# The second estimate of a ratio weighs so many of the samples' own planets, and up to so many new ones.
STEP_SAMPLES, STEP_DRAWS = 3000, 12_000
# A long run reports every so many seconds.
QUIET = 20
# The share of a side's calls that its searches may take.
SEARCH_SHARE = 0.6


@dataclass(frozen=True)
class Step:
    """The estimates of ln(Z of a count / Z of its `neighbour` towards the anchor), and what is wrong with them."""

    neighbour: int
    estimates: dict[str, Estimate]
    problems: list[str]


@dataclass(frozen=True)
class Attempt:
    """One round. `problems` and `doubts` are those of every count."""

    method: str
    visits: Visits
    anchor: int
    steps: dict[int, Step]
    problems: list[str]
    doubts: list[str]

    @property
    def passed(self) -> bool:
        return not (self.problems or self.doubts or any(step.problems for step in self.steps.values()))


class Sampling:
    """The chains of a `likelihood` with the most planets. They make no more than `calls` likelihood calls."""

    def __init__(
        self, session: Session, title: str, likelihood: Likelihood, log_priors: np.ndarray, calls: float, *, whole: bool
    ) -> None:
        self.session, self.title, self.likelihood, self.log_priors = session, title, likelihood, log_priors
        self.budget, self.whole, self.precise = calls / 2, whole, whole or session.precise
        self.attempts: list[Attempt] = []
        self.search_doubts: list[str] = []
        self._shown, self._last_line = list[str](), time.monotonic()

    @property
    def calls(self) -> np.ndarray:
        """The likelihood calls so far, at each count."""
        return self.sides[0].calls + self.sides[1].calls

    def both(self, work: Callable[[int], T]) -> list[T]:
        """The compiled chains leave Python free, so two threads do for two cores."""
        if self.session.runner.workers == 1:
            return [work(0), work(1)]
        with ThreadPoolExecutor(1) as other:
            second = other.submit(work, 1)
            return [work(0), second.result()]

    def _show(self, periods: np.ndarray) -> None:
        if (shown := [f"{period:.4g}" for period in np.sort(periods)]) != self._shown and shown:
            self._shown = shown
            self.session.runner.announce(self.title, f"signals so far at {', '.join(shown)} d")

    def _watch(self, side: int, done: float) -> None:
        if time.monotonic() > self._last_line + QUIET:
            self._last_line, signals = time.monotonic(), ", ".join(self._shown)
            text = f"chains {side + 1} of 2 are {done:.0%} through a run"
            self.session.runner.announce(self.title, f"{text}; signals so far at {signals} d" if self._shown else text)

    def _show_best(self, chains: OrbitChains) -> None:
        elements = chains.elements(chains.states.take(chains.log_mass.argsort()[-1:]))[0]
        self._show(elements[elements[:, 1] > 0, 0])

    def _search(self, side: int, effort: int = 1, spent: np.ndarray | int = 0) -> OrbitChains:
        rng = self.session.settings.rng("ladder", str(side), str(effort))
        calls = SEARCH_SHARE * self.budget - np.sum(spent)
        # After its first search a side takes the two ways in turn.
        check, show = bool((side + effort.bit_length() + 1) % 2), (lambda _: None) if side else self._show_best
        chains = search_orbits(
            self.likelihood, self.log_priors, rng, check=check, effort=effort, max_calls=calls, show=show
        )
        chains.calls += spent
        chains.max_calls, chains.watch = self.budget, partial(self._watch, side)
        chains.settle(TUNING_SWEEPS[0])
        return chains

    def _search_both(self) -> None:
        """Neither side learns where the other is. One that is far below the other only searches again."""
        self.sides, efforts = self.both(self._search), [1, 1]
        while (lower := self._lagging()) is not None and efforts[lower] < MAX_EFFORT:
            efforts[lower] *= 2
            if (again := self._search(lower, efforts[lower], self.sides[lower].calls)).cut_short:
                self.sides[lower].calls = again.calls
                break
            self.sides[lower] = again
        if any(side.cut_short for side in self.sides):
            self.search_doubts = ["the budget cut the search short"]
        self._catch_up()

    def _lagging(self) -> int | None:
        masses = [np.quantile(side.log_mass, 0.75) for side in self.sides]
        return int(np.argmin(masses)) if np.ptp(masses) > STUCK else None

    def _catch_up(self) -> None:
        """If a side is still far below, the ratios are wanted all the same, over what the other found."""
        if (lower := self._lagging()) is not None:
            behind, ahead = self.sides[lower], self.sides[1 - lower]
            self.sides[lower] = ahead.restarted(ahead.states.take(np.arange(len(ahead))), behind.rng)
            self.sides[lower].calls, self.search_doubts = behind.calls, found_once(1.0)

    def _visits(self, runs: list[Run]) -> Visits:
        return Visits(
            list(self.sides), runs, self.log_priors, self.session.settings.target_error, self.precise, self.whole
        )

    def _reweigh(self, visits: Visits) -> None:
        """Weigh the counts so that each is visited about as its precision needs."""
        p = visits.probabilities
        log_boosts = -np.log(np.maximum(p / p.max(), MOST_BOOST**-2)) / 2
        first, last = np.flatnonzero(p > ANCHORING)[0], np.flatnonzero(p)[-1]
        # Every ratio has the error of the visits to the anchor.
        log_boosts[first : p.argmax()] = np.log(p.max() / np.maximum(p[first : p.argmax()], ANCHORING))
        if self.precise:
            top = len(p) if self.whole else np.flatnonzero(p > LISTED / 3)[-1] + 1
            # A count above those visited is taken to have the last one's evidence.
            log_p = np.where(p > 0, np.log(p + 1e-300), np.log(p[last]) + self.log_priors - self.log_priors[last])
            log_boosts[:first], log_boosts[first:top] = 0, np.minimum(np.log(p.max()) - log_p[first:top], 50)
        elif (above := np.flatnonzero(np.cumsum(p[::-1])[::-1] < LISTED / 3)).size:
            log_boosts[above] = log_boosts[above[0] - 1]
        for side in self.sides:
            side.log_weights = self.log_priors + log_boosts

    def _settle(self, sweeps: int, temperatures: int, side: int) -> Run:
        earlier = [attempt.visits.runs[side] for attempt in self.attempts[-2:]]
        return self.sides[side].settle(sweeps, temperatures, earlier)

    def _step(self, visits: Visits, count: int, anchor: int, checked: bool) -> Step:
        """Only a round whose chains have passed is `checked` by the second estimates."""
        neighbour = count - 1 if count > anchor else count + 1
        estimates, problems = visits.side_ratios(count, neighbour), visits.count_problems(count, anchor)
        if checked:
            settings, larger = self.session.settings, max(count, neighbour)
            rng = settings.rng("step", str(count), str(len(self.attempts)))
            ratios, faults = _bridge(visits, larger, rng).estimates(visits.allowed(count), STEP_DRAWS, settings, rng)
            problems += faults
            # A spare planet's plain weights lack the labellings in which it stands in for another.
            for name in (name for name in ratios if name != "importance"):
                estimates[name] = replace(ratios[name], log_z=(count - neighbour) * ratios[name].log_z)
        return Step(neighbour, estimates, problems + disagreement(estimates))

    def _judge(self, visits: Visits, method: str, last: bool) -> Attempt:
        anchor = visits.anchor(any_count=len(self.attempts) > 1 or last)
        problems, doubts = visits.signal_problems(), visits.doubts()
        if self.whole and visits.listed.stop < len(self.log_priors):
            problems = [*problems, f"the chains seldom reached {visits.listed.stop} planets"]
        others = [count for count in visits.listed if count != anchor]
        attempt = Attempt(
            method, visits, anchor, {n: self._step(visits, n, anchor, False) for n in others}, problems, doubts
        )
        if last or attempt.passed:
            return replace(attempt, steps={n: self._step(visits, n, anchor, True) for n in others})
        return attempt

    def run(self) -> Attempt:
        """The last attempt. Each one's proposals, weights and length are fixed before it starts."""
        self._search_both()
        for sweeps in TUNING_SWEEPS[:1] * (2 * self.whole) + TUNING_SWEEPS:
            self._reweigh(self._visits(self.both(partial(self._settle, sweeps, 1))))
        sweeps = FIRST_SWEEPS
        while True:
            affordable = int(min(side.affordable() for side in self.sides))
            last = len(self.attempts) + 1 == MAX_ROUNDS or affordable < 2 * sweeps
            sweeps = min(affordable, int(MARGIN * sweeps)) if last else sweeps
            runs = self.both(partial(lambda n, side: self.sides[side].run(n, kept=KEPT, tuning=False), sweeps))
            method = f"2 × {len(self.sides[0])} birth-death chains of {sweeps:,} sweeps"
            self.attempts.append(attempt := self._judge(visits := self._visits(runs), method, last))
            self._show(np.array([period for period, shares, _ in visits.signals if shares.mean() > 0.5]))
            if last or attempt.passed:
                return attempt
            excess = max(visits.signal_excess, visits.count_excess(visits.anchor(any_count=len(self.attempts) > 1)))
            if len(self.attempts) > 1 and HOPELESS * affordable < sweeps * excess**2 < np.inf:
                self.attempts[-1] = self._judge(visits, method, last=True)
                return self.attempts[-1]
            sweeps = int(sweeps * np.clip(MARGIN * excess**2, *LENGTHENING))
            self.session.runner.announce(self.title, f"the chains go on, for round {len(self.attempts) + 1}")
            self._reweigh(visits)
            self.both(partial(self._settle, int(EXPLORING * sweeps), TEMPERATURES))
            self._catch_up()


def _bridge(visits: Visits, count: int, rng: np.random.Generator) -> Bridge:
    """From the count below to this one. A draw is a sample of that count, picked by the cube's last number, with one
    more planet from the periodogram. Its mean weight is the posterior mean of the Bayesian periodogram's integral."""

    def weigh(count: int, cube: np.ndarray, born: bool) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(visits.states.count == count)
        chosen = rows[np.minimum(cube[:, -1] * len(rows), len(rows) - 1).astype(int)]
        # A state's linear terms follow from its own side's trust, and either side's proposals would do.
        sides, log_w = visits.chain[chosen] // len(visits.sides[0]), np.empty(len(cube))
        for side, chains in enumerate(visits.sides):
            own = sides == side
            log_w[own] = chains.step_ratios(visits.states, chosen[own], cube[own, :-1], born=born)
        return log_w, visits.chain[chosen]

    def draw(cube: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log_w, chain = weigh(count - 1, cube, True)
        return log_w, log_w, chain

    return Bridge(
        draw, BIRTH_CUBE + 1, *weigh(count, rng.random((STEP_SAMPLES, BIRTH_CUBE + 1)), False), len(visits.evidences)
    )
