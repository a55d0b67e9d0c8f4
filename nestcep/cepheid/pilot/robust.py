"""A fit that wild points and bad sources cannot pull: ephemeris, curves, offsets and scatter, each in turn."""

from dataclasses import replace

import numpy as np

from nestcep.cepheid.curves.smooth import DECAYS, Smooth, fit_curve, fit_sizes, robust_sd
from nestcep.cepheid.data.rows import DECADE, TYPICAL_ERROR, Ephemeris, Rows

# Beyond this many errors a row's error is inflated, so that its pull falls off with distance.
WILD = 3.5
WILD_SHARE = 0.02
SCATTER_GRID = np.geomspace(0.03, 100, 45)
OFFSET_DEGREES_OF_FREEDOM = 3
# The most that one step may move the rows' phases, in cycles rms: the curves' slopes hold no further.
MAX_STEP = 0.015
# Prior widths of the ephemeris: the catalogue period's relative error, and cycles per day squared.
PERIOD_SD, CURVATURE_SD = 3e-3, 0.2 / DECADE**2
# The fit has converged when three successive scores (ln L) lie within this range.
SETTLED = 0.2


class RobustFit:
    """`rows` holds the current errors and offset widths, `fits` the curves, `scatter` each source's extra noise,
    `deviations` each row's leave-one-out residual in errors, and `score` ln of the robust likelihood."""

    fits: dict[str, Smooth]

    def __init__(self, rows: dict[str, Rows], ephemeris: Ephemeris, catalogue_period: float) -> None:
        self.ephemeris, self.catalogue_period = ephemeris, catalogue_period
        self.stated = {kind: _stated_errors(these) for kind, these in rows.items()}
        self.rows, self.score = {}, -np.inf
        self.scatter: dict[str, np.ndarray] = {}
        self.deviations: dict[str, np.ndarray] = {}
        for kind, these in rows.items():
            width = robust_sd(values := these.series.value)
            errors = _inflate(np.full(len(values), 0.3 * width), (values - np.median(values)) / width)
            offset_sd = np.full(len(these.sources), 5 * TYPICAL_ERROR[kind])
            self.rows[kind] = replace(these.with_errors(errors), offset_sd=offset_sd)

    @property
    def theta(self) -> dict[str, np.ndarray]:
        return {kind: self.ephemeris.angle(rows.series.time) for kind, rows in self.rows.items()}

    def iterate(self, order: int, steps: int, decays: tuple[float, ...] = DECAYS) -> "RobustFit":
        """Refit the ephemeris, the curves and the errors in turn, until the score settles or for `steps` passes."""
        scores = [np.inf, np.inf]
        for step in range(steps):
            if step:
                self._update_ephemeris()
            theta = self.theta
            curves = {k: fit_curve(r, theta[k], order, decays) for k, r in self.rows.items() if not r.terms}
            self.fits = fit_sizes(self.rows, theta, curves)
            self.score = sum(map(self._update_errors, self.rows)) + self._log_prior()
            scores.append(self.score)
            if np.ptp(scores[-3:]) < SETTLED:
                break
        return self

    def _log_prior(self) -> float:
        """ln π of the ephemeris. It is heavy-tailed, since most catalogue periods are far better than the worst."""
        slip = self.ephemeris.period / self.catalogue_period - 1
        return float(-np.log1p((slip / 1e-4) ** 2) / 2 - 2 * np.log1p((self.ephemeris.curvature / CURVATURE_SD) ** 2))

    def _update_ephemeris(self) -> None:
        """One Gauss-Newton step, with each curve's own freedom projected out."""
        old = self.ephemeris
        sd = np.array([PERIOD_SD / old.period, CURVATURE_SD])
        normal, pull = np.eye(2), -np.array([1 / old.period - 1 / self.catalogue_period, old.curvature]) / sd
        for kind, fit in self.fits.items():
            series = self.rows[kind].series
            columns = fit.phase_columns(self.rows, old.epoch, kind) / series.error[:, None]
            columns *= sd * [DECADE, DECADE**2]
            overlap = (fit.design / series.error[:, None]).T @ columns
            normal += columns.T @ columns - overlap.T @ fit.posterior.covariance @ overlap
            pull += columns.T @ (fit.residuals / series.error)
        step = np.linalg.solve(normal, pull) * sd
        elapsed = np.concatenate([rows.series.time for rows in self.rows.values()]) - old.epoch
        rate, curvature = step * MAX_STEP / max(np.std(elapsed[:, None] ** [1, 2] @ step), MAX_STEP)
        self.ephemeris = Ephemeris(old.epoch, 1 / (1 / old.period + rate), old.curvature + curvature)

    def _update_errors(self, kind: str) -> float:
        """Each source's most probable scatter and offset width. Returns ln of the rows' predictive density."""
        rows, smooth, typical = self.rows[kind], self.fits[kind], TYPICAL_ERROR[kind]
        fitted_variance = ((smooth.design @ smooth.posterior.covariance) * smooth.design).sum(axis=1)
        kept = np.maximum(1 - fitted_variance / rows.series.error**2, 1e-6)
        residuals, known = smooth.residuals / kept, self.stated[kind] ** 2 + fitted_variance / kept
        variances = known[:, None] + (typical * SCATTER_GRID) ** 2
        squares = residuals[:, None] ** 2 / variances
        log_density = np.log(np.exp(-squares / 2) + WILD_SHARE * 0.16 / (1 + squares / 25)) - np.log(variances) / 2
        # Scatter is log-normal about half the typical error, so a source of few rows is taken to be ordinary.
        by_source = rows.offset_columns.T @ log_density - np.log(SCATTER_GRID / 0.5) ** 2 / 2
        self.scatter[kind] = typical * SCATTER_GRID[by_source.argmax(axis=1)]
        scatter = self.scatter[kind][rows.source_index]
        self.deviations[kind] = residuals / np.sqrt(known + scatter**2)
        errors = np.hypot(self.stated[kind], scatter)
        # A Student-t prior on an offset acts as a Gaussian of this width.
        nu = OFFSET_DEGREES_OF_FREEDOM
        offset_variance = np.diag(smooth.posterior.covariance)[-len(rows.offset_sd) :]
        offset_sd = np.sqrt((nu * typical**2 + smooth.offsets**2 + offset_variance) / (nu + 1))
        errors = _inflate(errors, self.deviations[kind])
        self.rows[kind] = replace(rows.with_errors(errors), offset_sd=np.maximum(offset_sd, typical))
        return float(by_source.max(axis=1).sum())


def _inflate(errors: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Multiply each error by (deviation / WILD)² where that is above 1. Deviations are in units of the errors."""
    return errors * np.maximum(np.abs(deviations) / WILD, 1) ** 2


def _stated_errors(rows: Rows) -> np.ndarray:
    """A blank error is its source's median one. If the source states none, its scatter is all of its error."""
    errors = rows.series.error.copy()
    for source in range(len(rows.sources)):
        own = rows.source_index == source
        stated = errors[own & ~np.isnan(errors)]
        errors[own & np.isnan(errors)] = np.median(stated) if len(stated) else 0
    return errors
