"""The default model's first pass. It fixes the count of cycles and the weight of every row and source,
once and the same for every order, so that the models stay Gaussian and their evidences comparable."""

from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.curves.smooth import fit_size, robust_sd
from nestcep.cepheid.data.rows import TYPICAL_ERROR, Ephemeris, Rows
from nestcep.cepheid.data.star import Star
from nestcep.cepheid.pilot.ephemeris_search import PERIOD_RANGE, candidates
from nestcep.cepheid.pilot.robust import WILD, RobustFit
from nestcep.errors import InputError

# Each candidate ephemeris gets a cheap trial fit at one decay of the harmonics. The best then gets the full fit.
TRIAL_ORDER, TRIAL_STEPS, TRIAL_DECAYS = 8, 10, (0.5,)
ORDER, STEPS = 14, 30
# A harmonic is seen if its two coefficients have this χ² against zero, which noise reaches once in 400 times.
SEEN_CHI_SQUARE = 12
# The data are refused if every curve leaves this share of its scatter, or if this share of a curve's rows slip.
MAX_RESIDUAL_SHARE, MAX_SLIPPED_SHARE = 0.4, 0.3
# A rival count of cycles must be worse by this much in ln L to be ruled out.
DECISIVE = 5.0
# Rows further out of phase than this, in cycles, do not follow the ephemeris.
SLIP = 0.08
MAX_SOURCES = 60
# A source is named in a note if its offset or scatter is this many typical errors.
ODD = 3
# A group of rows needs this many for a check of its phase, and a lag must cut their misfit by this factor to count.
FEWEST_IN_GROUP, LAG_GAIN = 6, 2.5
# The lag of the size rows is checked only if their change is detected at this many standard errors.
SIZE_DETECTION = 8
# Two ephemerides count cycles differently if their phase angles part by more than this many radians.
RIVAL_ANGLE = 2


@dataclass(frozen=True)
class Pilot:
    """`orders` says how many harmonics each curve seems to need; `notes` are for the user."""

    rows: dict[str, Rows]
    ephemeris: Ephemeris
    orders: dict[str, int]
    notes: list[str]


def run_pilot(star: Star, rows: dict[str, Rows]) -> Pilot:
    for these in rows.values():
        if len(these.sources) > MAX_SOURCES:
            raise InputError(
                f"{these.series.origin}: {len(these.sources)} sources, above the limit of {MAX_SOURCES}. A source is "
                'an observer or instrument. Merge them, or set source = "…" for the file.'
            )
    fit, notes = _best_ephemeris(star, rows)
    fit.iterate(ORDER, STEPS)
    notes += _check_phases(star, fit) + _name_oddities(fit)
    orders = {}
    for kind, smooth in fit.fits.items():
        if not rows[kind].terms:
            variances = np.diag(smooth.posterior.covariance)[: len(smooth.shape)]
            squares = (smooth.shape**2 / variances).reshape(-1, 2).sum(axis=1)
            orders[kind] = int(np.flatnonzero(squares > SEEN_CHI_SQUARE).max(initial=0)) + 1
    return Pilot(fit.rows, _from_maximum_light(fit), orders, notes)


def _best_ephemeris(star: Star, rows: dict[str, Rows]) -> tuple[RobustFit, list[str]]:
    """The trial fit with the best score, and a note if one with another count of cycles fits almost as well."""
    starts = candidates(rows, star.period)
    trials = [RobustFit(rows, start, star.period).iterate(TRIAL_ORDER, TRIAL_STEPS, TRIAL_DECAYS) for start in starts]
    best, *others = sorted(trials, key=lambda trial: -trial.score)
    times = np.concatenate([these.series.time for these in rows.values()])
    span = np.linspace(times.min(), times.max(), 20)
    for rival in others:
        gap = np.abs(np.angle(np.exp(1j * (rival.ephemeris.angle(span) - best.ephemeris.angle(span))))).max()
        if gap > RIVAL_ANGLE and rival.score > best.score - DECISIVE:
            return best, [
                f"The count of cycles across a gap is uncertain: a period of {rival.ephemeris.period:.6f} d fits as "
                f"well as {best.ephemeris.period:.6f} d. Do not quote the period or its drift."
            ]
    return best, []


def _from_maximum_light(fit: RobustFit) -> Ephemeris:
    """The same ephemeris, counted from a maximum of V (or else a minimum of the velocity) amid the data."""
    old, grid = fit.ephemeris, np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    delay = old.period * grid[fit.fits.get("light", fit.fits["velocity"]).curve(grid).argmin()] / (2 * np.pi)
    return Ephemeris(old.epoch + delay, 1 / (1 / old.period + 2 * old.curvature * delay), old.curvature)


def _check_phases(star: Star, fit: RobustFit) -> list[str]:
    """Refuse a period that does not fit, a slipped cycle and a half-day error; note lesser stretches out of phase."""
    period, theta, notes = fit.ephemeris.period, fit.theta, []
    curves = [kind for kind, rows in fit.rows.items() if not rows.terms]
    if all(robust_sd(fit.fits[k].residuals) > MAX_RESIDUAL_SHARE * robust_sd(fit.rows[k].series.value) for k in curves):
        raise InputError(
            f"{star.name}: no period within {PERIOD_RANGE:.0%} of {star.period} d phases these data. Check the period, "
            "and that all files are of this star and count time from one zero point."
        )
    for kind in curves:
        rows, astray = fit.rows[kind], np.zeros(len(theta[kind]), bool)
        for label, members in _stretches(rows):
            lag = _lag(fit, kind, theta[kind][members], rows.series.value[members])
            _refuse_half_day(star, rows, label, lag, period)
            if abs(lag) > SLIP:
                astray |= members
                notes.append(f"The {rows.label} rows {label} are {lag:+.2f} cycles out of phase, and count for little.")
        if astray.mean() > MAX_SLIPPED_SHARE:
            raise InputError(
                f"{rows.series.origin}: {astray.mean():.0%} of the {rows.label} rows do not follow one ephemeris. "
                f"{notes[-1].split(', and')[0]}. Check their times, or analyse each stretch of years on its own."
            )
    for kind, rows in fit.rows.items():
        if rows.terms:
            size = fit_size(rows, theta[kind], fit.fits["velocity"], fit.fits.get("light"), shift_sd=1.0)
            if np.hypot(*size.shape) > SIZE_DETECTION * np.sqrt(np.diag(size.posterior.covariance)[:2].max()):
                lag = np.angle(-np.sign(rows.terms[2]) * complex(*size.shape)) / (2 * np.pi)
                _refuse_half_day(star, rows, "and the velocities", lag, period)
    return notes


def _refuse_half_day(star: Star, rows: Rows, label: str, lag: float, period: float) -> None:
    """Raise an error if the `lag` (cycles) is close to half a day and some file states no zero point of time."""
    half_day = abs((0.5 / period + 0.5) % 1 - 0.5)
    if star.zero_point_assumed and abs(lag) > 0.04 and abs(abs(lag) - half_day) < max(0.02, 0.3 * half_day):
        raise InputError(
            f"{rows.series.origin}: the {rows.label} rows {label} are half a day out of step, as MJD is from "
            'JD-2400000. Give each file its time_format, such as { path = "…", time_format = "MJD" }.'
        )


def _stretches(rows: Rows) -> list[tuple[str, np.ndarray]]:
    """Groups of rows that should be in phase with the rest: each source, and each eighth of the time span."""
    time = rows.series.time
    eighth = np.minimum(8 * (time - time.min()) // np.ptp(time), 7)
    groups = [(f"of {source}", rows.source_index == index) for index, source in enumerate(rows.sources)]
    for members in (eighth == e for e in set(eighth)):
        groups.append((f"from {time[members].min():.0f} to {time[members].max():.0f}", members))
    return [(label, members) for label, members in groups if members.sum() >= FEWEST_IN_GROUP]


def _lag(fit: RobustFit, kind: str, theta: np.ndarray, values: np.ndarray) -> float:
    """The shift in cycles that puts these rows on the curve; zero unless it fits far better than none."""
    shifts, step = np.arange(-50, 50) / 100, len(theta) // 100 + 1
    curve = fit.fits[kind].curve(np.arange(1000) * 2 * np.pi / 1000)
    nearest = np.rint(1000 * (theta[::step] / (2 * np.pi) + shifts[:, None])).astype(int) % 1000
    residuals = values[::step] - curve[nearest]
    misfit = np.abs(residuals - np.median(residuals, axis=1, keepdims=True)).mean(axis=1)
    return float(shifts[misfit.argmin()]) if misfit.min() < misfit[50] / LAG_GAIN else 0.0


def _name_oddities(fit: RobustFit) -> list[str]:
    """Notes for the user on sources with a large offset or scatter, and on wild rows."""
    notes = []
    for kind, rows in fit.rows.items():
        unit, typical = {"velocity": "km/s", "diameter": "dex"}.get(kind, "mag"), TYPICAL_ERROR[kind]
        for source, offset, scatter in zip(rows.sources, fit.fits[kind].offsets, fit.scatter[kind], strict=True):
            faults = [f"is offset by {offset:+.2g} {unit}"] if abs(offset) > ODD * typical else []
            faults += [f"scatters by {scatter:.2g} {unit}"] if scatter > ODD * typical else []
            if faults:
                notes.append(f"The {rows.label} source {source} {' and '.join(faults)}; the fit allows for it.")
        wild = np.flatnonzero(np.abs(fit.deviations[kind]) > 1.5 * WILD)
        if len(wild):
            worst = wild[np.argsort(-np.abs(fit.deviations[kind][wild]))[:3]]
            named = ", ".join(f"{rows.series.time[row]:.3f} ({rows.series.source[row]})" for row in worst)
            notes.append(f"{len(wild)} wild {rows.label} row(s) were down-weighted; the worst at time {named}.")
    return notes
