"""The signals in a posterior averaged over the counts, and what each implies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from nestcep.comparison import Comparison
from nestcep.errors import Declined
from nestcep.estimators import savage_dickey
from nestcep.orbits import Orbit, Signal, find_windows, group_signals
from nestcep.planets.data.config import Config
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.model.masses import mass_and_axis
from nestcep.results import Summary

SAMPLES = 8000
# A peak in period counts towards a signal from the probability FAINTEST_PEAK. Signals are listed from FAINTEST_SIGNAL.
FAINTEST_PEAK, FAINTEST_SIGNAL = 0.01, 0.1
LIKELY = 0.5
# Curves are averaged over so many samples, or fewer where each needs a Gaussian process solved for many rows.
CURVE_SAMPLES, RESIDUAL_ROWS = 60, 6000
# ln of the Bayes factor from which a transiting planet's mass counts as measured: odds of 20.
MEASURED = 3.0
# The test of a transiting planet's mass skips the models that are less probable than this.
FAINTEST_MODEL = 0.01
UNITS = {"period": "d", "semi_amplitude": "m/s", "eccentricity": "", "minimum_mass": "M⊕", "semi_major_axis": "au"}


def thin(rows: np.ndarray, size: int = CURVE_SAMPLES) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, size).astype(int)]


@dataclass(frozen=True)
class Detection:
    """One signal. `rows` are the samples that hold its main peak, and `slots` its planet in each."""

    probability: float
    rows: np.ndarray
    slots: np.ndarray
    values: dict[str, np.ndarray]
    details: dict[str, Any]

    def summary(self, name: str) -> Summary:
        return Summary.of(self.values[name], unit=UNITS[name])

    def as_dict(self) -> dict[str, Any]:
        summaries = {name: self.summary(name).as_dict() for name in self.values}
        return summaries | {"probability": self.probability} | self.details


class Detections:
    """`elements` (samples, planets, 5) is NaN where a sample has fewer planets. `origins` holds each
    sample's likelihood and parameters."""

    def __init__(self, likelihoods: Mapping[str, Likelihood], result: Comparison, config: Config) -> None:
        self.likelihoods, self.result, self.config = likelihoods, result, config
        largest = list(likelihoods.values())[-1]
        self.noise, self.origins, parts = next(iter(likelihoods.values())).noise, [], []
        for evidence, rows in result.draw(SAMPLES):
            own = likelihoods[evidence.name]
            points = evidence.samples.columns(own.names)[rows]
            self.origins += [(own, point) for point in points]
            missing = len(largest.orbits) - len(own.orbits)
            parts.append(np.pad(own.elements(points), ((0, 0), (0, missing), (0, 0)), constant_values=np.nan))
        self.elements, known = np.concatenate(parts), len(config.transiting)
        size, baseline = len(self.elements), self.noise.baseline
        frequencies = np.where(np.arange(len(largest.orbits)) < known, np.nan, 1 / self.elements[:, :, 0])
        windows = find_windows(frequencies, self.elements[:, :, 1], np.full(size, 1 / size), baseline, FAINTEST_PEAK)
        found = [self._found(s, {}) for s in group_signals(windows, baseline) if s.present.mean() >= FAINTEST_SIGNAL]
        self.drifts = [signal for signal in found if np.median(signal.values["period"]) > baseline]
        self.planets = [
            self._found(Signal([np.full(size, i)]), self._mass_test(p)) for i, p in enumerate(largest.orbits[:known])
        ]
        self.planets += [signal for signal in found if not any(signal is drift for drift in self.drifts)]
        self.planets.sort(key=lambda signal: (-round(signal.probability, 2), np.median(signal.values["period"])))

    def noise_at(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean residuals over some samples, less any Gaussian process's prediction, and the errors with jitter."""
        residuals, variances, size = [], [], CURVE_SAMPLES
        if self.origins[0][0].process:
            size = int(np.clip(RESIDUAL_ROWS / len(self.noise.time), 3, size))
        for likelihood, point in (self.origins[row] for row in thin(rows, size)):
            variances.append(white := likelihood.white_variances(likelihood.settings(point[None])[0]))
            left, spread = likelihood.leave_one_out(point[None])
            residuals.append(left[0] * white / spread[0])
        return np.mean(residuals, axis=0), np.sqrt(np.mean(variances, axis=0))

    def _found(self, signal: Signal, details: dict[str, Any]) -> Detection:
        rows = np.flatnonzero(signal.peaks[0] >= 0)
        slots = signal.peaks[0][rows]
        period, amplitude, e = self.elements[rows, slots, :3].T
        values = {"period": period, "semi_amplitude": amplitude, "eccentricity": e}
        if self.config.stellar_mass is not None:
            relative = self.config.stellar_mass_error / self.config.stellar_mass
            star = self.config.stellar_mass * np.exp(relative * np.random.default_rng(0).standard_normal(len(rows)))
            values["minimum_mass"], values["semi_major_axis"] = mass_and_axis(period, amplitude, e, star)
        aliases = []
        for peak in signal.peaks[1:]:
            periods = self.elements[peak >= 0, peak[peak >= 0], 0]
            aliases.append({"period": float(np.median(periods)), "probability": float(np.mean(peak >= 0))})
        return Detection(
            float(signal.present.mean()), rows, slots, values, {"aliases": aliases, "matches": []} | details
        )

    def _mass_test(self, planet: Orbit) -> dict[str, Any]:
        """ln of the Bayes factor for K > 0 over K = 0, by Savage-Dickey, averaged over the counts."""
        ratio, variance, weight = 0.0, 0.0, 0.0
        for name, evidence in self.result.items():
            if (share := self.result.probabilities[name]) > FAINTEST_MODEL and evidence.model is not None:
                try:
                    null = savage_dickey(evidence.model, evidence.samples, {planet.name("semi_amplitude"): 0.0})
                    part, error = share * np.exp(null.log_z), null.log_z_err
                except Declined:
                    # K = 0 is deep in the tail, so only the samples nearest it say anything, and only roughly.
                    amplitudes = evidence.samples[planet.name("semi_amplitude")]
                    edge = 0.1 * amplitudes.std()
                    prior_mass = float(ndtr(planet.amplitude.to_normal(np.array([edge]), {}))[0])
                    hits = np.sum(amplitudes < edge)
                    part, error = (share * hits / len(amplitudes) / max(prior_mass, 1e-300), 1 / np.sqrt(max(hits, 1)))
                ratio, variance, weight = ratio + part, variance + (part * error) ** 2, weight + share
        log_factor = float(-np.log(ratio / weight)) if ratio else None
        return {
            "name": planet.label,
            "transiting": True,
            "mass_measured": log_factor is None or log_factor > MEASURED,
            "log_bayes_factor": log_factor,
            "log_bayes_factor_err": float(np.sqrt(variance) / ratio) if ratio else None,
        }
