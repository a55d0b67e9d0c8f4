"""The density from which the chains draw a new orbit's frequency."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from nestcep.model import Precision
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.periodogram import OrbitDensity, Periodogram
from nestcep.orbits.sampler.jumps import Frequencies
from nestcep.orbits.sampler.priors import PERIOD
from nestcep.orbits.sampler.walker import States

# A new orbit's frequency comes from these, in these shares: periodograms of what all the orbits leave, those of what
# all but one leave, the orbits that the chains have had, and the prior.
FREQUENCY_SHARES = np.array([0.45, 0.15, 0.25, 0.15])
# The first kind is made for so many states, at these β. The second is flattened to this gain in ln L, so that it has
# weight at an orbit's aliases too.
PERIODOGRAM_BETAS, RIVALS_GAIN = np.array([1.0, 0.9, 0.8, 0.5]), 14.0
# A cell of frequency counts as visited by at most this share of the states.
COMMON = 0.2


def _visited(grid: Periodogram, periods: np.ndarray, states: int) -> np.ndarray:
    """A weight for each cell of the `grid`, from the `periods` that so many states have had."""
    cells = np.rint((grid.frequencies[0] - 1 / periods) / grid.step).astype(int)
    counts = np.bincount(cells.clip(0, len(grid.masses) - 1), minlength=len(grid.masses))
    # An orbit that every chain has needs no births, so the counts are cut off and flattened.
    seen = np.sqrt(uniform_filter1d(np.minimum(counts, COMMON * states), 3).clip(0))
    return seen / max(seen.sum(), 1)


def fit_frequencies(
    model: OrbitModel, kinds: np.ndarray, states: States, examples: np.ndarray, precision: Precision
) -> Frequencies:
    """One histogram of frequency for each kind of prior on the period. `kinds` (orbits,) gives each orbit's kind.

    `examples` holds the `Orbit.elements` of one of the `states` for each of the `PERIODOGRAM_BETAS`.
    """
    left = model.residuals(examples)
    rivals = model.residuals(examples[0] * (1 - np.eye(len(model.orbits))[:, :, None] * np.eye(ORBIT_SIZE)[1]))
    histograms, aliases = {}, np.empty((0, 3))
    for kind, slot in zip(*np.unique(kinds, return_index=True), strict=True):
        grid, own = Periodogram(model, model.orbits[slot], precision), kinds == kind
        had = states.orbits[own & (np.arange(len(kinds)) < states.count[:, None]), PERIOD]
        present, none = own & (examples[0, :, 1] > 0), np.zeros(len(grid.masses))
        parts = [
            OrbitDensity(grid, left, PERIODOGRAM_BETAS).weights.mean(axis=0),
            OrbitDensity(grid, rivals[present], 1.0, RIVALS_GAIN).weights.mean(axis=0) if present.any() else none,
            _visited(grid, model.orbits[slot].period.from_normal(had, {}), len(states.count)),
            # Some is even in frequency, so that no cell rounds to nothing where the prior is thin.
            grid.masses + 0.1 / len(grid.masses),
        ]
        levels = np.append(0, np.cumsum(FREQUENCY_SHARES @ parts))
        histograms[kind] = levels / levels[-1], grid.frequencies[0] + grid.step / 2, grid.step
        aliases = grid.aliases(model.time)  # the last orbits have the widest range of periods
    ends = dict(zip(histograms, np.cumsum([len(own[0]) for own in histograms.values()]), strict=True))
    levels = np.concatenate([[], *(own[0] for own in histograms.values())])
    spans = np.array([[ends[kind] - len(histograms[kind][0]), ends[kind]] for kind in kinds], int).reshape(-1, 2)
    tops, steps = (np.array([histograms[kind][part] for kind in kinds], float) for part in (1, 2))
    return Frequencies(levels, spans, tops, steps, aliases)
