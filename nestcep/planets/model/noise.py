"""All that the models of one system share: the data, the noise, and the linear terms that are integrated out."""

from functools import partial

import numpy as np

from nestcep.errors import InputError
from nestcep.model import Precision
from nestcep.planets.data.system import System
from nestcep.planets.model import gp
from nestcep.priors import Given, LogUniform, ModifiedJeffreys, Normal, Prior, Uniform
from nestcep.readers import PriorSpec

MAX_GP_ROWS = 3000
# The prior width of each term of the trend, against the sampled scale: slope, curvature, cubic.
TREND_WIDTHS = (1.0, 0.5, 0.25)


def chosen(spec: PriorSpec | None, default: Prior) -> Prior:
    return default if spec is None else spec.build()


def _trend_width(share: float, given: Given) -> np.ndarray:
    return share * (given["trend_scale"] + 1e-6)  # never zero, whatever the prior


class Noise:
    """Rows are in order of time, which runs from the `epoch` amid the data.

    `values` have each instrument's median taken off, and `design` (rows, k) holds the terms named in `linear`.
    `priors` are those of the sampled parameters.
    """

    def __init__(self, system: System) -> None:
        order, config = np.argsort(system.velocities.time, kind="stable"), system.config
        self.series = series = system.velocities.take(order)
        self.epoch, self.baseline = float(series.time.mean()), float(np.ptp(series.time))
        self.time = series.time - self.epoch
        self.instruments, self.instrument = np.unique(series.source, return_inverse=True)
        self._membership = np.ascontiguousarray(np.eye(len(self.instruments))[:, self.instrument])
        self.medians = np.array([np.median(series.value[series.source == name]) for name in self.instruments])
        self.values = series.value - self.medians[self.instrument]
        self.range = float(np.ptp(self.values)) or 1.0
        stated = series.error[~np.isnan(series.error)]
        self.errors = np.nan_to_num(series.error, nan=np.median(stated) if len(stated) else 1e-3 * self.range)
        self.jitters = ["jitter"] if len(self.instruments) == 1 else [f"jitter_{name}" for name in self.instruments]
        self._scatter_prior = ModifiedJeffreys(1, max(99, self.range))
        self.priors = dict.fromkeys(self.jitters, chosen(config.priors.jitter, self._scatter_prior))
        self._set_linear_terms(system, order)
        self._set_gp(system)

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
            self.priors["trend_scale"] = chosen(config.priors.trend, ModifiedJeffreys(0.1, 3 * self.range))
            across = 2 * (self.time - self.time[0]) / self.baseline - 1
            columns += list(np.polynomial.legendre.legvander(across, config.trend).T[1:])
            for degree, width in enumerate(TREND_WIDTHS[: config.trend], 1):
                self.linear[f"trend_{degree}"] = Normal(0, partial(_trend_width, width))
        self.design = np.column_stack(columns).astype(float)
        self.origin = np.append(self.medians, np.zeros(len(columns) - len(self.medians)))

    def _standardised(self, values: np.ndarray, name: str) -> np.ndarray:
        """About each instrument's mean, in units of the scatter, and zero where missing."""
        known = ~np.isnan(values)
        counts = np.bincount(self.instrument, known)
        means = np.bincount(self.instrument, np.where(known, values, 0)) / np.maximum(counts, 1)
        centred = np.where(known, values - means[self.instrument], 0)
        if not np.abs(centred).max() > 1e-12 * np.abs(means).max():
            raise InputError(f"{self.series.origin}: the regressor {name!r} does not vary. Leave it out.")
        return centred / centred[known].std()

    def _set_gp(self, system: System) -> None:
        self.gp: dict[str, float] | None = None
        self.rotation: np.ndarray | None = None
        if system.config.gp is None:
            return
        if len(self.time) > MAX_GP_ROWS:
            raise InputError(
                f"{self.series.origin}: {len(self.time)} rows, above the Gaussian process's limit of "
                f"{MAX_GP_ROWS}. Bin them by night."
            )
        defaults = self._scatter_prior, LogUniform(5, 200), LogUniform(10, 500), LogUniform(0.2, 2)
        self.gp = {}
        for name, default in zip(gp.HYPERPARAMETERS, defaults, strict=True):
            if isinstance(setting := getattr(system.config.gp, name), float):
                self.gp[name] = setting
            else:
                self.priors[f"gp_{name}"] = chosen(setting, default)
        if len(self.gp) == len(gp.HYPERPARAMETERS) and len(self.instruments) == 1:
            # With a fixed kernel and one jitter, one rotation makes the noise white for every call.
            covariance = gp.covariance(self.time, **self.gp) + np.diag(self.errors**2)
            self.eigenvalues, self.rotation = np.linalg.eigh(covariance)

    @property
    def is_dense(self) -> bool:
        """Whether each call must factorise its own covariance."""
        return self.gp is not None and self.rotation is None

    def _jitter_variances(self, given: Given) -> np.ndarray:
        return np.square(np.column_stack([given[name] for name in self.jitters])) @ self._membership

    def _hyperparameters(self, given: Given) -> np.ndarray:
        fixed, size = self.gp or {}, len(given[self.jitters[0]])
        columns = [np.full(size, fixed[name]) if name in fixed else given[f"gp_{name}"] for name in gp.HYPERPARAMETERS]
        return np.column_stack(columns)

    def grams(self, given: Given, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[X r]ᵀ C⁻¹ [X r] (n, k + 1, k + 1) and ln |C| (n,), for residuals r (n, rows)."""
        design, variances = self.design, self.white_variances(given)
        if self.is_dense:
            return gp.whitened_grams(self.time, self._hyperparameters(given), variances, design, residuals)
        if self.rotation is not None:
            design, residuals = self.rotation.T @ design, residuals @ self.rotation
            variances = self.eigenvalues + self._jitter_variances(given)
        weights, size = 1 / variances, design.shape[1]
        weighted, grams = weights * residuals, np.empty((len(residuals), size + 1, size + 1))
        products = (design[:, :, None] * design[:, None, :]).reshape(-1, size**2)
        grams[:, :-1, :-1] = (weights @ products).reshape(-1, size, size)
        grams[:, -1, :-1] = grams[:, :-1, -1] = weighted @ design
        grams[:, -1, -1] = np.einsum("ij,ij->i", weighted, residuals)
        return grams, np.log(variances).sum(axis=1)

    def linear_priors(self, given: Given) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means and widths (n, k) of the linear terms' priors, about the `origin`. A uniform prior has an infinite
        width, and adds ln of its density to the last array (n,). Its limits are left to the full likelihood."""
        shape = len(given[self.jitters[0]]), len(self.linear)
        means, widths, log_flat = np.zeros(shape), np.full(shape, np.inf), np.zeros(shape[0])
        for index, prior in enumerate(self.linear.values()):
            first, second = prior.resolve(given)
            if isinstance(prior, Uniform):
                log_flat -= np.log(second - first)
            else:
                means[:, index], widths[:, index] = first - self.origin[index], second
        return means, widths, log_flat

    def white_variances(self, given: Given) -> np.ndarray:
        return self.errors**2 + self._jitter_variances(given)

    def covariance(self, given: Given, point: int = 0) -> np.ndarray:
        """C (rows, rows) at one point, for a system with a Gaussian process."""
        one = {name: given[name][point : point + 1] for name in self.priors}
        return gp.covariance(self.time, *self._hyperparameters(one)[0]) + np.diag(self.white_variances(one)[0])

    def precision(self, given: Given) -> Precision:
        """At one point, C⁻¹ with the linear terms integrated out. A Gaussian process keeps only its strong modes."""
        diagonal, low_rank = 1 / self.white_variances(given)[0], np.empty((len(self.time), 0))
        if self.gp is not None:
            sizes, vectors = np.linalg.eigh(np.diag(diagonal) - np.linalg.inv(self.covariance(given)))
            low_rank = (vectors * np.sqrt(np.maximum(sizes, 0)))[:, sizes > 0.01 * diagonal.min()]
        return Precision(diagonal, low_rank).freed(self.design.T, self.linear_priors(given)[1][0])
