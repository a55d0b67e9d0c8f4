"""Finding the relabellings and mirror images under which a likelihood does not change."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from nestcep.densities import Mixture, Warp
from nestcep.densities.symmetry import Labels, Symmetry
from nestcep.model import Target

Columns = tuple[int, ...]
# An image that lies this many standard deviations from a peak is another peak. A nearer one needs no folding.
APART = 5.0
# Two values of ln L are the same within this share of their size, which allows for single precision.
SAME = 1e-5
TEST_POINTS, KEYS = 4, 50


def same_values(log_l: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Where finite values of ln L are matched by those at the points' images."""
    return np.abs(images - log_l) < SAME * np.minimum(1 + np.abs(log_l), 1000) + 1e-12 * np.abs(log_l)


def find_symmetry(target: Target, shape: Mixture, warp: Warp, rng: np.random.Generator) -> Symmetry:
    """The symmetries of the likelihood that carry a peak, which has this shape after the warp, to another place."""
    main = int(shape.weights.argmax())
    top, root = warp.backward(shape.means)[main], shape.roots[main]
    # The peak may be its own image by chance, so a symmetry must also hold at points scattered about it.
    points = top + rng.standard_normal((TEST_POINTS, target.ndim)) @ root.T / 2
    log_l = target.log_l(points)
    points, log_l = points[log_l > -np.inf], log_l[log_l > -np.inf]
    if not len(points):
        return Symmetry()

    def holding(orders: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Which of the maps z → signs z[order], each (maps, ndim), leave ln L as it is."""
        rows = np.arange(len(orders))
        for point, value in zip(points, log_l, strict=True):
            images = target.log_l(signs[rows] * point[orders[rows]])
            rows = rows[same_values(value, images)]
        return np.isin(np.arange(len(orders)), rows)

    def moving(images: np.ndarray) -> np.ndarray:
        return shape.squared_radii(warp.forward(images)[0]).min(axis=0) > APART**2

    flips = 1 - 2 * np.eye(target.ndim)
    mirrors = holding(np.tile(np.arange(target.ndim), (target.ndim, 1)), flips)
    mirrored = set(np.flatnonzero(mirrors & moving(flips * top)).tolist())
    swaps = list(dict.fromkeys(_swaps(_prior_classes(target))))
    orders = np.array([_swapped(target.ndim, *swap) for swap in swaps], int).reshape(-1, target.ndim)
    moved, found = moving(top[orders]), np.zeros(len(swaps), bool)
    found[moved] = holding(orders[moved], np.ones(orders[moved].shape))
    if found.any():  # two components may coincide at the peak, and still belong with those that do not
        found[~moved] = holding(orders[~moved], np.ones(orders[~moved].shape))
    families = [
        columns
        for columns in _families([swap for swap, holds in zip(swaps, found, strict=True) if holds])
        if moving(np.array([top[_swapped(target.ndim, *pair)] for pair in combinations(columns.tolist(), 2)])).any()
    ]
    for columns in families:  # if a parameter is mirrored in one component, it is in all of them
        mirrored.update(int(column) for fellows in columns.T if mirrored & set(fellows) for column in fellows)
    folded = Symmetry((), tuple(sorted(mirrored))).fold(top[None])[0]
    labels = (Labels(columns, _best_key(folded, root, columns, rng)) for columns in families)
    return Symmetry(tuple(labels), tuple(sorted(mirrored)))


def _prior_classes(target: Target) -> np.ndarray:
    """A number (ndim,) for each parameter, which is the same for those with the same prior."""
    values = target.model.prior.from_normal(np.outer([-0.7, 0.4], np.ones(target.ndim)))
    return np.unique(values.T, axis=0, return_inverse=True)[1].ravel()


def _swaps(classes: np.ndarray) -> Iterator[tuple[Columns, Columns]]:
    """Pairs of sets of columns that could be two components, in the ways that people list their parameters."""
    ndim = len(classes)
    members = [np.flatnonzero(classes == number).tolist() for number in np.unique(classes)]
    for own in members:  # components of one parameter
        yield from (((first,), (second,)) for first, second in pairwise(own))
    for count in {len(own) for own in members}:  # a parameter of each prior, in any order
        components = list(zip(*(own for own in members if len(own) == count), strict=True))
        yield from pairwise(components)
    for size in range(2, ndim // 2 + 1):
        for first in range(ndim):
            # One component after another; or the first parameter of all the components, then the second, and so on.
            for stride, shift in [(1, size), *((count, 1) for count in range(2, ndim // size + 1))]:
                columns = first + stride * np.arange(size)
                if columns[-1] + shift < ndim and (classes[columns] == classes[columns + shift]).all():
                    yield tuple(columns.tolist()), tuple((columns + shift).tolist())


def _swapped(ndim: int, first: Columns, second: Columns) -> np.ndarray:
    order = np.arange(ndim)
    order[[*first, *second]] = [*second, *first]
    return order


def _families(swaps: list[tuple[Columns, Columns]]) -> list[np.ndarray]:
    """The columns (components, size) of each set of components that the swaps link. No column is in two sets."""
    families: list[list[Columns]] = []
    for first, second in sorted(swaps, key=lambda swap: (len(swap[0]), swap)):
        taken = {column for family in families for component in family for column in component}
        if taken.isdisjoint(second):
            if taken.isdisjoint(first):
                families.append([first])
            for family in families:
                if first in family:
                    family.append(second)
    return [np.array(family) for family in families]


def _best_key(top: np.ndarray, root: np.ndarray, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The direction along which the components at the peak are least likely to change their order."""
    size = columns.shape[1]
    widths = np.linalg.norm(root[columns], axis=2).mean(axis=0)
    keys = np.vstack([np.eye(size), rng.standard_normal((KEYS, size))]) / widths
    first, second = np.triu_indices(len(columns), 1)
    gaps = np.abs((top[columns[first]] - top[columns[second]]) @ keys.T)
    errors = np.linalg.norm(keys @ (root[columns[first]] - root[columns[second]]), axis=2)
    return keys[np.log(gaps / errors + 1e-9).clip(max=3).sum(axis=0).argmax()]
