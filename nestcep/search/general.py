"""The search of a model that has none of its own: climbs from the prior, scans, and two populations."""

from contextlib import suppress

import numpy as np

from nestcep.densities import Guide
from nestcep.errors import OutOfCalls
from nestcep.mcmc import draw_possible
from nestcep.model import Target
from nestcep.search import scans
from nestcep.search.interface import SIDES, Search
from nestcep.search.landscape import HEAVY, MANY_PEAKS, MAX_PEAKS, UNOWNED, reached_by
from nestcep.search.populations import POPULATIONS, usual_walkers
from nestcep.search.stalls import STANDS_FOR_IMPOSSIBLE, climb_again_where_rough, leave_the_floor

# N climbs enter every basin over 3 / N of the prior with 95% probability, so `verified` needs 3 / REACH of them.
REACH = 0.003
FEWEST_CLIMBS = round(3 / REACH)
# One run in twenty would miss a basin at that limit. So while climbs are cheap, up to this many are made.
AMPLE_CLIMBS, AMPLE_CALLS = 3000, 600_000
# If few searches reached a heavy peak, a similar one may have been missed. Searching goes on until this many reach it.
FINDERS = 8
MAX_CLIMBS, MAX_CLIMB_CALLS = 24_000, 8_000_000
MAX_SWEEPS, MAX_SCAN_CALLS = 100, 12_000_000
# The first climbs are made in small waves, so that the later ones can stop at the peaks which these have found.
FIRST_WAVE, EARLY_CLIMBS = 16, 128
# A coarse run makes the first number of climbs if it has starts, and else as many as the second number of calls allows.
FEW_CLIMBS, SURVEY_CALLS = 48, 150_000
# The parameters are probed for ruggedness if over this share of the climbs end on seldom-reached peaks.
SCATTERED = 0.3
# The likelihood is rugged if one scan passes more peaks than this.
RUGGED_PEAKS = 10
# Draws with ln L = −inf count towards the reach only where the rest is under this share of the prior.
RARELY_POSSIBLE = 0.01
# A population takes about this many calls for each walker and parameter, and is of no use with under so many walkers.
CALLS_PER_WALKER, FEWEST_WALKERS, SURVEY_WALKERS = 27, 40, 200
# Later rounds have larger populations, up to this many times the first.
MAX_GROWTH = 3
# The shares of the remaining calls that a step may take, so that some are left for the steps after it.
SURVEY_CLIMB_SHARE, EARLY_CLIMB_SHARE, EARLY_SCAN_SHARE, DRAW_SHARE, SWEEP_SHARE = 0.5, 0.3, 0.6, 0.6, 0.9
# A wave of climbs is sized for one share of its step's calls, and stopped at another of all that remain. The rest is
# for measuring the peaks that it finds. The first wave has less, since the cost of a climb is then only a guess.
FIRST_WAVE_SHARES, WAVE_SHARES = (0.4, 0.7), (0.8, 0.9)
# The populations leave this multiple of the needed climbs' cost, unless they would then have under this share.
CLIMB_MARGIN, LEAST_POPULATION_SHARE = 1.3, 0.2


class GeneralSearch(Search):
    """The two sides share out the climbs, and each has a population of its own kind."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        super().__init__(target, rng)
        self.climbs, self.climb_calls, self.possible_share = 0, 0, 1.0
        self.scans: list[scans.Scan] | None = None
        self.swept: set[int] = set()
        self.scan_calls, self.rugged = 0, False
        self.given: list[int] = []  # the finders that stand for the user's `starts` and `check_starts`
        self._stalls_retried, self._floor = False, 0.0
        self._starts, self._drawing = np.empty((0, target.ndim)), True
        self._effort = 1
        self._populations: list[str] = []
        self.landscape.familiar = self._is_familiar

    @property
    def reach(self) -> float:
        return min(3 * min(self.possible_share / RARELY_POSSIBLE, 1) / max(self.climbs, 1e-9), 1.0)

    @property
    def calls_to_go(self) -> float:
        """About how many more calls the search needs before it has no doubts, if the likelihood is not rugged."""
        population = CALLS_PER_WALKER * (self.target.ndim + 1) * (FEWEST_WALKERS + 2 * self.target.ndim)
        return max(FEWEST_CLIMBS - self.climbs, 0) * self._climb_cost + 2 * population * (not self._populations_ended())

    def survey(self) -> list[str]:
        """A model whose mode is missed may be dismissed as negligible, so only one with `starts` gets few climbs."""
        self._follow_starts()
        self._climb_to(FEW_CLIMBS, SURVEY_CLIMB_SHARE)
        if not self.given:
            self._run_population("nested sampling", 0, SURVEY_WALKERS, self.target.remaining / 2)
            self._climb_to(int(np.clip(SURVEY_CALLS / self._climb_cost, FEWEST_CLIMBS / 3, FEWEST_CLIMBS)), 1)
        seldom = any(len(self.landscape.finders_of(index)) < 2 for index in self._seldom_reached_peaks())
        if seldom or self._is_scattered():
            return ["the climbs end on too many different peaks for a coarse run"]
        return []

    def deepen(self, effort: int) -> None:
        """Climb, scan, run the populations, and climb again. Under a budget, earlier steps get their calls first."""
        self._effort, self._populations = effort, []
        if not self.given:
            self._follow_starts()
        self._climb_to(EARLY_CLIMBS, EARLY_CLIMB_SHARE)
        self._scan(EARLY_SCAN_SHARE)
        self._run_populations()
        self._climb_to(FEWEST_CLIMBS * effort, 1)
        self.extend()

    def extend(self) -> None:
        if not self.landscape.examined or self.landscape.crowded:
            self.landscape.examine()
        self._climb_to(FEWEST_CLIMBS, 1)
        if not self._populations_ended():
            self._run_populations()
        if self.reach <= REACH and not self._stalls_retried:
            with suppress(OutOfCalls):
                self._floor = leave_the_floor(self)
                climb_again_where_rough(self.landscape)
                self._stalls_retried = True
            self.landscape.examine()
        while True:
            self._scan(1)
            wanted = min(AMPLE_CLIMBS, AMPLE_CALLS / self._climb_cost)
            if self._seldom_reached_peaks() and self.climb_calls < MAX_CLIMB_CALLS:
                wanted = min(2 * self.climbs, MAX_CLIMBS)
            if wanted < 1.1 * self.climbs or not self._climb_to(int(wanted), 1):
                break
        scanned = f", {len(self.swept)} scans" if self.swept else ""
        self.method = f"{self.climbs:,} climbs{scanned}" + "".join(f", {name}" for name in self._populations)

    def doubts(self) -> list[str]:
        doubts = []
        if self.reach > REACH:
            doubts.append(f"the climbs reach only basins over {self.reach:.2g} of the prior, and {REACH} is needed")
        if not self._populations_ended():
            doubts.append("the two population searches could not be finished")
        if self._floor < STANDS_FOR_IMPOSSIBLE:
            doubts.append(f"ln L is {self._floor:g} at every draw from the prior, which may stand for -inf")
        retries_due = self.reach <= REACH and not self._stalls_retried
        if not self.landscape.examined or retries_due or (self.scans is None and self._is_scattered()):
            doubts.append("not all of the climbs' peaks could be examined")
        if self.scans and len(self.swept) < FINDERS:
            names = ", ".join(self.target.model.names[scan.column] for scan in self.scans)
            doubts.append(f"the likelihood has too many narrow peaks in {names} to scan them all")
        elif seldom := self._seldom_reached_peaks():
            fewest = min(len(self.landscape.finders_of(index)) for index in seldom)
            doubts.append(f"only {fewest} search(es) reached a heavy peak, so there may be others like it")
        return doubts

    def _follow_starts(self) -> None:
        for side, z in zip(SIDES, self.target.model.located_starts(), strict=True):
            if len(z):
                self.given.append(self.follow(z, side))

    @property
    def _climb_cost(self) -> float:
        """The calls of one climb: as measured, or else a guess."""
        return self.climb_calls / self.climbs if self.climbs else 25 * (self.target.ndim + 1)

    def _climb_to(self, total: int, share: float) -> bool:
        """Climb from new prior draws, to this `total` or this `share` of the calls. Returns whether any were made."""
        target, first = self.target, self.climbs
        limit = target.calls + share * target.remaining
        with suppress(OutOfCalls):
            while self.climbs < total:
                planned_share, allowed_share = WAVE_SHARES if self.climbs else FIRST_WAVE_SHARES
                affordable = max(planned_share * (limit - target.calls) / self._climb_cost, 0 if self.climbs else 1)
                size = int(min(total - self.climbs, max(FIRST_WAVE, 7 * self.climbs), affordable))
                before = target.calls
                if size < 1 or not len(z := self._next_starts(size)):
                    break
                with target.allowing(allowed_share * target.remaining):
                    ends = self.landscape.climb(z, self.new_finders(len(z)))
                self.climbs += int(ends.finished.sum())
                self.climb_calls += target.calls - before
                # Until the populations have shown which peaks are familiar, only the chief ones are needed.
                self.landscape.examine(most=MAX_PEAKS if total > EARLY_CLIMBS else 2 * MANY_PEAKS)
                if not ends.finished.all():
                    break
        return self.climbs > first

    def _next_starts(self, size: int) -> np.ndarray:
        """Up to `size` new prior draws of non-zero likelihood."""
        if len(self._starts) < size and self._drawing:
            wanted = max(size - len(self._starts), FIRST_WAVE)
            with self.target.allowing(DRAW_SHARE * self.target.remaining):
                drawn, log_share = draw_possible(self.target, int(wanted / max(self.possible_share, 0.25)), self.rng, 1)
            self._starts, self.possible_share = np.vstack([self._starts, drawn.z]), float(np.exp(log_share))
            # Where so little of the prior is possible, more draws would cost millions of calls and add few starts.
            self._drawing = len(drawn.z) / self.possible_share < MAX_CLIMB_CALLS / 8
        starts, self._starts = self._starts[:size], self._starts[size:]
        return starts

    def _seldom_reached_peaks(self) -> list[int]:
        """The heavy peaks that too few searches have reached, unless they are only bumps on one that enough have."""
        # On a ridge or a shell the peaks hold little of the evidence, and the populations know the whole better.
        landscape = self.landscape
        whole = min((cloud.log_z for clouds in self.clouds for cloud in clouds), default=-np.inf)
        least = whole - landscape.symmetry.log_copies + np.log(HEAVY)
        heavy = [index for index in landscape.heavy() if landscape.peaks[index].log_mass > least]
        well_reached = {index: landscape.peaks[index] for index in heavy if self._is_well_reached(index)}
        tests = [reached_by(Guide(peak.shape, peak.warp), peak.log_mass) for peak in well_reached.values()]
        others = {index: landscape.peaks[index] for index in heavy if index not in well_reached}
        return [index for index, peak in others.items() if not any(peak.passes(test) for test in tests)]

    def _is_well_reached(self, index: int) -> bool:
        """Whether `FINDERS` searches reached a peak, or both of the user's sets of starts, or both populations.

        Populations count because climbs fail on plateaus, but not if ln L is rugged: they often share a false peak."""
        finders, peak = self.landscape.finders_of(index), self.landscape.peaks[index]
        if len(finders) >= FINDERS or np.isin(self.given, finders).sum() == len(SIDES):
            return True
        return peak.passes(self._is_familiar)

    def _is_familiar(self, z: np.ndarray, heights: np.ndarray) -> np.ndarray:
        return self.populations_reach(z, heights) & (not self.rugged)

    def _is_scattered(self) -> bool:
        """Whether many climbs end on peaks of their own, or a heavy peak is seldom reached."""
        owners = self.landscape.owners
        visits = np.bincount(owners + 1, minlength=len(self.landscape.peaks) + 1)[1:]
        seldom = np.append(np.flatnonzero(visits < FINDERS), UNOWNED)
        return np.isin(owners, seldom).sum() > SCATTERED * len(owners) or (
            self.climbs >= FEWEST_CLIMBS and bool(np.isin(self.landscape.heavy(), seldom).any())
        )

    def _scan(self, share: float) -> None:
        """Sweep the rugged parameters from the ends of different climbs, until the heavy peaks are well reached."""
        target, landscape, before = self.target, self.landscape, self.target.calls
        with suppress(OutOfCalls), target.allowing(share * target.remaining):
            if not self.scans and self._is_scattered():
                self.scans = scans.plan_scans(landscape)
            while self.scans and (len(self.swept) < FINDERS * self._effort or self._seldom_reached_peaks()):
                spent, needed = self.scan_calls + target.calls - before, scans.cost(self.scans)
                allowed = min(MAX_SCAN_CALLS - spent, SWEEP_SHARE * target.remaining)
                if len(self.swept) == MAX_SWEEPS or needed > allowed:
                    break
                # By turns: the best of a few ends, which is likely to hold a signal; and any end at all.
                used = np.isin(landscape.finders, list(self.swept))
                unused = np.flatnonzero(~used & (landscape.ends.height > -np.inf))
                if not len(rows := self.rng.permutation(unused)[: 1 if len(self.swept) % 2 else FINDERS]):
                    break
                row = int(rows[landscape.ends.height[rows].argmax()])
                self.rugged |= scans.sweep(landscape, self.scans, row) > RUGGED_PEAKS
                self.swept.add(int(landscape.finders[row]))
                landscape.examine()
        self.scan_calls += target.calls - before
        if not landscape.examined:
            landscape.examine()

    def _populations_ended(self) -> bool:
        return all(any(cloud.complete for cloud in clouds) for clouds in self.clouds)

    def _run_populations(self) -> None:
        """Run a population for each side, with the calls that the needed climbs leave, or else half of the calls."""
        remaining = self.target.remaining
        left = remaining - CLIMB_MARGIN * max(FEWEST_CLIMBS - self.climbs, 0) * self._climb_cost
        calls = (left if left > LEAST_POPULATION_SHARE * remaining else remaining / 2) / 2.2  # a little under half each
        # The kinds swap sides from round to round, so each side comes to have both.
        for side, kind in enumerate(reversed(POPULATIONS) if len(self.clouds[0]) % 2 else POPULATIONS):
            self._run_population(kind, side, usual_walkers(self.target.ndim) * min(self._effort, MAX_GROWTH), calls)

    def _run_population(self, kind: str, side: int, walkers: int, calls: float) -> None:
        walkers = int(min(walkers, calls / (CALLS_PER_WALKER * (self.target.ndim + 1))))
        if walkers >= FEWEST_WALKERS + 2 * self.target.ndim:
            with suppress(OutOfCalls):
                with self.target.allowing(calls):
                    cloud = POPULATIONS[kind](self.target, walkers, self.rng)
                self._populations.append(f"{kind} with {walkers} walkers")
                self.add_cloud(cloud, side)
