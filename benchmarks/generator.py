"""A new problem with a known evidence from each seed, drawn from families that are meant to break a search.

Every truth is a closed form or a quadrature, and shares no code with nestcep. All the data are simulated.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from problems import LOG_2PI, log_normal, midpoints
from scipy import integrate, special, stats
from scipy.special import logsumexp, ndtr

from nestcep import Model, priors

HALF_WIDTH = 10.0


@dataclass(frozen=True)
class Drawn:
    """`modes` (k, ndim) are where the modes lie, if the family knows, so that their basins can be measured."""

    family: str
    model: Model
    log_z: float
    modes: np.ndarray | None = None


def between(rng, low, high):
    """A number that is uniform in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def dimensions(rng, low, high):
    return min(int(between(rng, low, high + 1)), high)


def rotation(rng, ndim):
    return np.linalg.qr(rng.standard_normal((ndim, ndim)))[0]


def in_a_box(ndim, log_l, log_mass=0.0, half_width=HALF_WIDTH, **options):
    """A model with uniform priors, and its ln Z if the likelihood integrates to exp(`log_mass`) inside them."""
    named = {f"x{index}": priors.Uniform(-half_width, half_width) for index in range(ndim)}
    return Model("drawn", named, log_l, vectorized=True, **options), log_mass - ndim * np.log(2 * half_width)


def log_gaussian(x, centre, widths, axes):
    return log_normal((x - centre) @ axes, 0, widths).sum(axis=1)


def two_widths(rng):
    """Two round modes, of which the narrower has a small basin and may hold most of Z."""
    ndim = dimensions(rng, 2, 24)
    wide, centre = rng.uniform(0.5, 1), rng.uniform(2.5, 4.5) * rng.choice([-1, 1], ndim)
    narrow, share = wide / between(rng, 1.1, 1 + 12 / ndim), rng.choice([0.2, 0.5, 0.9, 0.999])

    def log_l(x):
        return np.logaddexp(
            np.log1p(-share) + log_normal(x, -centre, wide).sum(1), np.log(share) + log_normal(x, centre, narrow).sum(1)
        )

    return *in_a_box(ndim, log_l), np.array([centre, -centre])


def tilted_modes(rng):
    """Up to six correlated Gaussians of unequal masses and widths."""
    ndim, count = dimensions(rng, 1, 30), rng.integers(2, 7)
    masses, scale = rng.dirichlet(np.ones(count)), between(rng, 0.03, 0.5)
    shapes = [
        (rng.uniform(-5, 5, ndim), scale * np.exp(rng.uniform(-0.7, 0.7, ndim)), rotation(rng, ndim)) for _ in masses
    ]

    def log_l(x):
        return np.logaddexp.reduce([np.log(m) + log_gaussian(x, *s) for m, s in zip(masses, shapes, strict=True)])

    return *in_a_box(ndim, log_l), np.array([shape[0] for shape in shapes])


def switch(rng):
    """A discrete parameter picks one of several sub-models, which use different numbers of the other parameters."""
    ndim, count = dimensions(rng, 2, 14), rng.integers(2, 6)
    used, log_masses = rng.integers(1, ndim + 1, count), rng.uniform(-1, 1, count)
    centres, width = rng.uniform(-3, 3, (count, ndim)), between(rng, 0.02, 0.3)

    def transform(u):
        return np.column_stack([np.floor(count * u[:, 0]), 10 * u[:, 1:] - 5])

    def log_l(x):
        branch = x[:, 0].astype(int)
        terms = log_normal(x[:, 1:], centres[branch], width) + np.log(10)
        return log_masses[branch] + (terms * (np.arange(ndim) < used[branch, None])).sum(axis=1)

    names = ["branch", *(f"x{index}" for index in range(ndim))]
    return Model.from_transform("drawn", names, transform, log_l, vectorized=True), logsumexp(log_masses, b=1 / count)


def centred_groups(rng):
    """A hierarchical model in its centred form, with or without a free mean."""
    groups, has_mean = dimensions(rng, 3, 16), rng.random() < 0.5
    errors = rng.uniform(0.6, 1.4, groups)
    y = rng.normal(0, np.hypot(errors, rng.uniform(0, 1)))
    scatter = [priors.LogUniform(between(rng, 1e-4, 1e-2), 3), priors.Uniform(0, 3), priors.HalfNormal(1)][
        rng.integers(3)
    ]

    limit = rng.choice([10, 10, 6])  # a mean with other limits than the groups' bends the neck

    def log_l(p):
        x, mean = p[:, -groups:], p[:, 1:2] if has_mean else 0
        return (log_normal(x, y, errors) + log_normal(x, mean, p[:, :1]) + np.log(20)).sum(axis=1)

    tau = scatter.transform(midpoints(0, 1, 4000))[:, None]
    variances = errors**2 + tau**2
    log_z = log_normal(y, 0, np.sqrt(variances)).sum(axis=1)
    if has_mean:
        precision = (1 / variances).sum(axis=1)
        log_z += (
            (y / variances).sum(axis=1) ** 2 / precision / 2 + (LOG_2PI - np.log(precision)) / 2 - np.log(2 * limit)
        )
    named = {"tau": scatter} | ({"mean": priors.Uniform(-limit, limit)} if has_mean else {})
    named |= {f"x{index}": priors.Uniform(-10, 10) for index in range(groups)}
    return Model("drawn", named, log_l, vectorized=True), logsumexp(log_z) - np.log(len(tau))


def funnel(rng):
    """Neal's funnel, off centre."""
    ndim, spread = dimensions(rng, 2, 12), rng.uniform(1, 2.5)
    centre = rng.uniform(-3, 3, ndim - 1)

    def log_l(x):
        return log_normal(x[:, 0], -2, spread) + log_normal(x[:, 1:], centre, np.exp(x[:, :1] / 2)).sum(axis=1)

    v = midpoints(-HALF_WIDTH, HALF_WIDTH, 4000)
    inside = ndtr((HALF_WIDTH - centre) / np.exp(v[:, None] / 2)) - ndtr(
        (-HALF_WIDTH - centre) / np.exp(v[:, None] / 2)
    )
    return in_a_box(ndim, log_l, logsumexp(log_normal(v, -2, spread) + np.log(inside).sum(1)) + np.log(v[1] - v[0]))


def swapped_labels(rng):
    """Components with identical priors, so every labelling is a mode. Their parameters are grouped or interleaved."""
    count, size = rng.integers(2, 5), rng.integers(1, 5)
    centres, widths = rng.uniform(-6, 6, (count, size)), between(rng, 0.02, 0.3) * rng.uniform(0.5, 2, (count, size))
    interleaved = rng.random() < 0.5

    def log_l(x):
        parts = x.reshape(-1, size, count).transpose(0, 2, 1) if interleaved else x.reshape(-1, count, size)
        fits = log_normal(parts[:, :, None], centres, widths).sum(axis=3)
        return np.logaddexp.reduce([fits[:, range(count), order].sum(axis=1) for order in permutations(range(count))])

    return in_a_box(count * size, log_l, special.gammaln(count + 1))


def blind_lines(rng):
    """One or two narrow lines in a long noisy spectrum, which may not overlap."""
    count, pixels, near = rng.integers(1, 3), int(between(rng, 500, 5000)), np.arange(-10, 11)
    flux = rng.standard_normal(pixels + 40)

    def profile(centre):
        rows = np.rint(centre).astype(int)[:, None] + near
        return rows, np.exp(-0.5 * ((rows - centre[:, None]) / 2) ** 2)

    for centre in 20 + pixels * (np.arange(count) + rng.uniform(0.1, 0.9, count)) / count:
        rows, shape = profile(np.array([centre]))
        flux[rows[0]] += rng.uniform(2.5, 6) * shape[0]

    def gain(centre, height):
        rows, shape = profile(centre)
        line = height[:, None] * shape
        return (line * (flux[rows] - line / 2)).sum(axis=1)

    def log_l(p):
        total = sum(gain(p[:, 2 * index], p[:, 2 * index + 1]) for index in range(count))
        return total if count == 1 else np.where(np.abs(p[:, 0] - p[:, 2]) > 20, total, -np.inf)

    rows, shape = profile(midpoints(20, 20 + pixels, 20 * pixels))
    norm = np.sqrt(np.square(shape).sum(axis=1))
    signal = (shape * flux[rows]).sum(axis=1) / norm
    mass = np.exp(signal**2 / 2) * (ndtr(10 * norm - signal) - ndtr(-signal)) * np.sqrt(2 * np.pi) / (10 * norm)
    mass /= len(mass)
    z = mass.sum() if count == 1 else 2 * mass[400:] @ (np.cumsum(mass) - mass / 2)[:-400]
    line = {"centre": priors.Uniform(20, 20 + pixels), "height": priors.Uniform(0, 10)}
    named = {f"{name}{index}": prior for index in range(count) for name, prior in line.items()}
    return Model("drawn", named, log_l, vectorized=True), np.log(z)


def period_search(rng):
    """A sinusoid among 100 to 10,000 independent frequencies, with a prior that is flat in frequency or its log."""
    rows, highest, noise = rng.integers(20, 50), between(rng, 100, 10_000), between(rng, 0.1, 0.8)
    time, logarithmic = np.sort(rng.uniform(-0.5, 0.5, rows)) + rng.choice([0, 0.5]), rng.random() < 0.5
    y = np.cos(2 * np.pi * rng.uniform(0.05, 0.95) * highest * time + rng.uniform(0, 7)) + rng.normal(0, noise, rows)

    def log_l(p):
        angle = 2 * np.pi * p[:, :1] * time
        return log_normal(p[:, 1:2] * np.cos(angle) + p[:, 2:] * np.sin(angle), y, noise).sum(axis=1)

    def log_marginal(frequency):
        design = np.stack([f(2 * np.pi * frequency[:, None] * time) for f in (np.cos, np.sin)], 1) / noise
        precision, pull = design @ design.transpose(0, 2, 1) + np.eye(2), design @ y / noise
        fit = (pull * np.linalg.solve(precision, pull[..., None])[..., 0]).sum(axis=1)
        log_prior = -np.log(frequency * np.log(highest)) if logarithmic else -np.log(highest - 1)
        return log_normal(y, 0, noise).sum() + (fit - np.log(np.linalg.det(precision))) / 2 + log_prior

    # Cells that could matter are integrated on a finer grid.
    cells = midpoints(1, highest, int(20 * highest))
    rough, step = log_marginal(cells), cells[1] - cells[0]
    fine = (cells[rough > rough.max() - 30, None] + step * midpoints(-0.5, 0.5, 7)).ravel()
    log_z = logsumexp([logsumexp(log_marginal(part)) for part in np.array_split(fine, 1 + len(fine) // 50_000)])
    frequency = (priors.LogUniform if logarithmic else priors.Uniform)(1, highest)
    named = {"f": frequency, "a": priors.Normal(0, 1), "b": priors.Normal(0, 1)}
    return Model("drawn", named, log_l, vectorized=True), log_z + np.log(step / 7)


def sources_in_an_image(rng):
    """One point source, sought in a noisy image that holds three. Neither coordinate can be scanned alone."""
    side, near = int(between(rng, 20, 120)), np.arange(-4, 5)
    image = rng.standard_normal((side + 12, side + 12))

    def profile(centre):
        rows = np.rint(centre).astype(int)[:, None] + near
        return rows, np.exp(-0.5 * ((rows - centre[:, None]) / 1.1) ** 2)

    def overlap(x, y):
        (rows, down), (columns, across) = profile(x), profile(y)
        patches = image[rows[:, :, None], columns[:, None, :]]
        return np.einsum("ni,nij,nj->n", down, patches, across), np.square(down).sum(1) * np.square(across).sum(1)

    for x, y in rng.uniform(8, side + 4, (3, 2)):
        (rows, down), (columns, across) = profile(np.array([x])), profile(np.array([y]))
        image[np.ix_(rows[0], columns[0])] += rng.uniform(2.5, 4) * np.outer(down, across)

    def log_l(p):
        pull, norm = overlap(p[:, 0], p[:, 1])
        return p[:, 2] * (pull - p[:, 2] * norm / 2)

    axis, terms = midpoints(6, side + 6, 8 * side), []
    for x in axis:
        pull, norm = overlap(np.full(len(axis), x), axis)
        signal, root = pull / np.sqrt(norm), np.sqrt(norm)
        terms.append(logsumexp(signal**2 / 2, b=(ndtr(10 * root - signal) - ndtr(-signal)) / (10 * root)))
    position = priors.Uniform(6, side + 6)
    model = Model("drawn", {"x": position, "y": position, "flux": priors.Uniform(0, 10)}, log_l, vectorized=True)
    return model, logsumexp(terms) + LOG_2PI / 2 - 2 * np.log(len(axis))


def spike_on_peak(rng):
    """A spike at the very top of a broad peak, which need not be at the middle of the prior."""
    ndim, width, share = dimensions(rng, 1, 12), between(rng, 1e-4, 0.1), rng.choice([0.3, 0.6, 0.99])
    centre = rng.uniform(-4, 4, ndim)

    def log_l(x):
        return np.logaddexp(
            np.log1p(-share) + log_normal(x, centre, 1).sum(1), np.log(share) + log_normal(x, centre, width).sum(1)
        )

    return in_a_box(ndim, log_l)


def curved_ridges(rng):
    """A Gaussian whose parameters are bent in pairs, which keeps volumes."""
    pairs, others = dimensions(rng, 1, 4), rng.integers(0, 8)
    bends, widths = rng.uniform(0.1, 0.3, pairs), np.exp(rng.uniform(-3.5, -1, pairs + others))

    def log_l(x):
        along, across = x[:, :pairs], x[:, pairs:].copy()
        across[:, :pairs] -= bends * along**2 - 3
        return log_normal(along, 0, 1.2).sum(axis=1) + log_normal(across, 0, widths).sum(axis=1)

    return in_a_box(2 * pairs + others, log_l)


def shells(rng):
    """One or two thin spherical shells."""
    ndim, count = dimensions(rng, 2, 10), rng.integers(1, 3)
    radii, width = rng.uniform(1, 3.5, count), between(rng, 0.03, 0.3)
    centres = rng.uniform(-1, 1, (count, ndim)) + 4 * np.eye(ndim)[0] * np.array([[1], [-1]])[:count]
    log_area = np.log(2) + ndim / 2 * np.log(np.pi) - special.gammaln(ndim / 2)
    r = midpoints(0, 6, 20_000)
    log_sizes = [log_area + logsumexp(log_normal(r, at, width), b=r ** (ndim - 1) * (r[1] - r[0])) for at in radii]

    def log_l(x):
        distances = np.linalg.norm(x[:, None] - centres, axis=2)
        return logsumexp(log_normal(distances, radii, width) - log_sizes, axis=1)

    return in_a_box(ndim, log_l, np.log(count))


def cusps_and_tails(rng):
    """Two modes that are far from Gaussian: with cusps, flat tops or heavy tails."""
    ndim = dimensions(rng, 1, 12)
    shapes = [stats.laplace(), stats.gennorm(6), stats.t(3), stats.cauchy(), stats.gumbel_r()]
    modes = [(shapes[rng.integers(5)], rng.uniform(-5, 5, ndim), between(rng, 0.05, 0.5)) for _ in range(2)]

    def log_l(x):
        with np.errstate(over="ignore"):
            return np.logaddexp(*((shape.logpdf((x - at) / sd) - np.log(sd)).sum(axis=1) for shape, at, sd in modes))

    inside = [np.prod(s.cdf((HALF_WIDTH - at) / sd) - s.cdf((-HALF_WIDTH - at) / sd)) for s, at, sd in modes]
    return *in_a_box(ndim, log_l, np.log(sum(inside))), np.array([at for _, at, _ in modes])


def walls(rng):
    """Exponential peaks in opposite corners of the prior, with some parameters kept in order by ln L = −inf."""
    ndim, level = dimensions(rng, 2, 16), -between(rng, 1, 1e6)
    ordered, rates = rng.integers(1, min(ndim, 4) + 1), between(rng, 1, 10) * np.array([1, rng.uniform(1, 1.5)])

    def log_l(x):
        corners = [
            ndim * np.log(r) - r * (HALF_WIDTH + side * x).sum(1) for r, side in zip(rates, (1, -1), strict=True)
        ]
        return np.where((np.diff(x[:, :ordered]) > 0).all(axis=1), level + np.logaddexp(*corners), -np.inf)

    return in_a_box(ndim, log_l, level + np.log(2) - special.gammaln(ordered + 1))


def steps(rng):
    """Two modes of a likelihood that is read from a grid without interpolation, so it is flat almost everywhere."""
    ndim, cells = dimensions(rng, 1, 8), 2 * int(between(rng, 10, 500))
    nodes = midpoints(-HALF_WIDTH, HALF_WIDTH, cells)
    width = between(rng, 0.1, 0.8)
    modes = [(rng.uniform(-6, 6, ndim), width * rng.uniform(0.7, 1.3)) for _ in range(2)]
    sums = [logsumexp(log_normal(nodes[:, None], at, sd), axis=0).sum() for at, sd in modes]

    def log_l(x):
        x = nodes[np.minimum((x + HALF_WIDTH) * cells / (2 * HALF_WIDTH), cells - 1).astype(int)]
        return np.logaddexp(*(log_normal(x, *mode).sum(1) - total for mode, total in zip(modes, sums, strict=True)))

    return in_a_box(ndim, log_l, np.log(2) + ndim * np.log(2 * HALF_WIDTH / cells))


def rough_arithmetic(rng):
    """Two modes of unequal widths, computed in single precision or with numerical noise."""
    model, log_z, modes = two_widths(rng)
    noise, mixing = between(rng, 1e-4, 0.05) * rng.integers(2), rng.uniform(1e8, 1e9, model.ndim)

    def log_l(x):
        x = x.astype(np.float32).astype(float)
        return model.log_likelihood(x).astype(np.float32) + noise * np.sin(x @ mixing)

    return in_a_box(model.ndim, log_l)[0], log_z + np.log(special.i0(noise)), modes


def angles(rng):
    """Periodic parameters, with one or two modes that may straddle the seam."""
    ndim, count = dimensions(rng, 1, 10), rng.integers(1, 3)
    centres = rng.normal(0, 0.2, (count, ndim)) + np.pi * rng.integers(2, size=(count, ndim))
    sharpness = between(rng, 3, 300) * rng.uniform(0.7, 1.4, (count, 1))

    def log_l(x):
        return logsumexp((sharpness * (np.cos(x[:, None] - centres) - 1) - np.log(special.i0e(sharpness))).sum(2), 1)

    named = {f"x{index}": priors.Uniform(0, 2 * np.pi) for index in range(ndim)}
    return Model("drawn", named, log_l, vectorized=True, periodic=list(named)), np.log(count)


def regression(rng):
    """A linear model whose regressors are nearly dependent, and whose truth may lie far out in the prior."""
    ndim, noise = dimensions(rng, 1, 30), between(rng, 0.01, 1)
    design = rng.standard_normal((60, ndim)) * np.geomspace(1, between(rng, 1e-3, 1), ndim) @ rotation(rng, ndim)
    y = design @ rng.normal(0, rng.choice([1, 3]), ndim) + rng.normal(0, noise, 60)
    named = {f"x{index}": priors.Normal(0, 1) for index in range(ndim)}
    model = Model("drawn", named, lambda x: log_normal(x @ design.T, y, noise).sum(axis=1), vectorized=True)
    return model, stats.multivariate_normal(cov=noise**2 * np.eye(60) + design @ design.T).logpdf(y)


def double_wells(rng):
    """Each of some parameters has two peaks, so the modes multiply. The peaks may mirror each other."""
    ndim, mirrored = dimensions(rng, 1, 20), rng.random() < 0.5
    doubled, width = rng.integers(1, min(ndim, 8 if mirrored else 5) + 1), between(rng, 0.05, 0.6)
    right = rng.uniform(2, 6, ndim)
    left, share = (-right, 0.5) if mirrored else (-rng.uniform(2, 6, ndim), rng.uniform(0.2, 0.8))

    def log_l(x):
        terms = log_normal(x, right, width)
        other = log_normal(x, left, width)[:, :doubled]
        terms[:, :doubled] = np.logaddexp(terms[:, :doubled] + np.log(share), other + np.log1p(-share))
        return terms.sum(axis=1)

    return in_a_box(ndim, log_l)


def lattice(rng):
    """A broad Gaussian with ripples that break it into a lattice of peaks."""
    ndim, depth = dimensions(rng, 1, 4), rng.uniform(2, 10)
    spread, spacing = between(rng, 0.3, 2), rng.uniform(1.5, 3)
    centre = rng.uniform(-3, 3, ndim)

    def ripples(x, centre):
        return log_normal(x, centre, spread) + depth * np.cos(2 * np.pi * x / (spacing * spread))

    x = midpoints(-HALF_WIDTH, HALF_WIDTH, 40_000)
    log_mass = sum(np.log(integrate.trapezoid(np.exp(ripples(x, at)), x)) for at in centre)
    return in_a_box(ndim, lambda x: ripples(x, centre).sum(axis=1), log_mass)


FAMILIES = [
    two_widths,
    tilted_modes,
    switch,
    centred_groups,
    funnel,
    swapped_labels,
    blind_lines,
    period_search,
    sources_in_an_image,
    spike_on_peak,
    curved_ridges,
    shells,
    cusps_and_tails,
    walls,
    steps,
    rough_arithmetic,
    angles,
    regression,
    double_wells,
    lattice,
]


def draw_problem(seed):
    """Consecutive seeds take the families in turn."""
    family = FAMILIES[seed % len(FAMILIES)]
    return Drawn(family.__name__.replace("_", " "), *family(np.random.default_rng(seed)))


def draw_budget(seed):
    """A number of calls from 5,000 to 300,000."""
    return round(between(np.random.default_rng([seed, 1]), 5000, 300_000))
