"""A star's curves in one basis, with the sums and quick fits that its models of all orders share."""

from functools import cached_property

import numpy as np

from nestcep.cepheid.curves.bases import CURVES, FOURIER, Basis
from nestcep.cepheid.curves.smooth import Smooth, fit_curve
from nestcep.cepheid.data.options import MAX_ORDER
from nestcep.cepheid.data.rows import phase_terms
from nestcep.cepheid.model.coefficient_priors import coefficient_prior
from nestcep.cepheid.model.stretches import Stretches, sum_stretches
from nestcep.cepheid.pilot.prepared import StarData
from nestcep.errors import InputError
from nestcep.numerics import harmonics
from nestcep.priors import GPrior

BASIC_MAX_ORDER = 12
# Without a pilot, the pulsation is first fitted at this order.
BASIC_PULSATION_ORDER = 6


class Expansion:
    """`highest_orders` holds the highest order that each curve's phases can bear, and `phase_terms` those of
    `rows.phase_terms` for each kind of row and curve."""

    def __init__(self, data: StarData, basis: Basis = FOURIER) -> None:
        self.data, self.basis, self._fits = data, basis, dict[tuple[str, int], tuple[Smooth, GPrior]]()
        most = data.star.options.max_order or (BASIC_MAX_ORDER if data.is_basic else MAX_ORDER)
        curves = [kind for kind in CURVES if kind in data.rows]
        self.highest_orders = {kind: harmonics.highest_order(data.theta[kind], most, basis.columns) for kind in curves}
        pairs = [(kind, curve) for kind, rows in data.rows.items() for curve in curves if rows.terms or curve == kind]
        self.phase_terms = {pair: phase_terms(data.rows, data.ephemeris.epoch, *pair) for pair in pairs}

    def __getstate__(self) -> dict[str, object]:
        """Workers need no quick fits, which are most of the bulk."""
        return {name: value for name, value in vars(self).items() if name != "stretches"} | {"_fits": {}}

    def timing(self, kind: str, curve: str) -> np.ndarray:
        """(n, 3): a kind of row's phase in cycles from the basis's origin, and its phase terms on a curve."""
        terms = self.phase_terms[kind, curve if curve in self.data.rows else "velocity"]
        return np.column_stack([(self.data.theta[kind] - self.basis.origin) / (2 * np.pi), terms])

    @cached_property
    def stretches(self) -> dict[str, Stretches]:
        """Each curve's rows, summed over stretches of time. An orbit moves every velocity by its own amount, so a
        binary's velocities are not merged."""
        rows, binary = self.data.rows, self.data.star.options.binary
        return {
            kind: sum_stretches(rows[kind], self.timing(kind, kind), order, merge=kind == "light" or not binary)
            for kind, order in self.highest_orders.items()
        }

    def fit(self, kind: str, order: int) -> tuple[Smooth, GPrior]:
        """A quick fit of one curve, and the prior of its coefficients."""
        if not 1 <= order <= self.highest_orders[kind]:
            raise InputError(f"the {kind} order of {self.data.star.name} must be 1 to {self.highest_orders[kind]}.")
        if (kind, order) not in self._fits:
            smooth = fit_curve(self.data.rows[kind], self.data.theta[kind], order, basis=self.basis)
            name, errors = self.data.star.options.prior_of_coefficients, self.data.rows[kind].series.error
            prior = coefficient_prior(name, kind, smooth.design[:, : 2 * order], errors)
            self._fits[kind, order] = smooth, prior
        return self._fits[kind, order]

    @property
    def pulsation_order(self) -> int:
        """An order of the velocity curve that leaves little of the pulsation."""
        order = BASIC_PULSATION_ORDER if self.data.is_basic else self.data.seen_orders["velocity"] + 1
        return min(order, self.highest_orders["velocity"])
