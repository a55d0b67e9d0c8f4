"""Gaussian mixtures in a form that compiled moves can draw from."""

from typing import NamedTuple

import numpy as np

from nestcep.densities import Guide
from nestcep.numerics.compiled import lean
from nestcep.numerics.weights import LOG_2PI

# A fit has a component for each so many states and coordinate.
STATES_PER_COORDINATE = 8
# A fit's covariance is widened by this factor, and shrunk towards its diagonal as if by so many more states.
WIDEN, SHRINKING_STATES = 1.15, 4


class Mixtures(NamedTuple):
    """Gaussian components. Each has the number of its mixture in `masks`, the running total of the weights in `levels`,
    ln of its density's peak in `heights`, and `means` and Cholesky `roots` that are padded with zeros."""

    masks: np.ndarray
    levels: np.ndarray
    heights: np.ndarray
    means: np.ndarray
    roots: np.ndarray


Component = tuple[int, float, np.ndarray, np.ndarray]


def fit_components(mask: int, x: np.ndarray, weight: float, most: int, rng: np.random.Generator) -> list[Component]:
    """The mask, weight, mean and Cholesky root of each component of a fit to coordinates x (n, ·)."""
    if not x.shape[1]:
        return [(mask, weight, np.zeros(0), np.zeros((0, 0)))]
    limit = int(np.clip(len(x) / (STATES_PER_COORDINATE * x.shape[1]), 1, most))
    fit = Guide.fit(x, None, rng, most=limit).mixture
    return [
        (
            mask,
            weight * share,
            mean,
            np.linalg.cholesky(WIDEN * (matrix + np.diag(np.diag(matrix)) * SHRINKING_STATES / (share * len(x)))),
        )
        for share, mean, matrix in zip(fit.weights, fit.means, fit.covariances, strict=True)
    ]


def pack(components: list[Component], size: int) -> Mixtures:
    """For up to `size` coordinates."""
    weights = np.array([component[1] for component in components], float)
    heights, means, roots = np.log(weights), np.zeros((len(weights), size)), np.zeros((len(weights), size, size))
    for index, (_, _, mean, root) in enumerate(components):
        means[index, : len(mean)], roots[index, : len(mean), : len(mean)] = mean, root
        heights[index] -= np.log(np.diag(root)).sum() + len(mean) * LOG_2PI / 2
    return Mixtures(
        np.array([component[0] for component in components], int), np.cumsum(weights), heights, means, roots
    )


@lean
def pick(levels: np.ndarray, level: float) -> int:
    """The first of some running totals that reaches a level."""
    index = 0
    while index + 1 < len(levels) and levels[index] < level:
        index += 1
    return index


@lean
def log_density(mixtures: Mixtures, mask: int, x: np.ndarray, room: np.ndarray) -> float:
    """Of one mixture's components, at coordinates x."""
    total = -np.inf
    for component in range(len(mixtures.masks)):
        if mixtures.masks[component] == mask:
            height, root = mixtures.heights[component], mixtures.roots[component]
            for j in range(len(x)):
                left = x[j] - mixtures.means[component, j]
                for k in range(j):
                    left -= root[j, k] * room[k]
                room[j] = left / root[j, j]
                height -= room[j] ** 2 / 2
            total = np.logaddexp(total, height)
    return total


@lean
def draw(mixtures: Mixtures, component: int, x: np.ndarray, room: np.ndarray, rng: np.random.Generator) -> None:
    """Fill the start of x with a draw of one component."""
    for j in range(len(x)):
        if not mixtures.roots[component, j, j]:
            break
        room[j], x[j] = rng.standard_normal(), mixtures.means[component, j]
        for k in range(j + 1):
            x[j] += mixtures.roots[component, j, k] * room[k]
