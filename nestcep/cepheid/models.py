"""A star's models, one for each pair of orders."""

from functools import partial
from typing import Any

import numpy as np

from nestcep.cepheid.binary import ORBIT, with_angles
from nestcep.cepheid.collapsed import CollapsedLikelihood, linear_priors
from nestcep.cepheid.distance_search import explore_star
from nestcep.cepheid.full import FullLikelihood
from nestcep.cepheid.orbit_search import Velocities, explore_binary
from nestcep.cepheid.physics import angular_gain
from nestcep.cepheid.problem import COLLAPSED_NORMALS, Problem
from nestcep.cepheid.smooth import Smooth, fit_sizes, size_and_swing
from nestcep.cepheid.star import Star
from nestcep.errors import InputError
from nestcep.model.joint_prior import NamedPriors
from nestcep.model.model import Collapsed, Model
from nestcep.priors import Prior

# A radius change seen at fewer errors than this leaves room for a second mode, far away.
SECURE_DETECTION = 8


def model_name(problem: Problem, orders: dict[str, int], binary: bool = False) -> str:
    extras = ["wavelet"] * (problem.basis.name == "wavelet") + ["binary"] * binary
    return ", ".join([*(f"{kind} {order}" for kind, order in orders.items()), *extras])


def model_labels(problem: Problem, orders: dict[str, int], binary: bool = False) -> dict[str, int | str]:
    labels: dict[str, int | str] = {f"{kind}_order": order for kind, order in orders.items()}
    if problem.star.options.basis != "fourier":
        labels["basis"] = problem.basis.name
    return labels | ({"companions": int(binary)} if problem.star.options.binary else {})


def sampled_priors(problem: Problem, orders: dict[str, int], binary: bool = False) -> dict[Any, Prior]:
    priors = {name: prior for name, prior in problem.priors.items() if name not in COLLAPSED_NORMALS + ORBIT}
    priors |= {f"tau_{kind}": problem.scale_prior(kind, order) for kind, order in orders.items()}
    return priors | with_angles(problem.priors) if binary else priors


def _starts(problem: Problem, orders: dict[str, int], fits: dict[str, Smooth]) -> np.ndarray:
    """z from the quick fits, and a far-away one too if they barely see the star change size."""
    joint = NamedPriors(priors := sampled_priors(problem, orders))
    guess = dict(zip(joint.names, joint.from_normal(np.zeros((1, len(priors))))[0], strict=True))
    far = guess["distance_statistical"]
    for kind, fit in fits.items():
        guess[f"sigma_{kind}"] = np.sqrt(np.mean(np.square(fit.fit.residuals / problem.rows[kind].series.error)))
        if kind in orders:
            guess[f"tau_{kind}"] = np.sqrt(np.mean(np.square(problem.curve(kind, orders[kind])[1].root @ fit.shape)))
    guess["phi0"], swing, swing_error = size_and_swing(problem.rows, fits)
    per_parsec = angular_gain(problem.ephemeris.period, problem.physics.projection, 1.0)
    guess["distance_statistical"] = per_parsec / (guess["phi0"] * min(swing, -swing_error))
    guesses = [guess]
    if (parallax := problem.star.options.parallax) is not None:
        projection = problem.physics.projection * 1000 / parallax / guess["distance_statistical"]
        guess |= {"p": projection, "distance_statistical": 1000 / parallax}
    elif swing > -SECURE_DETECTION * swing_error:
        guesses.append(guess | {"distance_statistical": max(far, 10 * guess["distance_statistical"])})
    return _within_prior(joint, guesses)


def _within_prior(joint: NamedPriors, guesses: list[dict[str, Any]]) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        z = np.nan_to_num(joint.to_normal(np.array([list(g.values()) for g in guesses])))
    # A guess outside a user's prior starts near its edge instead.
    return np.where(np.abs(z) > 8, 2 * np.sign(z), z)


def _search(problem: Problem, orders: dict[str, int], fits: dict[str, Smooth], binary: bool) -> dict[str, Any]:
    """The options of `Model` that say how to explore it."""
    starts, joint = _starts(problem, orders, fits), NamedPriors(sampled_priors(problem, orders))
    if not binary or problem.orbit is None:
        return {"explorer": partial(explore_star, starts), "starts": joint.from_normal(starts)}
    best = problem.orbit.mixtures[0].means[problem.orbit.mixtures[0].weights.argmax(), 1:]
    start = NamedPriors(sampled_priors(problem, orders, True)).from_normal(np.append(starts[0], best)[None])
    velocities = Velocities(problem.rows["velocity"], fits["velocity"], problem.priors)
    return {"explorer": partial(explore_binary, problem.orbit, velocities, starts), "starts": start}


def collapsed_likelihood(problem: Problem, orders: dict[str, int], binary: bool = False) -> CollapsedLikelihood:
    names = NamedPriors(sampled_priors(problem, orders, binary)).names
    return CollapsedLikelihood(problem, orders, names, problem.curve("velocity", orders["velocity"])[0].shape)


def collapsed_model(problem: Problem, orders: dict[str, int], binary: bool = False) -> Model:
    """The model that is sampled: about nine parameters, whatever the `orders` (by curve)."""
    priors = sampled_priors(problem, orders, binary)
    curves = {kind: problem.curve(kind, order)[0] for kind, order in orders.items()}
    fits = fit_sizes(problem.rows, problem.theta, curves)
    likelihood = collapsed_likelihood(problem, orders, binary)
    return Model(
        model_name(problem, orders, binary),
        priors,
        likelihood,
        vectorized=True,
        pointwise=likelihood.full.pointwise,
        **_search(problem, orders, fits, binary),
        collapsed=Collapsed(likelihood.linear, likelihood.draw, likelihood.full),
        nests={
            model_name(problem, orders | {kind: order - 1}, binary): partial(likelihood.log_null_ratio, kind)
            for kind, order in orders.items()
            if order > 1
        },
        labels=model_labels(problem, orders, binary),
    )


def build_model(star: Star, velocity_order: int, light_order: int = 0, *, collapsed: bool = True) -> Model:
    """One model of a star, as its options define it. With `collapsed=False` every coefficient is sampled."""
    if star.options.basis == "both":
        raise InputError('one model has one basis. Set basis to "fourier" or "wavelet".')
    problem, binary = Problem.of(star).variants[star.options.basis], star.options.binary
    orders = {"velocity": velocity_order} | ({"light": light_order} if "light" in problem.rows else {})
    if collapsed:
        return collapsed_model(problem, orders, binary)
    priors = sampled_priors(problem, orders, binary) | linear_priors(problem, orders)
    likelihood = FullLikelihood(problem, NamedPriors(priors).names)
    return Model(
        model_name(problem, orders, binary),
        priors,
        likelihood,
        vectorized=True,
        pointwise=likelihood.pointwise,
        labels=model_labels(problem, orders, binary),
    )
