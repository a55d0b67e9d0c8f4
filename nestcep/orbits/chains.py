"""Markov chains over the number of a model's orbits, their elements and the noise."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from nestcep.errors import OutOfCalls
from nestcep.mcmc import accepts
from nestcep.model import Precision, locate
from nestcep.orbits.births import PERIODOGRAM_BETAS, fit_frequencies
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.sampler.noise_moves import fit_noise
from nestcep.orbits.sampler.patterns import fit_patterns
from nestcep.orbits.sampler.priors import AMPLITUDE, ECCENTRICITY, LONGITUDE, OMEGA, PERIOD, tabulate
from nestcep.orbits.sampler.sweeps import SWEEP_CALLS, Setup, Tally, advance, step_ratios
from nestcep.orbits.sampler.walker import States, Walker, new_walker
from nestcep.priors import from_cube

# The ρ of an amplitude too small to matter, and the z of a noise setting beyond which no chain starts.
FAINT, WIDEST_START = 0.02, 2.0
# An orbit is clear if its K is this many times the error that it would have in white noise.
CLEAR = 2.5
# A chain that settles keeps up to so many states, at least so many sweeps apart. Patterns need the third number in all.
SETTLING_STATES, SETTLING_APART, PATTERN_STATES = 250, 4, 600
# Settling takes at most this share of the calls that are left.
SETTLING_SHARE = 0.25
# A chain is stuck if its rough posterior mass is this far in ln under that of the best. The rough mass is good to 3.
STUCK = 12.0
# In tempering, each β is this share of the one before. So many sweeps pass between exchanges, at most.
COOLING, BLOCK = 0.75, 12
# The noise is fitted to so many states, fewer where they would hold more numbers than the second.
NOISE_STATES, NOISE_NUMBERS = 600, 2_000_000


@dataclass(frozen=True)
class Run:
    """The `states` that chains kept, the number of each one's chain, and each chain's `visits` (chains, most + 1) to
    each count, divided by the count's weight. So the visits are in proportion to the evidences."""

    states: States
    chain: np.ndarray
    visits: np.ndarray


class OrbitChains:
    """Chains in which the first n of the `model`'s orbits are present, with the weight exp(`log_weights[n]`).

    `calls` counts their likelihood calls at each count. A run that might take their sum past `max_calls` raises
    `OutOfCalls`. `log_mass` is each chain's rough ln of the posterior mass about it, from the last `run`.
    """

    cut_short = False
    # Called as a run goes on, with the share of it that is done.
    watch: Callable[[float], None] | None = None

    def __init__(
        self, model: OrbitModel, log_weights: np.ndarray, size: int, rng: np.random.Generator, max_calls: float = np.inf
    ) -> None:
        """They start from the prior of the noise, with the fewest orbits that are allowed, all too faint to matter."""
        self.model, self.tables, self.log_weights, self.rng = model, tabulate(model), log_weights, rng
        self.calls, self.max_calls = np.zeros(len(log_weights), int), max_calls
        noise = rng.standard_normal((size, model.noise_size)).clip(-WIDEST_START, WIDEST_START)
        orbits, normal = np.zeros((size, len(model.orbits), ORBIT_SIZE)), np.zeros((size, len(model.rows.design)))
        self.states = States(np.zeros(size, int), orbits, noise, normal, normal.copy(), np.zeros(size))
        self.betas, self.log_mass, self.trust = np.ones(size), np.zeros(size), np.ones(len(model.time))
        self.allow(log_weights)
        self.retune()

    def __len__(self) -> int:
        return len(self.log_mass)

    @property
    def unstuck(self) -> np.ndarray:
        """Which chains have a rough mass near the best one's."""
        return self.log_mass > self.log_mass.max() - STUCK

    def restarted(self, states: States, rng: np.random.Generator) -> "OrbitChains":
        """New chains at these states, with the same proposals."""
        chains, size = copy(self), len(states.count)
        chains.states, chains.rng, chains.calls = states.take(np.arange(size)), rng, np.zeros_like(self.calls)
        chains.betas, chains.log_mass = np.ones(size), np.zeros(size)
        return chains

    def allow(self, log_weights: np.ndarray) -> None:
        """Give the counts new weights. A chain with too few orbits gains faint ones, and one with too many loses
        the faintest that are exchangeable, or else the last."""
        allowed, self.log_weights = np.flatnonzero(log_weights > -np.inf), log_weights
        self.states = states = self.in_order(self.states)
        fresh = self.rng.standard_normal(states.orbits.shape)
        fresh[:, :, AMPLITUDE], fresh[:, :, ECCENTRICITY] = FAINT, 0.5
        absent = np.arange(len(self.model.orbits)) >= states.count[:, None]
        states.orbits[absent] = fresh[absent]
        states.count[:] = states.count.clip(allowed[0], allowed[-1])

    def in_order(self, states: States) -> States:
        """With the strongest exchangeable orbit first, so that a column means much the same in every state."""
        slots, fixed = np.arange(len(self.model.orbits)), [not orbit.exchangeable for orbit in self.model.orbits]
        keys = np.where(slots < states.count[:, None], -states.orbits[:, :, AMPLITUDE], np.inf)
        order = np.argsort(np.where(fixed, -np.inf, keys), axis=1, kind="stable")
        return states._replace(orbits=np.take_along_axis(states.orbits, order[:, :, None], axis=1))

    def z(self, states: States, count: int | None = None) -> np.ndarray:
        """The model's z (n, ·) for the noise and the first `count` orbits, or all."""
        numbers, z = states.orbits[:, :count], states.orbits[:, :count].copy()
        for radius, angle in (AMPLITUDE, LONGITUDE), (ECCENTRICITY, OMEGA):
            z[..., radius] = numbers[..., radius] * np.cos(numbers[..., angle])
            z[..., angle] = numbers[..., radius] * np.sin(numbers[..., angle])
        timed = self.tables.of_orbit[:count, LONGITUDE] >= 0
        z[:, timed, AMPLITUDE] = -from_cube(np.exp(-np.square(numbers[:, timed, AMPLITUDE]) / 2))
        z[:, timed, LONGITUDE] = numbers[:, timed, LONGITUDE]
        return np.hstack([states.noise, z.reshape(len(z), z.shape[1] * ORBIT_SIZE)])

    def states_at(self, z: np.ndarray) -> States:
        """The inverse of `z`, with the linear terms drawn anew."""
        noise, size, most = z[:, : self.model.noise_size], len(z), len(self.model.orbits)
        count, orbits = (z.shape[1] - noise.shape[1]) // ORBIT_SIZE, np.zeros((size, most, ORBIT_SIZE))
        orbits[:, :count] = own = z[:, noise.shape[1] :].reshape(size, count, ORBIT_SIZE)
        for radius, angle in (AMPLITUDE, LONGITUDE), (ECCENTRICITY, OMEGA):
            orbits[:, :count, radius] = np.hypot(own[..., radius], own[..., angle])
            orbits[:, :count, angle] = np.arctan2(own[..., angle], own[..., radius])
        for slot in np.flatnonzero(self.tables.of_orbit[:count, LONGITUDE] >= 0):
            orbits[:, slot, AMPLITUDE] = np.sqrt(-2 * log_ndtr(-own[:, slot, AMPLITUDE]))
            orbits[:, slot, LONGITUDE] = own[:, slot, LONGITUDE]
        normal = self.rng.standard_normal((size, len(self.model.rows.design)))
        return States(np.full(size, count), orbits, noise.copy(), normal, normal.copy(), np.zeros(size))

    def elements(self, states: States) -> np.ndarray:
        """`Orbit.elements` (n, most, 5), with K = 0 for the orbits that are absent."""
        elements = self.model.elements_at(self.z(states), list(range(len(self.model.orbits))))
        elements[np.arange(len(self.model.orbits)) >= states.count[:, None], 1] = 0
        return elements

    def plant(self, chain: int, elements: np.ndarray) -> None:
        """Give a chain one more orbit, with these `Orbit.elements`, or as near as its priors allow."""
        slot, (period, amplitude, e, omega, anomaly) = self.states.count[chain], elements
        wanted = np.array([[period, amplitude, 0, e, 0]])
        z = locate(self.model.orbit_priors[slot], wanted, np.zeros_like(wanted))[0]
        self.states.orbits[chain, slot] = z[0], max(z[1], FAINT), anomaly + omega, max(z[3], FAINT), omega
        self.states.count[chain] += 1

    def precision(self) -> Precision:
        """Of the noise in the best chain."""
        z = self.z(self.states.take(self.log_mass.argsort()[-1:]))
        return self.model.precision(self.model.settings(self.model.prior.from_normal(z))[0], self.trust)

    def retune(self, visited: States | None = None, chain: np.ndarray | None = None) -> None:
        """Fit the proposals to some `visited` states, each from its `chain`, or else to the present ones."""
        model, states, precision = self.model, visited or self.states, self.precision()
        elements, size = self.elements(states), len(states.count)
        examples = elements[self.rng.choice(size, len(PERIODOGRAM_BETAS))]
        some = self.rng.permutation(size)[: min(NOISE_STATES, NOISE_NUMBERS // len(model.time))]
        residuals = model.residuals(elements[some])
        self.noise_fit = fit_noise(states.noise[some], residuals, None if model.process else precision, self.rng)
        least = CLEAR * np.sqrt(2 / precision.diagonal.sum()) if size >= PATTERN_STATES else np.inf
        chain = np.arange(len(self)) if chain is None else chain
        self.patterns = fit_patterns(states, chain, elements, model.first_exchangeable, float(least), model, self.rng)
        self.frequencies = fit_frequencies(model, self.tables.of_orbit[:, PERIOD], states, examples, precision)

    def affordable(self) -> float:
        """How many sweeps of every chain the calls that are left allow."""
        return (self.max_calls - self.calls.sum()) / (len(self.betas) * SWEEP_CALLS)

    def _compiled_arguments(self, tuning: bool) -> tuple[Setup, Walker, Walker]:
        rows, trust = self.model.rows, self.trust[: 0 if tuning else None]
        setup = Setup(rows, self.tables, self.frequencies, self.noise_fit, self.patterns, self.log_weights, trust)
        return setup, new_walker(rows, self.tables), new_walker(rows, self.tables)

    def run(self, sweeps: int, *, kept: int = 1, tuning: bool = True, climbing: bool = False) -> Run:
        """Make about so many sweeps, and keep up to so many states of each chain. Only a run that is not `tuning`
        holds all its proposals fixed, and so samples the posterior exactly."""
        if sweeps > self.affordable():
            raise OutOfCalls("the chains need more likelihood calls than max_calls leaves.")
        model, size, replicas = self.model, len(self), len(self.betas)
        blocks = min(sweeps, max(kept, sweeps // BLOCK if replicas > size or tuning else 1))
        visits, calls = np.zeros((2, replicas, len(self.log_weights)), int)
        tally = Tally(visits, calls, np.zeros(replicas), np.ones((replicas, len(model.time))))
        fixed, parts, masses = self._compiled_arguments(tuning), [], []
        for block in range(blocks):
            advance(*fixed, self.states, self.betas, sweeps // blocks, climbing, tally, self.rng)
            calls[np.arange(replicas), self.states.count] += 1  # for taking up each state
            masses.append(tally.log_mass[:size].copy())
            if (blocks - 1 - block) % max(blocks // kept, 1) == 0:
                parts.append(self.states.take(np.arange(size)))
            if replicas > size:
                self._exchange(block % 2)
            if self.watch:
                self.watch((block + 1) / blocks)
        self.calls += calls.sum(axis=0)
        if tuning:
            self.log_mass = np.mean(masses[blocks // 2 :], axis=0)
            self.trust = np.sqrt(np.square(tally.trust[:size][self.unstuck]).mean(axis=0))
        weights = np.exp(np.where(self.log_weights > -np.inf, self.log_weights, 0))
        return Run(States.join(parts), np.tile(np.arange(size), len(parts)), visits[:size] / weights)

    def settle(self, sweeps: int, temperatures: int = 1, earlier: Sequence[Run] = ()) -> Run:
        """Run at so many temperatures, restart the stuck chains, and fit the proposals to this run's states and any
        `earlier` ones."""
        self.temper(temperatures)
        sweeps = max(int(min(sweeps, SETTLING_SHARE * self.affordable())), 1)
        run = self.run(sweeps, kept=min(sweeps // SETTLING_APART + 1, SETTLING_STATES))
        good = self.unstuck[run.chain]
        self.temper(1)
        self.cull()
        states = States.join([run.states.take(good), *(own.states for own in earlier)])
        self.retune(states, np.concatenate([run.chain[good], *(own.chain for own in earlier)]))
        return run

    def cull(self) -> None:
        """Restart the chains that are stuck from ones that are not."""
        good = self.unstuck
        rows = np.where(good, np.arange(len(self)), self.rng.choice(np.flatnonzero(good), len(self)))
        self.states, self.log_mass = self.states.take(rows), self.log_mass[rows]

    def temper(self, temperatures: int) -> None:
        """Give each chain hotter copies, with which it exchanges states (Geyer 1991). They cross between the peaks."""
        self.states = self.states.take(np.tile(np.arange(len(self)), temperatures))
        self.betas = np.repeat(COOLING ** np.arange(temperatures), len(self))

    def _exchange(self, parity: int) -> None:
        rows, log_l = np.arange(len(self.betas)), self.states.log_l
        colder = np.flatnonzero(rows[: -len(self)] // len(self) % 2 == parity)
        hotter = colder + len(self)
        passed = accepts((self.betas[colder] - self.betas[hotter]) * (log_l[hotter] - log_l[colder]), 0.0, self.rng)
        rows[colder[passed]], rows[hotter[passed]] = hotter[passed], colder[passed]
        self.states = self.states.take(rows)

    def step_ratios(
        self, states: States, chosen: np.ndarray, cubes: np.ndarray, *, born: bool, tuning: bool = False
    ) -> np.ndarray:
        """ln of the importance weight (n,) of one more orbit at the `chosen` states, or of one of their own. States
        that these chains did not make need `tuning`, which gives the rows the trust that they earn in each."""
        order, log_w = np.argsort(chosen), np.empty(len(chosen))
        log_w[order] = step_ratios(*self._compiled_arguments(tuning), states, chosen[order], cubes[order], born)
        self.calls += np.bincount(states.count[chosen] + (1 if born else -1), minlength=len(self.calls))
        self.calls += np.bincount(states.count[np.unique(chosen)], minlength=len(self.calls))
        return log_w
