"""What two sides' chains say of the counts and the signals, and whether that is enough."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nestcep.comparison import AGREEMENT, found_once
from nestcep.estimators import Estimate, ratio_of_sums
from nestcep.orbits import OrbitChains, Run, States, find_windows

SIDES = ("first_chains", "second_chains")
# The ladder lists the counts that are this probable and have so many samples. One that holds the last share can be
# the anchor.
LISTED, FEWEST_SAMPLES, ANCHORING = 1e-3, 30, 0.02
# A count that is at least this probable needs the target error. Below that, the allowed error grows as 1 / p, up to
# so many times the target. So each count's probability is as well known as the next one's.
FULL_PRECISION, LOOSEST = 0.25, 10
# The ratios have this share of a count's allowed error, and the anchor the rest.
RATIO_SHARE = 0.9
# A signal's probability needs this share of the target error. Signals are compared from the second probability up.
SIGNAL_SHARE, FAINTEST_SIGNAL = 0.5, 0.01
# A signal that is this probable is no spare planet.
SURE = 0.8


@dataclass(frozen=True)
class Visits:
    """The `runs` of both `sides`, and ln of each count's prior. If `precise`, every count from the anchor up needs the
    `target` error. With `whole`, the ladder lists all of those."""

    sides: list[OrbitChains]
    runs: list[Run]
    log_priors: np.ndarray
    target: float
    precise: bool
    whole: bool

    @cached_property
    def states(self) -> States:
        return States.join([run.states for run in self.runs])

    @cached_property
    def chain(self) -> np.ndarray:
        """The chain of each state. The second side's follow the first's."""
        return np.concatenate([run.chain + side * len(self.sides[0]) for side, run in enumerate(self.runs)])

    @cached_property
    def evidences(self) -> np.ndarray:
        """Each chain's measure (chains, counts) of the evidences, up to one factor."""
        return np.vstack([run.visits for run in self.runs])

    @cached_property
    def probabilities(self) -> np.ndarray:
        shares = self.evidences.sum(axis=0) * np.exp(self.log_priors)
        return shares / shares.sum()

    @cached_property
    def listed(self) -> range:
        """The counts that the chains link. Lower ones need evidences of their own, and higher ones hold too little."""
        sampled = np.bincount(self.states.count, minlength=len(self.log_priors)) >= FEWEST_SAMPLES
        low = np.flatnonzero(sampled & (self.probabilities > (ANCHORING if self.precise else LISTED / 2)))[0]
        wanted = sampled & (self.whole | (np.cumsum(self.probabilities[::-1])[::-1] > LISTED))
        return range(low, low + int(np.append(wanted[low:], False).argmin()))

    def ratio(self, count: int, other: int, side: int | None = None) -> Estimate:
        """ln(Z of `count` / Z of `other`), from one side or both."""
        evidences = self.evidences if side is None else self.runs[side].visits
        return ratio_of_sums(evidences[:, count], evidences[:, other])

    def allowed(self, count: int) -> float:
        """The error that a count's ln Z may have."""
        return self.target * (1.0 if self.precise else np.clip(FULL_PRECISION / self.probabilities[count], 1, LOOSEST))

    def count_excess(self, anchor: int) -> float:
        """The worst error of a count's ratio to an anchor, over what is allowed."""
        errors = [self.ratio(n, anchor).log_z_err / self.allowed(n) for n in self.listed if n != anchor]
        return max(errors, default=0) / RATIO_SHARE

    def anchor(self, *, any_count: bool) -> int:
        """The lowest count that is probable enough, whose posterior is the most compact. With `any_count`, the lowest
        to which the ratios are precise enough, or else the best, of those that have no spare planet."""
        counts = [count for count in self.listed if self.probabilities[count] > ANCHORING]
        sure = sum(shares.mean() > SURE for _, shares, _ in self.signals)
        counts = [count for count in counts if count <= max(sure, counts[0])]
        return min(counts, key=lambda count: max(self.count_excess(count), 1)) if any_count else counts[0]

    def count_problems(self, count: int, anchor: int) -> list[str]:
        """What is wrong with one count's ratio to the anchor."""
        error, allowed = self.ratio(count, anchor).log_z_err, self.allowed(count)
        vague = [f"its ratio to the anchor has an error of {error:.3f}, where {RATIO_SHARE * allowed:.3f} is needed"]
        return vague if error > RATIO_SHARE * allowed else []

    def side_ratios(self, count: int, other: int) -> dict[str, Estimate]:
        return {name: self.ratio(count, other, side) for side, name in enumerate(SIDES)}

    @cached_property
    def signals(self) -> list[tuple[float, np.ndarray, float]]:
        """For each peak in period: that period, its probability on each side (2,), and the error of their mean."""
        chains, states, size = self.sides[0], self.states, len(self.evidences)
        weights = np.exp(self.log_priors[states.count] - chains.log_weights[states.count])
        elements, totals = chains.elements(states), np.bincount(self.chain, weights, size)
        frequencies = np.where(elements[:, :, 1] > 0, 1 / elements[:, :, 0], np.nan)
        found = []
        for _, planets in find_windows(
            frequencies, elements[:, :, 1], weights / weights.sum(), chains.model.baseline, FAINTEST_SIGNAL
        ):
            held = np.bincount(self.chain, weights * (planets >= 0), size)
            shares = held.reshape(2, -1).sum(axis=1) / totals.reshape(2, -1).sum(axis=1)
            # The scatter within each side, so that a gap between the sides does not widen its own yardstick.
            misses = (held.reshape(2, -1) - shares[:, None] * totals.reshape(2, -1)) / totals.sum()
            period = np.median(elements[planets >= 0, planets[planets >= 0], 0])
            found.append((float(period), shares, float(np.linalg.norm(misses) * np.sqrt(size / (size - 2)))))
        return found

    @property
    def signal_excess(self) -> float:
        """The worst error of a signal's probability, over what is allowed."""
        return max((error for _, _, error in self.signals), default=0) / (SIGNAL_SHARE * max(self.target, 0.05))

    def signal_problems(self) -> list[str]:
        """What is wrong with the posterior over periods, which every count shares."""
        for period, shares, error in self.signals:
            if np.ptp(shares) > 2 * (AGREEMENT * error + FAINTEST_SIGNAL):
                return [
                    f"the sides give a planet at {period:.5g} d probabilities of {shares[0]:.2f} and {shares[1]:.2f}"
                ]
        if self.signal_excess > 1:
            period, _, error = max(self.signals, key=lambda signal: signal[2])
            return [f"the probability of a planet at {period:.5g} d has an error of {error:.2f}"]
        return []

    def doubts(self) -> list[str]:
        """Whether one side has a signal that the other never reached."""
        return found_once(max((shares.mean() for _, shares, _ in self.signals if not shares.min()), default=0))
