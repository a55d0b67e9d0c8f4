"""All that the likelihoods of one star in one basis are built from."""

from dataclasses import dataclass

from nestcep.cepheid.model.coefficient_priors import DECAYING_ORDER_ODDS, trained_scale
from nestcep.cepheid.model.expansion import Expansion
from nestcep.cepheid.pilot.prepared import StarData
from nestcep.priors import Prior


@dataclass(frozen=True)
class Setup:
    data: StarData
    priors: dict[str, Prior]
    expansion: Expansion

    @property
    def order_odds(self) -> float:
        """The prior odds of each order against the one below."""
        return DECAYING_ORDER_ODDS if self.data.star.options.prior_of_coefficients == "decaying" else 1.0

    def scale_prior(self, kind: str, order: int) -> Prior:
        """The prior of a curve's τ."""
        options = self.data.star.options
        if options.prior_of_coefficients == "expected-posterior" and f"tau_{kind}" not in options.priors:
            return trained_scale(kind, order, self.data.rows[kind].series.error)
        return self.priors[f"tau_{kind}"]
