"""A star's models, one for each pair of orders."""

from functools import partial
from typing import Any

import numpy as np

from nestcep.cepheid.curves.smooth import Smooth, fit_sizes, size_and_swing
from nestcep.cepheid.data.physics import angular_gain
from nestcep.cepheid.data.star import Star
from nestcep.cepheid.model.binary import ORBIT, with_angles
from nestcep.cepheid.model.collapsed import CollapsedLikelihood, linear_priors
from nestcep.cepheid.model.full import FullLikelihood
from nestcep.cepheid.model.priors import COLLAPSED_NORMALS
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.preparation import Prepared
from nestcep.cepheid.search.companion import TUNING, Companion, Velocities, explore_binary
from nestcep.cepheid.search.distance import explore_star
from nestcep.errors import InputError
from nestcep.model import Collapsed, Model, NamedPriors
from nestcep.priors import Prior

# A radius change seen at fewer errors than this leaves room for a second mode, far away.
SECURE_DETECTION = 8
# A guess beyond |z| = OUTSIDE_Z lies outside a user's prior, and starts at |z| = EDGE_Z instead.
OUTSIDE_Z, EDGE_Z = 8, 2


def model_name(setup: Setup, orders: dict[str, int], binary: bool = False) -> str:
    name = ", ".join(f"{kind} {order}" for kind, order in orders.items())
    return name + (", wavelet" if setup.expansion.basis.name == "wavelet" else "") + (", binary" if binary else "")


def model_labels(setup: Setup, orders: dict[str, int], binary: bool = False) -> dict[str, int | str]:
    labels: dict[str, int | str] = {f"{kind}_order": order for kind, order in orders.items()}
    if setup.data.star.options.basis != "fourier":
        labels["basis"] = setup.expansion.basis.name
    return labels | ({"companions": int(binary)} if setup.data.star.options.binary else {})


def sampled_priors(setup: Setup, orders: dict[str, int], binary: bool = False) -> dict[Any, Prior]:
    priors = {name: prior for name, prior in setup.priors.items() if name not in COLLAPSED_NORMALS + ORBIT}
    priors |= {f"tau_{kind}": setup.scale_prior(kind, order) for kind, order in orders.items()}
    return priors | with_angles(setup.priors) if binary else priors


def _starts(setup: Setup, orders: dict[str, int], fits: dict[str, Smooth]) -> np.ndarray:
    """Starting points z: one from the quick fits, and a distant one too if they barely detect the change in size."""
    joint = NamedPriors(priors := sampled_priors(setup, orders))
    guess = dict(zip(joint.names, joint.from_normal(np.zeros((1, len(priors))))[0], strict=True))
    far = guess["distance_statistical"]
    for kind, fit in fits.items():
        guess[f"sigma_{kind}"] = np.sqrt(np.mean(np.square(fit.residuals / setup.data.rows[kind].series.error)))
        if kind in orders:
            guess[f"tau_{kind}"] = setup.expansion.fit(kind, orders[kind])[1].best_scale(fit.shape)
    guess["phi0"], swing, swing_error = size_and_swing(setup.data.rows, fits)
    per_parsec = angular_gain(setup.data.ephemeris.period, setup.data.physics.projection, 1.0)
    guess["distance_statistical"] = per_parsec / (guess["phi0"] * min(swing, -swing_error))
    guesses = [guess]
    if (parallax := setup.data.star.options.parallax) is not None:
        projection = setup.data.physics.projection * 1000 / parallax / guess["distance_statistical"]
        guess |= {"p": projection, "distance_statistical": 1000 / parallax}
    elif swing > -SECURE_DETECTION * swing_error:
        guesses.append(guess | {"distance_statistical": max(far, 10 * guess["distance_statistical"])})
    with np.errstate(invalid="ignore", divide="ignore"):
        z = np.nan_to_num(joint.to_normal(np.array([list(g.values()) for g in guesses])))
    return np.where(np.abs(z) > OUTSIDE_Z, EDGE_Z * np.sign(z), z)


def _search(setup: Setup, orders: dict[str, int], companion: Companion | None) -> dict[str, Any]:
    """The options of `Model` that say how to explore it."""
    curves = {kind: setup.expansion.fit(kind, order)[0] for kind, order in orders.items()}
    starts = _starts(setup, orders, fit_sizes(setup.data.rows, setup.data.theta, curves))
    joint = NamedPriors(sampled_priors(setup, orders, companion is not None))
    if companion is None:
        return {"explorer": partial(explore_star, starts), "starts": joint.from_normal(starts)}
    orbit = companion.mixtures[0]
    start = joint.from_normal(np.append(starts[0], orbit.means[orbit.weights.argmax(), 1:])[None])
    velocities = Velocities(setup, orders["velocity"])
    return {"explorer": partial(explore_binary, companion, velocities, starts), "starts": start, "tuning": TUNING}


def collapsed_likelihood(setup: Setup, orders: dict[str, int], binary: bool = False) -> CollapsedLikelihood:
    names = NamedPriors(sampled_priors(setup, orders, binary)).names
    return CollapsedLikelihood(setup, orders, names, setup.expansion.fit("velocity", orders["velocity"])[0].shape)


def collapsed_model(setup: Setup, orders: dict[str, int], companion: Companion | None = None) -> Model:
    """The model that is sampled: about nine parameters, whatever the `orders` (by curve)."""
    binary = companion is not None
    likelihood = collapsed_likelihood(setup, orders, binary)
    return Model(
        model_name(setup, orders, binary),
        sampled_priors(setup, orders, binary),
        likelihood,
        vectorized=True,
        pointwise=likelihood.full.pointwise,
        **_search(setup, orders, companion),
        collapsed=Collapsed(likelihood.linear, likelihood.draw, likelihood.full),
        nests={
            model_name(setup, orders | {kind: order - 1}, binary): partial(likelihood.log_null_ratio, kind)
            for kind, order in orders.items()
            if order > 1
        },
        labels=model_labels(setup, orders, binary),
    )


def build_model(star: Star, velocity_order: int, light_order: int = 0, *, collapsed: bool = True) -> Model:
    """One model of a star, as its options define it. With `collapsed=False` every coefficient is sampled."""
    if star.options.basis == "both":
        raise InputError('one model has one basis. Set basis to "fourier" or "wavelet".')
    prepared = Prepared.of(star)
    setup, binary = prepared.setups[star.options.basis], star.options.binary
    orders = {"velocity": velocity_order} | ({"light": light_order} if "light" in setup.data.rows else {})
    if collapsed:
        return collapsed_model(setup, orders, prepared.companion)
    priors = sampled_priors(setup, orders, binary) | linear_priors(setup, orders)
    likelihood = FullLikelihood(setup, NamedPriors(priors).names)
    name, labels = model_name(setup, orders, binary), model_labels(setup, orders, binary)
    return Model(name, priors, likelihood, vectorized=True, pointwise=likelihood.pointwise, labels=labels)
