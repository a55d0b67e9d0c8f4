"""The first pass over a curve. It fixes the period, the wild rows and the sources' offsets once, the same for every
order, so that the models stay Gaussian and their evidences comparable."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.signal import find_peaks

from nestcep.fourier.curve import MAX_ORDER, Curve
from nestcep.fourier.robust import RobustFit

# The period is searched for within this share of the given one, and if nothing fits there, within the second, which
# allows for a period of two figures.
PERIOD_RANGE, WIDE_RANGE = 0.02, 0.06
# The search has so many frequencies in the width of a peak, and so many in all. Its highest peaks get a trial fit.
OVERSAMPLING, MAX_FREQUENCIES, MAX_CANDIDATES = 10, 200_000, 6
# The search and the trial fits use at most so many rows, chosen at random.
TRIAL_ROWS, TRIAL_ORDER, TRIAL_PASSES, PASSES = 2000, 10, 20, 40
# Most given periods are this good, so the prior of the period is heavy-tailed with this relative width.
USUAL_PERIOD_ERROR = 1e-4
# A rival period is ruled out if it is worse by this much in ln L.
DECISIVE = 5.0
# A fit is poor if it leaves the first share of the scatter, and good if it leaves under the second.
POOR_FIT, GOOD_FIT = 0.7, 0.5
# With fewer rows than this, a wild row cannot be told from the curve, nor one period from the next.
FEWEST_ROWS = 12
# So many sources get an offset of their own. The smallest of the others share the last.
MAX_SOURCES = 30


@dataclass(frozen=True)
class Pilot:
    """`curve` is what the models are fitted to: the `given` one at the refined period, less offsets and wild rows.

    Attributes
    ----------
    values, wild
        For each row of the given curve: its value less its source's offset, and whether it was left out.
    period_err
        The standard deviation of the period; 0 if it was not refined.
    rival_period
        One with another count of cycles that fits about as well, if there is one.
    unexplained
        The scatter about the curve, as a share of the scatter about the mean.
    """

    given: Curve
    curve: Curve
    values: np.ndarray
    wild: np.ndarray
    offsets: dict[str, float]
    period_err: float = 0.0
    rival_period: float | None = None
    unexplained: float = 0.0


def run_pilot(curve: Curve, *, fixed_period: bool = False, keep_outliers: bool = False) -> Pilot:
    if len(curve.series) < FEWEST_ROWS:
        return Pilot(curve, curve, curve.series.value, np.zeros(len(curve.series), bool), {})
    pilot = _run(curve, fixed_period, keep_outliers)
    if pilot.wild.any() and pilot.unexplained > POOR_FIT:
        # The rows that were left out may be all the signal, as in a binary that is constant between its eclipses.
        whole = _run(curve, fixed_period, keep_all=True)
        pilot = whole if whole.unexplained < GOOD_FIT else pilot
    if pilot.unexplained > POOR_FIT and not fixed_period:
        wider = _run(curve, fixed_period, keep_outliers, WIDE_RANGE)
        pilot = wider if wider.unexplained < GOOD_FIT and wider.rival_period is None else pilot
    return pilot


def _run(curve: Curve, fixed_period: bool, keep_all: bool, reach: float = PERIOD_RANGE) -> Pilot:
    series = curve.series
    labels, groups = _group_sources(series.source)
    frequency, rival = (1 / curve.period, None) if fixed_period else _best_frequency(curve, groups, keep_all, reach)
    frequency_sd = 0.0 if fixed_period else PERIOD_RANGE * frequency
    fit = _final_fit(curve, groups, frequency, frequency_sd, keep_all)
    wild, values = fit.trust < 0.5, series.value - fit.offset_columns @ fit.offsets
    # The models scale the errors by σ, and these terms with them, so they are given for σ = 1.
    nuisance = np.column_stack([fit.slope * frequency_sd, fit.offset_columns * fit.offset_sd]) / fit.scale
    period = curve.period if fixed_period else 1 / fit.frequency
    cleaned = replace(series, value=values).take(~wild)
    refined = Curve(curve.name, cleaned, period, curve.unit, nuisance=nuisance[~wild])
    offsets = {label: float((series.value - values)[groups == group][0]) for group, label in enumerate(labels)}
    return Pilot(
        given=curve,
        curve=refined,
        values=values,
        wild=wild,
        offsets=offsets if groups.any() else {},
        period_err=float(fit.frequency_err * period**2),
        rival_period=rival and 1 / rival,
        unexplained=float(fit.residuals[~wild].std() / cleaned.value.std()),
    )


def _final_fit(curve: Curve, groups: np.ndarray, frequency: float, frequency_sd: float, keep_all: bool) -> RobustFit:
    """The best of the fits from a few starts, with any sharp feature of the curve kept."""
    series, order = curve.series, min(MAX_ORDER, len(curve.series) // 2)

    def start(frequency: float, keep_all: bool) -> RobustFit:
        return RobustFit(series.time, series.value, curve.errors, groups, frequency, frequency_sd, keep_all)

    fits = [start(frequency, keep_all).iterate(order, PASSES)]
    if not keep_all:
        fits.append(start(frequency, False).start_stiff().iterate(order, PASSES))
    if frequency_sd and (fits[0].trust < 0.5).any():
        # At a period that is slightly off, the rows of a narrow eclipse look wild, and so cannot correct it.
        fits.append(start(start(frequency, True).iterate(order, TRIAL_PASSES).frequency, False).iterate(order, PASSES))
    fit = max(fits, key=lambda own: own.score)
    while fit.keep_features():
        fit.iterate(order, PASSES)
    return fit


def _group_sources(sources: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The labels of the groups that get an offset, the largest first, and each row's group."""
    labels, index, counts = np.unique(sources, return_inverse=True, return_counts=True)
    by_size = np.argsort(-counts, kind="stable")
    names = labels[by_size].tolist()
    if len(names) > MAX_SOURCES:
        names = [*names[: MAX_SOURCES - 1], "the other sources"]
    return names, np.minimum(np.argsort(by_size), MAX_SOURCES - 1)[index]


def _peaks(time: np.ndarray, values: np.ndarray, frequency: float, reach: float) -> tuple[np.ndarray, float]:
    """The first two harmonics' highest peaks within the share `reach` of a frequency, and how many could fit there."""
    from astropy.timeseries import LombScargle  # slow to import

    step = 1 / (OVERSAMPLING * np.ptp(time))
    count = min(int(reach * frequency / step) + 1, MAX_FREQUENCIES // 2)
    grid = frequency + step * np.arange(-count, count + 1)
    grid = grid[grid > 0]
    periodogram = LombScargle(time - time.min(), values)
    power = periodogram.power(grid) + periodogram.power(2 * grid)
    peaks = find_peaks(np.pad(np.nan_to_num(power), 1))[0] - 1
    return grid[peaks[np.argsort(-power[peaks])[:MAX_CANDIDATES]]], max(len(grid) / OVERSAMPLING, 1.0)


def _best_frequency(curve: Curve, groups: np.ndarray, keep_all: bool, reach: float) -> tuple[float, float | None]:
    """The frequency of the best trial fit, and that of a rival with another count of cycles that fits as well.

    The given period's count of cycles stands unless another beats it by more than the best of many could by chance.
    """
    series, given = curve.series, 1 / curve.period
    rows = np.random.default_rng(0).permutation(len(series))[:TRIAL_ROWS]
    time, values, errors, groups = series.time[rows], series.value[rows], curve.errors[rows], groups[rows]
    # The sources' medians take out their large offsets, and ranks give a wild row no more say than any other.
    levels = {group: np.median(values[groups == group]) for group in set(groups)}
    levelled = values - [levels[group] for group in groups]
    peaks, independent = _peaks(time, levelled if keep_all else stats.rankdata(levelled), given, reach)

    def trial(start: float) -> RobustFit:
        fit = RobustFit(time, values, errors, groups, start, PERIOD_RANGE * given, keep_all)
        return fit.iterate(min(TRIAL_ORDER, len(time) // 2), TRIAL_PASSES)

    def log_posterior(fit: RobustFit) -> float:
        return fit.score - np.log1p(((fit.frequency / given - 1) / USUAL_PERIOD_ERROR) ** 2) / 2

    own, *others = map(trial, [given, *peaks])
    best = max([own, *others], key=log_posterior)
    if best.score < own.score + DECISIVE + np.log(independent):
        best = own
    rivals = [fit for fit in (own, *others) if abs(fit.frequency - best.frequency) * np.ptp(time) > 0.5]
    rival = max(rivals, key=log_posterior, default=None)
    return best.frequency, rival.frequency if rival and log_posterior(rival) > log_posterior(best) - DECISIVE else None
