"""Search, guide and test, in rounds, until one model has its verdict."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nestcep.densities import Blend, Density
from nestcep.engines.guided import adapter
from nestcep.errors import Declined
from nestcep.estimators import Estimate
from nestcep.model import Draws, Model
from nestcep.numerics.weights import LOG_2PI, log_standard_normal, normalise
from nestcep.results.evidence import SAMPLES, Evidence, Round
from nestcep.search.climbs import Reached
from nestcep.search.interface import SIDES
from nestcep.search.landscape import reached_by
from nestcep.search.populations import Cloud
from nestcep.verification import plan, rules
from nestcep.verification.checks import PLAIN, run_estimators, run_scores
from nestcep.verification.conclusion import verdict_on, widened
from nestcep.verification.drift import FEWEST_CHAINS
from nestcep.verification.final_test import FinalTest, final_test
from nestcep.verification.settings import Settings
from nestcep.verification.work import History, Work

MAX_ROUNDS = 4
# A checkpoint keeps ln L at so many points. They show a change over 1% of the posterior with 95% probability.
WITNESSES = 450
# Up to this share of the evidence, what one side lacks is more often the thin edge of a known region than a new one.
THIN_EDGE = 0.04


class Verification(Work):
    """The rounds of one model. `own` holds each side's guide, which never takes in what only the other side found."""

    test: FinalTest

    def __init__(self, model: Model, settings: Settings, history: History, witnesses: int = WITNESSES) -> None:
        super().__init__(model, settings, history, "verify", witnesses)
        self.own: list[Density] = []
        # The one guide of both sides, while the search is too shallow for two to be of use.
        self.shared: Density | None = None
        self.plain: dict[str, Estimate] = {}
        self.heavy_draws: list[Draws] = []
        # Whether the search has gone on since the guides were fitted.
        self.searched = False

    def run(self) -> Evidence:
        self.make_rounds()
        return self._conclude()

    def make_rounds(self) -> None:
        if PLAIN in self.settings.checks:
            self._run_plain()
        self._attempt(deepen=not self.searched or bool(self.search.doubts()))
        while True:
            if not self.problems() and not rules.found_once(self.test.found_once):
                self._extend_search()
                if not self.problems() and (self.search.doubts() or self.shared is None):
                    break
            last_batch = len(self.test.batch.pooled)
            if len(self.rounds) == MAX_ROUNDS or not plan.affords_a_round(self.target.remaining, last_batch):
                break
            self._use_full_likelihood_if_needed()
            self._attempt(deepen=not self._refit_will_do())

    def _run_plain(self) -> None:
        """The engine's own run from the prior, whose ln Z must agree and whose points are one more search."""
        try:
            with self.target.allowing(plan.PLAIN_SHARE * self.target.remaining):
                run = adapter(self.settings.engine).run_plain(self.target, self.rng)
                self.search.add_cloud(Cloud(run.z, run.weights, run.log_z, complete=True), 1)
            self.plain[PLAIN] = Estimate(float(run.log_z), float(run.log_z_err))
        except Declined as reason:
            self.declined[PLAIN] = str(reason)

    def _attempt(self, *, deepen: bool) -> None:
        target, effort = self.target, 2 ** len(self.rounds)
        with target.allowing(plan.search_calls(target.remaining, target.ndim)):
            if deepen and self.search.can_deepen(effort):
                self.search.deepen(effort)
                self.searched = True
        method = self.search.method if self.searched else "each guide refitted to its own draws, and wider"
        first_call = target.calls
        self.test = test = final_test(self, self._fit_guides(effort), effort, first_call, self.heavy_draws)
        self.heavy_draws.append(test.batch.heaviest())
        self._follow_clues()
        if self.settings.checks and not self.problems():
            samples = self.samples(test.batch.pooled, SAMPLES)
            checked = run_estimators(target, samples, self.settings.checks, self.rng, self.declined)
            estimates = test.estimates | self.plain | checked
            self.test = replace(test, estimates=estimates, problems=rules.disagreement(estimates))
        if target.use_full:
            method += ", full likelihood"
        self.rounds.append(Round(method, self.test.estimates | self.plain, self.problems() + self._doubts()))

    def _follow_clues(self) -> None:
        """Climb from any point that a call met far above the posterior's draws and the known peaks. For the general
        search, also from the draws with outsize weights: each may have chanced on a mode."""
        target, draws, landscape = self.target, self.test.batch.pooled, self.search.landscape
        clues = list(target.outsize) if self.model.explorer is None else []
        target.outsize.clear()
        # A Gaussian's peak is ndim / 2 above its typical draw.
        usual = np.max(draws.log_l + log_standard_normal(draws.z)) + target.ndim / 2
        known = landscape.ends.height.max(initial=-np.inf) - target.ndim * LOG_2PI / 2
        if target.highest[0] > max(usual, known) + 1:
            clues.append(target.highest[1])
        heavy = len(landscape.heavy())
        self.search.follow_clues(np.reshape(clues, (-1, target.ndim)))
        self.searched |= len(landscape.heavy()) > heavy or self._uncovered() > rules.UNREACHED_LIMIT

    def _fit_guides(self, effort: int) -> list[Density]:
        calls = plan.ADAPTATION_SHARE * self.target.remaining
        if self.search.doubts():
            self.shared = self._fit_guide(None, self.own if self.shared is None else [self.shared], calls, effort)
            guides = [self.shared] * 2
        else:
            self.searched |= self.shared is not None
            self.own = guides = [self._fit_guide(side, self.own[side : side + 1], calls / 2, effort) for side in SIDES]
            self.shared = None
        self.searched = False
        return guides

    def _fit_guide(self, side: int | None, earlier: list[Density], calls: float, effort: int) -> Density:
        """A guide that covers what a side (or both) has found, its `earlier` guides, and where chains have drifted."""
        guides = (self.found_by(side) if self.searched or not earlier else []) + earlier
        drawn = None
        if self.rounds:
            index = side or 0
            if guides[0] is self.test.guides[index]:
                drawn = self.test.batch.sides[index]
            if self.test.drift.guide is not None and not rules.found_once(self.test.found_once):
                guides.append(self.test.drift.guide)
        return self.adapted(guides, calls, effort=effort, drawn=drawn)

    def _extend_search(self) -> None:
        """Spend what is left of a budget on a search that it cut short, while that finds nothing new."""
        fewest = plan.LEAST_EXTENSION * (self.settings.max_calls or 0)
        while self.target.remaining > fewest and self.search.doubts() and not self.problems():
            before, allowed = self.target.calls, max(plan.EXTENSION_SHARE * self.target.remaining, fewest)
            with self.target.allowing(allowed):
                self.search.extend()
            self.searched |= self.target.calls > before
            if self.target.calls - before < allowed / 10:  # it ended by its own limits, and not by the budget's
                break
        self.rounds[-1] = replace(self.rounds[-1], problems=self.problems() + self._doubts())

    def _log_share(self, log_mass_of: Callable[[Reached], float]) -> float:
        """ln of some rough evidence that the tested guides do not reach, over the adopted one."""
        if (log_z := self.test.adopted.log_z) == -np.inf:
            return -np.inf
        return log_mass_of(reached_by(Blend.evenly(*self.test.guides), log_z)) - log_z

    def _uncovered(self) -> float:
        """The rough evidence of the known peaks that the tested guides do not cover, over the adopted one."""
        landscape, draws = self.search.landscape, self.test.batch.pooled
        beyond = np.exp(min(self._log_share(landscape.log_mass_beyond), 700))
        return max(float(beyond), landscape.share_cut_off(draws.z, normalise(draws.log_w)))

    def problems(self) -> list[str]:
        """What is wrong with the integral."""
        if self._uncovered() > rules.UNREACHED_LIMIT:
            return [*self.test.problems, rules.UNCOVERED]
        return self.test.problems

    def _doubts(self) -> list[str]:
        """What is wrong with the search."""
        doubts = rules.found_once(self.test.found_once) + self.search.doubts()
        if self._log_share(self.search.landscape.log_mass_unexamined) > np.log(rules.UNREACHED_LIMIT):
            doubts.append("the climbs found more peaks than a guide can hold")
        if not doubts and (self.shared is not None or self.test.drift.chains < FEWEST_CHAINS):
            return ["too few calls were left to compare two separate searches, and to run chains from the samples"]
        return doubts

    def _refit_will_do(self) -> bool:
        """Whether refitting the guides will do, with no new search, as it may for long tails or a poor collapse."""
        if self.test.found_once > (THIN_EDGE if len(self.rounds) == 1 else rules.UNREACHED_LIMIT):
            return False
        if self.shared is not None or (self.searched and not self.search.doubts()):
            return True
        names = rules.SIDE_ESTIMATES if self.target.use_full else self.test.estimates
        return len(self.rounds) == 1 and not rules.disagreement({name: self.test.estimates[name] for name in names})

    def _use_full_likelihood_if_needed(self) -> None:
        """Go over to the full likelihood if the collapsed one is at odds with it, or two rounds have failed."""
        estimates = self.test.estimates
        if self.model.collapsed is None or self.target.use_full or not self.test.problems:
            return
        # These two share a guide, so only the likelihood can set them apart.
        tension = rules.tension(estimates["nested"], estimates["reweighted"]) if "nested" in estimates else 0.0
        if tension > rules.AGREEMENT or len(self.rounds) > 1:
            self.target.use_full = True

    def _conclude(self) -> Evidence:
        test, problems, doubts = self.test, self.problems(), self._doubts()
        budget = self.settings.max_calls or np.inf
        spent = self.target.remaining < max(plan.SPENT * budget, plan.FEWEST_FOR_A_ROUND) < np.inf
        adopted = widened(test.adopted, test.estimates, self._uncovered()) if problems else test.adopted
        verdict, message = verdict_on(self.rounds, problems, doubts, spent=spent)
        samples = self.samples(test.batch.pooled, SAMPLES)
        self.scores = run_scores(self.target, samples, self.settings.checks, self.rng, self.declined)
        return self.conclude(adopted, verdict, message, samples, test.batch.pooled, test.run)


def verify(model: Model, settings: Settings, history: History) -> Evidence:
    """The model's evidence and verdict, after up to `MAX_ROUNDS` rounds."""
    return Verification(model, settings, history).run()
