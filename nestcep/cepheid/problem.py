"""What all the models of one star share: rows with their final errors, the ephemeris, constants and priors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nestcep import harmonics
from nestcep.cepheid.bases import CURVES, FOURIER, Basis, Wavelets
from nestcep.cepheid.binary import orbit_priors
from nestcep.cepheid.coefficient_priors import DECAYING_ORDER_ODDS, coefficient_prior, trained_scale
from nestcep.cepheid.distance_priors import SCALE_HEIGHT, SCALE_HEIGHT_SD, DiskAndBeyond, ExponentialDisk
from nestcep.cepheid.options import MAX_ORDER
from nestcep.cepheid.orbit_search import OrbitSearch, Velocities, search_orbit
from nestcep.cepheid.physics import Physics
from nestcep.cepheid.pilot import Pilot, run_pilot
from nestcep.cepheid.rows import (
    DECADE,
    FEWEST_ROWS,
    TYPICAL_ERROR,
    Ephemeris,
    Rows,
    build_rows,
    choose_colour,
    phase_terms,
)
from nestcep.cepheid.smooth import PHASE_SHIFT_SD, Smooth, fit_curve
from nestcep.cepheid.star import Star
from nestcep.cepheid.stretches import Stretches, sum_stretches
from nestcep.errors import InputError, unknown
from nestcep.priors import GPrior, LogUniform, Normal, Prior, TruncatedNormal, Uniform

BASIC_MAX_ORDER = 12
# The prior width of the phase correction, in cycles per decade and per decade squared.
PHASE_CORRECTION_SD = 0.2
COLLAPSED_NORMALS = ("mean_velocity", "mean_light")


@dataclass(frozen=True, eq=False)
class Problem:
    """`pilot` is None in the basic preset, which has a fixed ephemeris and no offsets."""

    star: Star
    physics: Physics
    rows: dict[str, Rows]
    ephemeris: Ephemeris
    pilot: Pilot | None
    orbit: OrbitSearch | None = None
    basis: Basis = FOURIER
    _curves: dict[tuple[str, int], tuple[Smooth, GPrior]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, star: Star) -> "Problem":
        problem = cls._weighed(star, 0.0)
        if not star.options.binary:
            return problem
        # An orbit passes for scatter and offsets, so the rows are weighed again without it.
        for _ in range(2 if problem.pilot else 0):
            problem = cls._weighed(star, problem._search_orbit().curve)
        return replace(problem, orbit=problem._search_orbit())

    @classmethod
    def _weighed(cls, star: Star, orbit: np.ndarray | float) -> "Problem":
        physics = star.options.physics(choose_colour(star), star.period, star.ebv)
        rows, pilot = build_rows(star, physics), None
        ephemeris = Ephemeris(float(star.velocities.time.min()) if star.epoch is None else star.epoch, star.period)
        for these in rows.values():
            if not harmonics.highest_order(ephemeris.angle(these.series.time), 1):
                raise InputError(
                    f"{these.series.origin}: too few {these.label} rows at different phases. A curve needs at least "
                    f"{FEWEST_ROWS}. Add rows, or check the period."
                )
        if star.options.preset == "basic":
            rows = {k: r.with_errors(np.nan_to_num(r.series.error, nan=TYPICAL_ERROR[k])) for k, r in rows.items()}
        else:
            pilot = run_pilot(star, rows | {"velocity": rows["velocity"].with_values(star.velocities.value - orbit)})
            rows = pilot.rows | {"velocity": pilot.rows["velocity"].with_values(star.velocities.value)}
            ephemeris = pilot.ephemeris
        if star.options.phase_cut is not None and "colour" in rows:
            if pilot is None and star.epoch is None:
                raise InputError(f"{star.name}: phase_cut in the basic preset needs the epoch of maximum light.")
            rows = rows | {"colour": _cut(rows["colour"], ephemeris, *star.options.phase_cut)}
        return cls(star, physics, rows, ephemeris, pilot)

    def _search_orbit(self) -> OrbitSearch:
        return search_orbit(Velocities(self.rows["velocity"], self._pulsation, self.priors))

    @property
    def _pulsation(self) -> Smooth:
        order = min(self.pilot.orders["velocity"] + 1 if self.pilot else 6, self.highest_orders["velocity"])
        return self.curve("velocity", order)[0]

    @cached_property
    def variants(self) -> dict[str, "Problem"]:
        """This problem in each basis that the options ask for, by name."""
        variants, wanted = {"fourier": self}, self.star.options.basis
        if wanted != "fourier":
            grid = np.linspace(0, 2 * np.pi, 500, endpoint=False)
            variants["wavelet"] = replace(self, basis=Wavelets(float(grid[self._pulsation.curve(grid, 1).argmin()])))
        return {name: problem for name, problem in variants.items() if wanted in (name, "both")}

    def variant(self, labels: Mapping[str, int | str]) -> "Problem":
        """The one that a model's labels name."""
        return self.variants[str(labels.get("basis", "fourier"))]

    def __getstate__(self) -> dict[str, object]:
        """Workers need no quick fits, which are most of the bulk."""
        return {name: value for name, value in vars(self).items() if name not in ("variants", "stretches")} | {
            "_curves": {}
        }

    @cached_property
    def theta(self) -> dict[str, np.ndarray]:
        return {kind: self.ephemeris.angle(rows.series.time) for kind, rows in self.rows.items()}

    @cached_property
    def highest_orders(self) -> dict[str, int]:
        """The highest order that each curve can bear."""
        most = self.star.options.max_order or (BASIC_MAX_ORDER if self.pilot is None else MAX_ORDER)
        return {
            kind: harmonics.highest_order(self.theta[kind], most, self.basis.columns)
            for kind in CURVES
            if kind in self.rows
        }

    @cached_property
    def phase_terms(self) -> dict[tuple[str, str], np.ndarray]:
        """`rows.phase_terms` for each kind of row and curve."""
        pairs = (
            (kind, curve)
            for kind, rows in self.rows.items()
            for curve in self.highest_orders
            if rows.terms or curve == kind
        )
        return {pair: phase_terms(self.rows, self.ephemeris.epoch, *pair) for pair in pairs}

    def timing(self, kind: str, curve: str) -> np.ndarray:
        """(n, 3): a kind of row's phase in cycles from the basis's origin, and its phase terms on a curve."""
        terms = self.phase_terms[kind, curve if curve in self.rows else "velocity"]
        return np.column_stack([(self.theta[kind] - self.basis.origin) / (2 * np.pi), terms])

    @cached_property
    def stretches(self) -> dict[str, Stretches]:
        """Each curve's. An orbit moves every velocity by its own amount, so then those are not merged."""
        return {
            kind: sum_stretches(
                self.rows[kind], self.timing(kind, kind), order, merge=kind == "light" or not self.star.options.binary
            )
            for kind, order in self.highest_orders.items()
        }

    def curve(self, kind: str, order: int) -> tuple[Smooth, GPrior]:
        """A quick fit of one curve, and the prior of its coefficients."""
        if not 1 <= order <= self.highest_orders[kind]:
            raise InputError(f"the {kind} order of {self.star.name} must be 1 to {self.highest_orders[kind]}.")
        if (kind, order) not in self._curves:
            smooth = fit_curve(self.rows[kind], self.theta[kind], order, basis=self.basis)
            name, errors = self.star.options.prior_of_coefficients, self.rows[kind].series.error
            prior = coefficient_prior(name, kind, smooth.design[:, : 2 * order], errors)
            self._curves[kind, order] = smooth, prior
        return self._curves[kind, order]

    @property
    def order_odds(self) -> float:
        """The prior odds of each order against the one below."""
        return DECAYING_ORDER_ODDS if self.star.options.prior_of_coefficients == "decaying" else 1.0

    def scale_prior(self, kind: str, order: int) -> Prior:
        """The prior of a curve's τ."""
        options = self.star.options
        if options.prior_of_coefficients == "expected-posterior" and f"tau_{kind}" not in options.priors:
            return trained_scale(kind, order, self.rows[kind].series.error)
        return self.priors[f"tau_{kind}"]

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The priors that do not depend on the orders, with the user's in place of the defaults."""
        options, basic = self.star.options, self.pilot is None
        priors: dict[str, Prior] = {}
        if basic and "distance" not in options.priors:
            priors["scale_height"] = Normal(SCALE_HEIGHT, SCALE_HEIGHT_SD)
        priors["distance_statistical"] = (
            ExponentialDisk(self.star.latitude, "scale_height") if basic else DiskAndBeyond(self.star.latitude)
        )
        priors |= {"phi0": LogUniform(1e-3 if basic else 1e-5, 10), "phase_shift": Normal(0, PHASE_SHIFT_SD)}
        priors |= {f"sigma_{kind}": LogUniform(0.05, 20) for kind in self.rows}
        priors |= {"tau_velocity": LogUniform(0.1, 100), "mean_velocity": Normal(0, 200)}
        if "light" in self.rows:
            priors |= {"tau_light": LogUniform(1e-3, 3), "mean_light": Normal(10, 10)}
        if options.parallax is not None:
            priors["p"] = Uniform(0.3, 3)
        if not basic:
            # Over a short span, it is the pilot's period that is uncertain.
            reach = max(np.abs(r.series.time - self.ephemeris.epoch).max() for r in self.rows.values()) / DECADE
            priors["phase_rate"] = Normal(0, PHASE_CORRECTION_SD / min(reach, 1))
            priors["phase_curvature"] = Normal(0, PHASE_CORRECTION_SD)
        if options.binary:
            priors |= orbit_priors(self.star.period)
        spelling = {"distance": "distance_statistical", "angular_diameter": "phi0", "projection_factor": "p"}
        for name, spec in options.priors.items():
            if (parameter := spelling.get(name, name)) not in priors:
                known = [next((said for said, own in spelling.items() if own == p), p) for p in priors]
                raise InputError(f"{self.star.name}, [priors]: {unknown('parameter', name, known)}")
            priors[parameter] = _checked(name, spec.build(), self.star.name)
        return priors


def _checked(name: str, prior: Prior, star: str) -> Prior:
    """The user's prior, cut at zero if the parameter is positive."""
    if name in COLLAPSED_NORMALS and type(prior) is not Normal:
        raise InputError(f"{star}, [priors]: {name} is integrated out, so its prior must be normal.")
    if name not in (*COLLAPSED_NORMALS, "phase_shift", "phase_rate", "phase_curvature"):
        if type(prior) is Normal:
            return TruncatedNormal(prior.arguments[0], prior.arguments[1], 0.0)
        if prior.transform([1e-12])[0] < 0:
            raise InputError(f"{star}, [priors]: {name} is positive, but its prior {prior!r} reaches below zero.")
    return prior


def _cut(rows: Rows, ephemeris: Ephemeris, start: float, end: float) -> Rows:
    """Without the phases from `start` to `end`, which may wrap through 1."""
    kept = (ephemeris.angle(rows.series.time) / (2 * np.pi) - start) % 1 >= (
        end - start if end >= start else end - start + 1
    )
    if kept.sum() < FEWEST_ROWS:
        raise InputError(f"{rows.series.origin}: phase_cut leaves too few {rows.label} rows ({kept.sum()}). Narrow it.")
    remaining = np.unique(rows.source_index[kept]) if len(rows.offset_sd) else slice(None)
    return replace(rows, series=rows.series.take(kept), offset_sd=rows.offset_sd[remaining])
