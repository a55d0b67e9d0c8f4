"""A slow likelihood's way to its verdict: a checked answer early, and a better one after each stage.

The first stages climb on an emulator and test it with true calls. The next ones run the usual search in instalments.
When that has no doubts left, the usual rounds give the last answer.

The order of the calls depends on neither the budget nor the target, until the calls that are kept for closing. So a
larger budget or a tighter target replays the record of an earlier run, and goes on from there.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from nestcep.emulation.ascent import BATCH
from nestcep.emulation.regions import Regions
from nestcep.estimators.importance_sampling import draws_needed
from nestcep.model import Model
from nestcep.results.evidence import Evidence, Round
from nestcep.search.general import REACH, GeneralSearch
from nestcep.verification import plan
from nestcep.verification.conclusion import verdict_on, widened
from nestcep.verification.emulated_test import EmulatedTest, emulated_test
from nestcep.verification.procedure import Verification
from nestcep.verification.settings import Settings
from nestcep.verification.work import History

# A test has so many true calls, which give a good emulator an error of about 0.04. One for a tighter target has up to
# the second number.
TEST_CALLS, MOST_TEST_CALLS = 12 * BATCH, 640 * BATCH
# A first answer takes about so many calls. With no budget, a usual round takes this many times its least.
FIRST_ANSWER_CALLS, ROUND_FACTOR = 1500, 4
# A test with a larger error shows that the emulator needs more calls. After so many of them it does not suit.
SOUND_ERROR, MOST_FAILURES = 0.1, 4
# The first ascents start from the whole prior or, where this says so and there is one, from a stray draw.
FROM_STRAYS = False, True, True, False
# Up to so many start from the user's starts, or from the peaks that one instalment of the search found.
GIVEN_ASCENTS = 4
# The first instalment of the search has so many calls, and each is this many times the last.
FIRST_INSTALMENT, INSTALMENT_GROWTH = 1500, 1.2
# The instalment that ends the climbs has this many times the calls that the search expects to need.
SEARCH_MARGIN = 1.5
# The closing test aims at this share of the target error, and may have the second share of the budget. The third
# share, up to so many calls, is kept to map what the last stage found.
AIM, CLOSING_SHARE, MAPPING_SHARE, MAPPING_CALLS = 0.75, 0.5, 0.05, 1500
# The relative variance of a test's weights, before one has been made.
USUAL_VARIANCE = 0.7
FEWEST_SAMPLES = 100
NOT_REACHED = "the run ended before it had the calls for this. Raise max_calls."


class Stages(Verification):
    """`answers` gives the evidence after each stage. `emulated` is the latest test, and `tests` the record of all."""

    search: GeneralSearch

    def __init__(self, model: Model, settings: Settings, history: History) -> None:
        super().__init__(model, settings, history, witnesses=0)
        # The search keeps the stream that it was given, so the number of answers has no effect on it.
        self.rng = self._rng("answers", 0)
        self.regions, self.landscape = Regions(self.target), self.search.landscape
        self.emulated: EmulatedTest | None = None
        self.tests: list[Round] = []
        self.ascents = self.failures = 0
        self.is_finished = self.needs_usual_rounds = False

    def answers(self) -> Iterator[Evidence]:
        """Ever better evidences. The last is the result."""
        for _ in self._stages():
            yield self._answer()
        if self.needs_usual_rounds or not self.regions.ascents:
            with self.target.allowing(plan.HINT_SHARE * self.target.remaining):
                for side, ascent in enumerate(self.regions.heavy):
                    self.search.follow(ascent.emulator.best[None], side % 2)
            last = self.run()
            last = replace(last, rounds=self.tests + last.rounds)
        else:
            self._close()
            last = self._answer()
        self.is_finished = True
        yield last

    @property
    def calls_to_verify(self) -> float:
        """About how many more calls `verified` needs, if the likelihood is not rugged."""
        return SEARCH_MARGIN * self.search.calls_to_go + ROUND_FACTOR * plan.calls_for_an_integral(self.target.ndim)

    def _rng(self, purpose: str, number: int) -> np.random.Generator:
        return self.settings.rng(self.model.name, purpose, str(number))

    @property
    def _closing_calls(self) -> int:
        """The size of a test that would meet the target."""
        test, variance = self.emulated, USUAL_VARIANCE
        if test is not None and test.adopted.log_z_err < SOUND_ERROR:
            variance = len(test.draws) * test.adopted.log_z_err**2
        most = min(CLOSING_SHARE * (self.settings.max_calls or np.inf), MOST_TEST_CALLS)
        return draws_needed(variance, AIM * self.settings.target_error, TEST_CALLS, most)

    @property
    def _spare(self) -> float:
        """The calls that are left, beyond those that are kept for closing."""
        kept = self._closing_calls + min(MAPPING_SHARE * (self.settings.max_calls or 0), MAPPING_CALLS)
        return self.target.remaining - kept

    def _affords_a_usual_round(self, factor: float) -> bool:
        return self.target.remaining > factor * plan.calls_for_an_integral(self.target.ndim)

    def _stages(self) -> Iterator[None]:
        """The work up to each answer but the last."""
        given = [point for points in self.model.located_starts() for point in points[: GIVEN_ASCENTS // 2]]
        if given and not (yield from self._emulate(given)):
            return
        for from_stray in FROM_STRAYS:
            with self.target.allowing(self._spare):
                start = self.regions.stray() if from_stray else None
            if not (yield from self._emulate([start])):
                return
        yield from self._sharpen()
        for number in count():
            calls = FIRST_INSTALMENT * INSTALMENT_GROWTH**number
            if self.search.reach > REACH:  # with more than it needs, the search would make more climbs than it must
                calls = min(calls, SEARCH_MARGIN * self.search.calls_to_go)
            if self._spare < calls:
                return
            if not self._search_on(calls):
                self.needs_usual_rounds = self._affords_a_usual_round(ROUND_FACTOR / 2)
                return
            if not self._faults(np.inf):
                yield
            elif (yield from self._emulate(self._unexpected_peaks())):
                yield from self._sharpen()
            else:
                return

    def _emulate(self, points: Sequence[np.ndarray | None]) -> Generator[None, None, bool]:
        """Climb from each point, or from the prior for None. Then map and test until a test is sound. Returns whether
        the stages can go on."""
        self._ascend(points)
        while self.regions.ascents:
            with self.target.allowing(self._spare):
                self.regions.map()
            if self._spare < TEST_CALLS:
                break
            test = self._test(TEST_CALLS, "test")
            yield
            sound = not self._faults(SOUND_ERROR)
            self.failures += not sound
            if not sound and self.failures >= MOST_FAILURES and self._affords_a_usual_round(1):
                self.needs_usual_rounds = True
                break
            self.regions.learn(test.draws.z, test.draws.log_l)
            if sound:
                return True
            self._ascend(self._unexpected_peaks())
        return False

    def _sharpen(self) -> Iterator[None]:
        """Before the long search, make a larger test if the target needs one. The emulator does not learn from it."""
        if self._faults(self.settings.target_error) and self._spare > self._closing_calls:
            self._test(self._closing_calls, "sharper")
            yield

    def _faults(self, error: float) -> list[str]:
        return ["no test has been made"] if self.emulated is None else self.emulated.faults(self.landscape, error)

    def _unexpected_peaks(self) -> list[np.ndarray]:
        return [] if self.emulated is None else self.emulated.unexpected_peaks(self.landscape)[:GIVEN_ASCENTS]

    def _ascend(self, points: Sequence[np.ndarray | None]) -> None:
        for point in points:
            with self.target.allowing(self._spare):
                self.regions.ascend(point, self._rng("ascent", self.ascents))
            self.ascents += 1

    def _test(self, size: int, purpose: str) -> EmulatedTest:
        rng = self._rng(purpose, self.ascents + self.failures)
        self.emulated = test = emulated_test(self.regions, size, self.settings.engine, rng)
        method = f"an emulator from {self.ascents} ascent(s), corrected by {size:,} fresh calls"
        self.tests.append(Round(method, test.estimates, self._faults(self.settings.target_error)))
        return test

    def _search_on(self, calls: float) -> bool:
        """Make one instalment of the usual search. Returns whether more of it would be of use."""
        before = self.target.calls
        with self.target.allowing(calls):
            if not self.searched:
                self.search.deepen(1)
            self.search.extend()
        self.searched = True
        # A small instalment may not pay for the next step of the search, but one as large as all so far would.
        return bool(self.search.doubts()) and (self.target.calls > before or calls < before)

    def _close(self) -> None:
        """Spend the calls that were kept on a last test, unless the latest one still stands."""
        if self.searched and not self._faults(self.settings.target_error):
            return
        if self.target.remaining < TEST_CALLS and self.emulated is not None:
            return
        with self.target.allowing(self.target.remaining - self._closing_calls):
            self.regions.map()
        self._test(int(min(self.target.remaining, plan.LAST_CHANCE * self._closing_calls)), "closing")

    def _answer(self) -> Evidence:
        test = self.emulated
        assert test is not None
        problems, doubts = self._faults(self.settings.target_error), self.search.doubts()
        if not self.searched:
            doubts = [f"the search was only {self.ascents} ascent(s) on an emulator"]
        doubts = doubts or ["the usual rounds have yet to be made"]
        adopted = widened(test.adopted, test.estimates, test.lacking(self.landscape)) if problems else test.adopted
        verdict, message = verdict_on(self.tests, problems, doubts, spent=True)
        # More samples than this would only repeat the same calls.
        samples = self.samples(test.draws, max(int(test.adopted.diagnostics["effective_calls"]), FEWEST_SAMPLES))
        evidence = self.conclude(adopted, verdict, message, samples, test.draws, test.run)
        rounds = [*self.tests[:-1], replace(self.tests[-1], problems=problems + doubts)]
        return replace(evidence, rounds=rounds, declined=dict.fromkeys(self.settings.checks, NOT_REACHED))
