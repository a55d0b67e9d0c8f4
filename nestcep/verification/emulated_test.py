"""The final test of an emulator: the usual one on the emulator itself, and then fresh true calls that correct it."""

from dataclasses import dataclass, replace

import numpy as np

from nestcep.densities import Density
from nestcep.emulation.correction import correct
from nestcep.emulation.emulator import emulated_model
from nestcep.emulation.regions import Frozen, Regions
from nestcep.engines.run import NestedRun
from nestcep.estimators import Estimate
from nestcep.model import Draws, Target, Tuning
from nestcep.model.target import Z_WALL
from nestcep.search import Landscape
from nestcep.verification import rules
from nestcep.verification.procedure import Verification
from nestcep.verification.settings import Settings
from nestcep.verification.work import History

# The target for the emulator's own evidence is this over the square root of the number of true calls. That gives
# several effective draws for each call to be picked from.
EMULATOR_ERROR = 2.0
# The emulator may be evaluated so many times for each true call, which bounds the time that a hard shape takes.
EVALUATIONS_PER_CALL = 400
# The emulator lacks a peak that is this much higher than it expects. One with this share of Z is worth an ascent.
UNEXPECTED, WORTH_AN_ASCENT = 5.0, 1e-3
# The emulator is cheap, so its guides are refitted with more care than usual.
TUNING = Tuning(draws=2, efficiency=0.3, patience=1)


@dataclass(frozen=True)
class EmulatedTest:
    """`draws` are the true calls. `problems` are what is wrong with the integral, apart from the size of its error."""

    emulator: Frozen
    draws: Draws
    run: NestedRun | None
    estimates: dict[str, Estimate]
    adopted: Estimate
    problems: list[str]

    def expects(self, z: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """Which points (n, ndim), where ln L − z² / 2 has these heights (n,), the emulator knows of."""
        return heights + np.square(z).sum(axis=1) / 2 < self.emulator(z) + UNEXPECTED

    def lacking(self, landscape: Landscape) -> float:
        """The rough evidence of the peaks that the emulator lacks, over the adopted one."""
        log_mass = landscape.log_mass_beyond(self.expects)
        return float(np.exp(min(log_mass - self.adopted.log_z, 700))) if log_mass > -np.inf else 0.0

    def unexpected_peaks(self, landscape: Landscape) -> list[np.ndarray]:
        """The points z of those peaks, the heaviest first, if they matter."""
        if self.lacking(landscape) <= rules.UNREACHED_LIMIT:
            return []
        peaks = (landscape.peaks[index] for index in landscape.heavy(WORTH_AN_ASCENT))
        return [peak.z for peak in peaks if not self.expects(peak.z[None], np.array([peak.true_height]))[0]]

    def faults(self, landscape: Landscape, target_error: float) -> list[str]:
        """All that is wrong with the integral, given the peaks that are now known."""
        uncovered = [rules.UNCOVERED] if self.lacking(landscape) > rules.UNREACHED_LIMIT else []
        return self.problems + rules.too_vague("adopted", self.adopted, target_error) + uncovered


def emulated_test(regions: Regions, size: int, engine: str, rng: np.random.Generator) -> EmulatedTest:
    """Freeze the emulator, verify its evidence, and correct that with `size` true calls."""
    target, emulator = regions.target, regions.frozen()

    def explorer(_: Target, rng: np.random.Generator, *__: object) -> tuple[str, Density]:
        return "the ascents", regions.guide(rng)

    error, seed = min(EMULATOR_ERROR / np.sqrt(size), 1), int(rng.integers(2**32))
    settings = Settings(seed, engine, max(error, 0.001), EVALUATIONS_PER_CALL * size)
    inner = Verification(emulated_model(emulator, target.model, explorer=explorer, tuning=TUNING), settings, History())
    inner.make_rounds()
    test = inner.test
    draws, correction = correct(target, test.batch.pooled, size, rng)

    def corrected(estimate: Estimate) -> Estimate:
        diagnostics = estimate.diagnostics | correction.diagnostics | {"correction": correction.log_z}
        return replace(estimate.plus(correction), diagnostics=diagnostics)

    if (run := test.run) is not None:
        with np.errstate(all="ignore"):  # the guide's far tails, which have no weight
            points = target.model.prior.from_normal(run.points.clip(-Z_WALL, Z_WALL))
        run = replace(run, points=points)
    # The true calls are picked from both sides' draws together, so one side's own tail does not matter.
    faults = rules.disagreement(test.estimates) + rules.heavy_tail("adopted", test.adopted) + rules.drifted(test.drift)
    faults += rules.badly_inserted(test.estimates) + rules.unfinished(run)
    problems = [f"on the emulator, {fault}" for fault in faults] + rules.beyond_the_cube(target, draws)
    estimates = {name: corrected(estimate) for name, estimate in test.estimates.items()}
    return EmulatedTest(emulator, draws, run, estimates, corrected(test.adopted), problems)
