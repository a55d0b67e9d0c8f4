"""Quick linear fits of smooth curves: the pilot's view of a star, and the point about which models are expanded."""

from dataclasses import dataclass, field, replace

import numpy as np

from nestcep.cepheid.curves.bases import FOURIER, Basis
from nestcep.cepheid.data.rows import Rows, phase_terms
from nestcep.model import LinearGaussian

PHASE_SHIFT_SD = 0.02
# How fast harmonics fall off, in e-folds per harmonic: from a sawtooth to a sinusoid.
DECAYS = (0.25, 0.45, 0.7, 1.1)
# The prior widths of the first harmonic and of the mean, in units of the scatter of all the values.
FIRST_WIDTH, MEAN_WIDTH = 1.5, 30


@dataclass(frozen=True)
class Smooth:
    """A fit of one kind of row. Its coefficients are those of `shape`, then a mean, then the offsets.

    `slopes` holds the rows' derivative (n,) by the angle of each curve (velocity, light) that they depend on.
    """

    posterior: LinearGaussian
    design: np.ndarray
    residuals: np.ndarray
    shape: np.ndarray
    mean: float
    offsets: np.ndarray
    slopes: dict[str, np.ndarray] = field(default_factory=dict)
    basis: Basis = FOURIER

    def phase_columns(self, rows: dict[str, Rows], epoch: float, kind: str) -> np.ndarray:
        """The rows' derivatives (n, 2) by the phase correction, in cycles per decade and per decade squared."""
        parts = [slope[:, None] * phase_terms(rows, epoch, kind, curve) for curve, slope in self.slopes.items()]
        return 2 * np.pi * np.sum(parts, axis=0)

    def curve(self, theta: np.ndarray, derivative: int = 0) -> np.ndarray:
        """The curve less its mean, or its derivative or integral (−1), at angles θ."""
        return self.basis.columns(theta, len(self.shape) // 2, derivative) @ self.shape


def robust_sd(values: np.ndarray) -> float:
    """A standard deviation that ignores wild points."""
    return float(np.ptp(np.percentile(values, [16, 84])) / 2 or np.std(values))


def _fit(rows: Rows, values: np.ndarray, shape: np.ndarray, shape_sds: list[np.ndarray]) -> Smooth:
    """Fit the columns `shape` (n, k), a mean and offsets, with the `shape_sds` (each (k,)) of highest evidence."""
    design, size = np.column_stack([shape, np.ones(len(values)), rows.offset_columns]), shape.shape[1]
    centre, others = float(np.median(values)), np.append(MEAN_WIDTH * robust_sd(values), rows.offset_sd)
    white = np.column_stack([design, values - centre]) / rows.series.error[:, None]
    gram, zero = white.T @ white, np.zeros(design.shape[1])
    fits = (LinearGaussian.from_gram(gram, 0.0, zero, np.append(sd, others)) for sd in shape_sds)
    beta = (best := max(fits, key=lambda fit: fit.log_evidence)).mean
    return Smooth(best, design, values - centre - design @ beta, beta[:size], centre + beta[size], beta[size + 1 :])


def fit_curve(
    rows: Rows, theta: np.ndarray, order: int, decays: tuple[float, ...] = DECAYS, basis: Basis = FOURIER
) -> Smooth:
    """Coefficients shrunk by the most probable of the `decays`, which keeps the curve tame across gaps in phase."""
    shape, values = basis.columns(theta, order), rows.series.value
    widths = [FIRST_WIDTH * robust_sd(values) * np.exp(-decay * np.repeat(np.arange(order), 2)) for decay in decays]
    fit = _fit(rows, values, shape, widths)
    return replace(fit, slopes={rows.kind: basis.columns(theta, order, 1) @ fit.shape}, basis=basis)


def fit_size(
    rows: Rows, theta: np.ndarray, velocity: Smooth, light: Smooth | None, shift_sd: float = PHASE_SHIFT_SD
) -> Smooth:
    """Rows that measure size, as a straight line: size · log₁₀ φ = mean + h ∫v dθ + 2πδ h v. `shape` is (h, 2πδ h)."""
    assert rows.terms is not None
    constant, per_light, per_size = rows.terms
    values, slopes = rows.series.value - constant, {}
    if light is not None and per_light:
        values = values - per_light * (light.mean + light.curve(theta))
        slopes["light"] = per_light * light.curve(theta, 1)
    shape = np.column_stack([velocity.curve(theta, -1), velocity.curve(theta)])
    # A radius that changes by 5% rms sets the scale of h.
    typical = abs(per_size) * 0.02 / (velocity.curve(np.arange(64) * np.pi / 32, -1).std() + 1e-9)
    fit = _fit(rows, values, shape, [typical * np.array([20, 2 * np.pi * shift_sd])])
    return replace(fit, slopes=slopes | {"velocity": fit.shape[0] * shape[:, 1]})


def fit_sizes(rows: dict[str, Rows], theta: dict[str, np.ndarray], curves: dict[str, Smooth]) -> dict[str, Smooth]:
    """`curves` (velocity, and light if there is any), with the fits of the size rows added."""
    sizes = {k: fit_size(r, theta[k], curves["velocity"], curves.get("light")) for k, r in rows.items() if r.terms}
    return curves | sizes


def size_and_swing(rows: dict[str, Rows], fits: dict[str, Smooth]) -> tuple[float, float, float]:
    """φ₀ in mas, and d ln φ / d(∫v dθ) with its error, from all the size rows."""
    estimates = []
    for kind, these in rows.items():
        if these.terms:
            fit, per_size = fits[kind], these.terms[2] / np.log(10)
            mean_square = np.mean(np.square(fit.residuals / these.series.error))
            variances = np.diag(fit.posterior.covariance)[[2, 0]] * mean_square
            estimates.append((np.array([fit.mean, fit.shape[0]]) / per_size, per_size**2 / variances))
    values, weights = np.array(estimates).transpose(1, 0, 2)
    log_size, swing = np.average(values, axis=0, weights=weights)
    return float(np.exp(np.clip(log_size, -30, 30))), float(swing), float(weights[:, 1].sum() ** -0.5)
