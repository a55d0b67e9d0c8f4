"""The keys of a planet analysis's config file. docs/planets.md describes each."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, model_validator

from nestcep.priors import Normal, Uniform
from nestcep.readers import Layout, PriorSpec, Section

MAX_PLANETS = 10


class Priors(Section):
    period: PriorSpec | None = None
    semi_amplitude: PriorSpec | None = None
    eccentricity: PriorSpec | None = None
    jitter: PriorSpec | None = None
    offset: PriorSpec | None = None
    trend: PriorSpec | None = None
    regressor: PriorSpec | None = None
    degrees_of_freedom: PriorSpec | None = None

    @model_validator(mode="after")
    def _suit_their_parameters(self) -> "Priors":
        for name, spec in self:
            if spec is None:
                continue
            if name in ("offset", "regressor"):
                if type(spec.build()) not in (Normal, Uniform):
                    raise ValueError(f"{name} is integrated out, so its prior must be normal or uniform.")
                continue
            low, high = spec.build().transform([1e-12, 1 - 1e-12])
            least = {"period": 1e-3, "degrees_of_freedom": 1}.get(name, 0)
            if low < least or (name == "eccentricity" and high > 1):
                limits = "within 0 to 1" if name == "eccentricity" else f"above {least:g}"
                raise ValueError(f"the prior of {name} must stay {limits}.")
        return self


class GaussianProcess(Section):
    """Each is a number to fix it, a prior, or left out for the default prior."""

    kernel: Literal["dense", "mep"] = "dense"
    amplitude: PositiveFloat | PriorSpec | None = None
    period: PositiveFloat | PriorSpec | None = None
    decay: PositiveFloat | PriorSpec | None = None
    smoothness: PositiveFloat | PriorSpec | None = None


class Transiting(Section):
    name: str
    period: PositiveFloat
    conjunction: float
    period_error: PositiveFloat = 1e-6
    conjunction_error: PositiveFloat = 1e-4
    circular: bool = False


class Config(Layout):
    name: str | None = None
    simultaneous: bool = False
    stellar_mass: PositiveFloat | None = None
    stellar_mass_error: Annotated[float, Field(ge=0)] = 0
    max_planets: Annotated[int, Field(ge=0, le=MAX_PLANETS)] | None = None
    count_prior: Annotated[list[PositiveFloat], Field(min_length=1)] | None = None
    period_windows: list[tuple[PositiveFloat, PositiveFloat]] = []  # noqa: RUF012
    dynamics: Literal["keplerian", "nbody"] = "keplerian"
    noise: Literal["student-t", "gaussian"] | None = None
    trend: Literal[0, 1, 2, 3] = 2
    regressors: list[int | str] = []  # noqa: RUF012
    priors: Priors = Priors()
    gp: GaussianProcess | None = None
    transiting: Annotated[list[Transiting], Field(max_length=MAX_PLANETS)] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        if any(low >= high for low, high in self.period_windows):
            raise ValueError("each of period_windows is [shortest, longest], in days.")
        if len({planet.name for planet in self.transiting}) < len(self.transiting):
            raise ValueError("each transiting planet needs its own name.")
        if self.dynamics == "nbody" and self.stellar_mass is None:
            raise ValueError('dynamics = "nbody" needs stellar_mass, in solar masses.')
        if self.noise == "student-t" and self.gp is not None:
            raise ValueError('a Gaussian process has Gaussian noise. Remove [gp], or noise = "student-t".')
        return self

    @property
    def heavy_tails(self) -> bool:
        """Whether the noise is Student-t, as it is by default where there is no Gaussian process."""
        return self.gp is None and self.noise != "gaussian"
