"""One fit that stands for the posterior, on which the checks of the fit and the detection limits are made."""

from dataclasses import dataclass

import numpy as np

from nestcep.model import Precision
from nestcep.orbits import Setting, orbit_velocities, student_trust
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.report.detections import LIKELY, Detection, Detections, thin

# The step of a finite difference, as a share of each element's width.
NUDGE = 1e-4


@dataclass(frozen=True)
class TypicalFit:
    """The `signals` that are likely, and the mean of each one's curve (signals, rows). `left` (rows,) is what they
    leave of the velocities, linear terms included. `precision` is that of the noise at its median `settings`, with the
    linear terms integrated out. `residuals` and `errors` (rows,) are from the whole averaged model, jitter included."""

    likelihood: Likelihood
    signals: list[Detection]
    elements: np.ndarray
    curves: np.ndarray
    left: np.ndarray
    settings: np.ndarray
    precision: Precision
    residuals: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, detections: Detections) -> "TypicalFit":
        likelihood = detections.likelihoods[detections.result.best.name]
        signals = [signal for signal in detections.planets + detections.drifts if signal.probability > LIKELY]
        orbits = [detections.elements[thin(signal.rows), thin(signal.slots)][:, None] for signal in signals]
        curves = np.reshape(
            [orbit_velocities(likelihood.time, own).mean(axis=0) for own in orbits], (-1, len(likelihood.time))
        )
        origins = [detections.origins[row] for row in thin(np.arange(len(detections.origins)))]
        settings = np.median([own.settings(point[None])[0] for own, point in origins], axis=0)
        residuals, errors = detections.noise_at(np.arange(len(detections.origins)))
        trust = 1.0 if np.isinf(nu := settings[Setting.DEGREES]) else student_trust(nu, (residuals / errors) ** 2)
        # Orbits that pull on each other are no Keplerians, so what the Keplerians leave is not what they leave.
        moved = np.mean(
            [
                own.velocities(p[None], own.time) - orbit_velocities(own.time, own.elements(p[None]))
                for own, p in origins
            ],
            axis=0,
        )[0]
        elements = np.reshape([own[np.argsort(own[:, 0, 0])[len(own) // 2], 0] for own in orbits], (-1, 5))
        left = likelihood.values - curves.sum(axis=0) - moved
        return cls(
            likelihood,
            signals,
            elements,
            curves,
            left,
            settings,
            likelihood.precision(settings, trust),
            residuals,
            errors,
        )

    def with_signals_free(self) -> Precision:
        """The precision once the signals' elements are integrated out too, as linear terms."""
        slopes, time = [], self.likelihood.time
        for orbit in self.elements:
            widths = np.array([orbit[0] ** 2 / self.likelihood.baseline, orbit[1], 0.2, 1, 1])
            curves = orbit_velocities(time, (orbit + NUDGE * np.vstack([np.zeros(5), np.diag(widths)]))[:, None])
            slopes.append((curves[1:] - curves[0]) / NUDGE)
        return self.precision.freed(np.vstack(slopes)) if slopes else self.precision


def sinusoid_fits(
    time: np.ndarray, precision: Precision, values: np.ndarray, frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """XᵀP y (n, 2) and XᵀP X (n, 2, 2), where X holds the cosine and sine at each of the `frequencies` (n,)."""
    angles = 2 * np.pi * np.outer(frequencies, time)
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    pulled = precision.weigh(waves)
    return pulled @ values, pulled @ waves.transpose(0, 2, 1) + 1e-9 * precision.diagonal.sum() * np.eye(2)
