"""All that the models of one system share: the data, the noise, and the linear terms that are integrated out."""

from functools import partial

import numpy as np

from nestcep.errors import InputError
from nestcep.orbits import Covariance, Rows, Setting, noise_settings, quasi_periodic
from nestcep.planets.data.config import GaussianProcess
from nestcep.planets.data.system import System
from nestcep.priors import Given, LogUniform, ModifiedJeffreys, Normal, Prior, Uniform
from nestcep.readers import PriorSpec

HYPERPARAMETERS = ("amplitude", "period", "decay", "smoothness")
# The limits of the prior of Student-t noise's degrees of freedom, as in kima (Faria et al. 2018).
DEGREES_OF_FREEDOM = 2, 1000
MAX_DENSE_ROWS = 3000
# The prior width of each term of the trend, against the sampled scale: slope, curvature, cubic.
TREND_WIDTHS = (1.0, 0.5, 0.25)


def chosen(spec: PriorSpec | None, default: Prior) -> Prior:
    return default if spec is None else spec.build()


def _trend_width(share: float, given: Given) -> np.ndarray:
    return share * (given["trend_scale"] + 1e-6)  # never zero, whatever the prior


class Noise:
    """Rows are in order of time, which runs from the `epoch` amid the data.

    `values` have each instrument's median taken off, and `design` (rows, k) holds the terms named in `linear`.
    `sampled` gives each other parameter its prior and its place among the settings. `rows` is all this as the
    likelihood takes it, with the linear terms counted from their `origin`.
    """

    def __init__(self, system: System) -> None:
        order, config = np.argsort(system.velocities.time, kind="stable"), system.config
        self.order = order
        self.series = series = system.velocities.take(order)
        self.epoch, self.baseline = float(series.time.mean()), float(np.ptp(series.time))
        self.time = series.time - self.epoch
        self.instruments, self.instrument = np.unique(series.source, return_inverse=True)
        self.medians = np.array([np.median(series.value[series.source == name]) for name in self.instruments])
        self.values = series.value - self.medians[self.instrument]
        self.range = float(np.ptp(self.values)) or 1.0
        stated = series.error[~np.isnan(series.error)]
        self.errors = np.nan_to_num(series.error, nan=np.median(stated) if len(stated) else 1e-3 * self.range)
        self.jitters = ["jitter"] if len(self.instruments) == 1 else [f"jitter_{name}" for name in self.instruments]
        self._scatter_prior = ModifiedJeffreys(1, max(99, self.range))
        jitter = chosen(config.priors.jitter, self._scatter_prior)
        self.sampled = {name: (jitter, Setting.JITTERS + index) for index, name in enumerate(self.jitters)}
        if config.heavy_tails:
            degrees = chosen(config.priors.degrees_of_freedom, LogUniform(*DEGREES_OF_FREEDOM))
            self.sampled["degrees_of_freedom"] = degrees, Setting.DEGREES
        self._set_linear_terms(system, order)
        self.rows = self._white_rows() if config.gp is None else self._with_process(self._white_rows(), config.gp)

    def _set_linear_terms(self, system: System, order: np.ndarray) -> None:
        config, reach = system.config, max(1000, 10 * self.range)
        self.linear: dict[str, Prior] = {}
        for jitter, median in zip(self.jitters, self.medians, strict=True):
            flat = Uniform(median - reach, median + reach)
            self.linear[jitter.replace("jitter", "offset", 1)] = chosen(config.priors.offset, flat)
        columns = [self.instrument == index for index in range(len(self.instruments))]
        for name, values in system.regressors.items():
            self.linear[f"regressor_{name}"] = chosen(config.priors.regressor, Normal(0, self.values.std()))
            columns.append(self._standardised(np.asarray(values, float)[order], name))
        if config.trend:
            scale = chosen(config.priors.trend, ModifiedJeffreys(0.1, 3 * self.range))
            self.sampled["trend_scale"] = scale, Setting.TERM_SCALE
            across = 2 * (self.time - self.time[0]) / self.baseline - 1
            columns += list(np.polynomial.legendre.legvander(across, config.trend).T[1:])
            for degree, width in enumerate(TREND_WIDTHS[: config.trend], 1):
                self.linear[f"trend_{degree}"] = Normal(0, partial(_trend_width, width))
        self.design = np.column_stack(columns).astype(float)

    def _standardised(self, values: np.ndarray, name: str) -> np.ndarray:
        """About each instrument's mean, in units of the scatter, and zero where missing."""
        known = ~np.isnan(values)
        counts = np.bincount(self.instrument, known)
        means = np.bincount(self.instrument, np.where(known, values, 0)) / np.maximum(counts, 1)
        centred = np.where(known, values - means[self.instrument], 0)
        if not np.abs(centred).max() > 1e-12 * np.abs(means).max():
            raise InputError(f"{self.series.origin}: the regressor {name!r} does not vary. Leave it out.")
        return centred / centred[known].std()

    def _white_rows(self) -> Rows:
        flat = np.array([isinstance(prior, Uniform) for prior in self.linear.values()])
        unit = {"trend_scale": np.array(1 - 1e-6)}
        first, second = np.array([prior.resolve(unit) for prior in self.linear.values()], np.float64).T
        medians = np.append(self.medians, np.zeros(len(flat) - len(self.medians)))
        self.origin = np.where(flat, medians, first)
        return Rows(
            self.time,
            self.values + self.design @ (medians - self.origin),
            self.errors,
            self.instrument,
            np.ascontiguousarray(self.design.T),
            np.where(flat, np.inf, second),
            np.array([name.startswith("trend_") for name in self.linear]),
            np.where(flat, [first, second] - self.origin, [[-np.inf], [np.inf]]),
            noise_settings(len(self.instruments)),
        )

    def _with_process(self, rows: Rows, process: GaussianProcess) -> Rows:
        defaults = self._scatter_prior, LogUniform(5, 200), LogUniform(10, 500), LogUniform(0.2, 2)
        for place, (name, default) in enumerate(zip(HYPERPARAMETERS, defaults, strict=True), Setting.PROCESS):
            if isinstance(setting := getattr(process, name), float):
                rows.settings[place] = setting
            else:
                self.sampled[f"gp_{name}"] = chosen(setting, default), place
        if process.kernel == "mep":
            return rows._replace(covariance=Covariance.LINEAR_COST.value)
        if len(self.time) > MAX_DENSE_ROWS:
            raise InputError(
                f"{self.series.origin}: {len(self.time)} rows, above the dense kernel's limit of {MAX_DENSE_ROWS}. "
                'Set kernel = "mep" under [gp], or bin them by night.'
            )
        if len(self.instruments) > 1 or not (hyper := rows.settings[Setting.PROCESS : Setting.JITTERS]).all():
            return rows._replace(covariance=Covariance.DENSE.value)
        sizes, vectors = np.linalg.eigh(
            quasi_periodic(self.time[:, None] - self.time, *hyper) + np.diag(self.errors**2)
        )
        return rows._replace(covariance=Covariance.ROTATED.value, rotation=vectors.T.copy(), eigenvalues=sizes)

    @property
    def is_dense(self) -> bool:
        """Whether each call must factorise a whole covariance."""
        return self.rows.covariance == Covariance.DENSE
