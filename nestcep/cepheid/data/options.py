"""The keys of star.toml that choose the model."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from nestcep.cepheid.data.physics import PROJECTION_ERROR, PROJECTION_LAWS, REDDENING_LAWS, RELATIONS, Physics
from nestcep.errors import InputError, unknown
from nestcep.readers import PriorSpec, Section, key

NonNegative = Annotated[float, Field(ge=0)]
Phase = Annotated[float, Field(ge=0, le=1)]
MAX_ORDER = 30
LOWER_CASE = BeforeValidator(lambda name: name.lower().replace("_", "-") if isinstance(name, str) else name)


def _colour(name: Any) -> Any:
    spellings = {"vk": "V-K", "vr": "V-R", "none": "none"}
    if name is not None and key(str(name)) not in spellings:
        raise ValueError(unknown("colour", name, spellings.values()))
    return name and spellings[key(name)]


def _law(laws: dict[str, Any]) -> BeforeValidator:
    def check(value: Any) -> Any:
        if isinstance(value, str) and key(value) not in laws:
            raise ValueError(unknown("name", value, laws))
        return key(value) if isinstance(value, str) else value

    return BeforeValidator(check)


class Relation(Section):
    """F_V = a + b · colour₀."""

    a: float
    b: Annotated[float, Field(lt=0)]
    a_error: NonNegative = 0
    b_error: NonNegative = 0


class Reddening(Section):
    """A_V, A_K and E(V−R), per E(B−V)."""

    v: NonNegative
    k: NonNegative = REDDENING_LAWS["storm2011"][1]
    v_r: NonNegative = REDDENING_LAWS["storm2011"][2]


class Options(Section):
    """How to analyse a star. docs/cepheids.md describes each key."""

    preset: Literal["default", "basic"] = "default"
    method: Annotated[Literal["nested", "rjmcmc", "bisector"], LOWER_CASE] = "nested"
    basis: Annotated[Literal["fourier", "wavelet", "both"], LOWER_CASE] = "fourier"
    coefficient_prior: Annotated[Literal["g", "expected-posterior", "decaying"] | None, LOWER_CASE] = None
    colour: Annotated[str | None, BeforeValidator(_colour)] = None
    v_r_system: Annotated[Literal["johnson"] | None, LOWER_CASE] = None
    relation: Annotated[str | Relation | None, _law(RELATIONS["V-K"] | RELATIONS["V-R"])] = None
    projection: Annotated[PositiveFloat | str, _law(PROJECTION_LAWS)] = "trahin2021"
    projection_error: NonNegative = PROJECTION_ERROR
    reddening: Annotated[str | Reddening, _law(REDDENING_LAWS)] = "storm2011"
    ebv_error: NonNegative | None = None
    phase_cut: tuple[Phase, Phase] | None = None
    parallax: PositiveFloat | None = None
    parallax_error: PositiveFloat | None = None
    limb_darkening: Annotated[float, Field(ge=1, le=1.3)] = 1.0
    binary: bool = False
    max_order: Annotated[int, Field(ge=1, le=MAX_ORDER)] | None = None
    priors: dict[str, PriorSpec] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _consistent(self) -> "Options":
        if (self.parallax is None) != (self.parallax_error is None):
            raise ValueError("parallax and parallax_error (both in mas) go together. Give both.")
        if self.method != "nested" and self.basis == "both":
            raise ValueError(f'basis = "both" compares evidences, which {self.method} does not give. Choose one basis.')
        if self.method != "nested" and self.binary:
            raise ValueError(
                f'binary = true needs evidences, which {self.method} does not give. Use method = "nested".'
            )
        if self.method == "bisector" and self.parallax is not None:
            raise ValueError('the traditional fit cannot use a parallax. Leave it out, or use method = "nested".')
        return self

    @property
    def prior_of_coefficients(self) -> str:
        return self.coefficient_prior or ("g" if self.preset == "basic" else "decaying")

    def relation_for(self, colour: str) -> Relation:
        if isinstance(self.relation, Relation):
            return self.relation
        known = RELATIONS.get(colour, RELATIONS["V-K"])
        if self.relation is not None and self.relation not in known:
            raise InputError(f"for {colour}, {unknown('relation', self.relation, known)}")
        a, b, a_error, b_error = known[self.relation or next(iter(known))]
        return Relation(a=a, b=b, a_error=a_error, b_error=b_error)

    def physics(self, colour: str, period: float, ebv: float) -> Physics:
        relation, law = self.relation_for(colour), self.reddening
        constant, slope = PROJECTION_LAWS[self.projection] if isinstance(self.projection, str) else (self.projection, 0)
        reddening = REDDENING_LAWS[law] if isinstance(law, str) else (law.v, law.k, law.v_r)
        return Physics(colour, relation.a, relation.b, float(constant + slope * np.log10(period)), ebv, reddening)
