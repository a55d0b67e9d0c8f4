"""A star's model probabilities and posterior from reversible-jump chains, with no evidences."""

from functools import partial
from typing import Any

import numpy as np

from nestcep.cepheid.methods.reversible_jump import JumpChains, JumpStates
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.models import collapsed_model
from nestcep.comparison import Session, Settings, VisitComparison
from nestcep.model import Samples
from nestcep.results import SAMPLES, UNVERIFIED, VERIFIED, ModelFit, convergence

# The number of chains is fixed, so that the result does not depend on the number of workers.
GROUPS, CHAINS = 4, 24
SWEEPS, MAX_ROUNDS = 250, 5
MAX_R_HAT, FEWEST_EFFECTIVE = 1.02, 2000


def _advance(chains: JumpChains | partial[JumpChains]) -> tuple[JumpChains, JumpStates]:
    if not isinstance(chains, JumpChains):
        chains = chains()
        chains.burn_in()
    return chains, chains.run(SWEEPS)


def _joined(traces: list[list[JumpStates]]) -> JumpStates:
    """One trace from those of each round and group."""
    orders, theta = (
        np.concatenate([np.concatenate([getattr(trace, part) for trace in groups], axis=1) for groups in traces])
        for part in ("orders", "theta")
    )
    linear = [
        state
        for groups in traces
        for first in range(0, SWEEPS * CHAINS, CHAINS)
        for trace in groups
        for state in trace.linear[first : first + CHAINS]
    ]
    return JumpStates(orders, theta, linear)


def run_chains(session: Session, setup: Setup, tops: dict[str, int]) -> tuple[VisitComparison, dict[str, Any]]:
    """The result, and R-hat and the effective sample size of each order and parameter."""
    settings, traces = session.settings, list[list[JumpStates]]()
    streams = [f"chains {group + 1}" for group in range(GROUPS)]
    groups: dict[str, Any] = {name: partial(JumpChains, setup, tops, CHAINS, settings.rng(name)) for name in streams}
    while True:
        tasks = {name: partial(_advance, chains) for name, chains in groups.items()}
        done = dict(session.runner.each(tasks, setup.data.star.name, "running", "group(s) of chains"))
        traces.append([done[name][1] for name in groups])
        groups, trace = {name: done[name][0] for name in groups}, _joined(traces)
        names = [*(f"{kind}_order" for kind in tops), *groups["chains 1"].names]
        diagnostics = convergence(dict(zip(names, np.dstack([trace.orders, trace.theta]).T, strict=True)))
        faults = [
            f"{name} has an R-hat of {found['r_hat']:.3f} and {found['ess']:.0f} effective samples"
            for name, found in diagnostics.items()
            if found["r_hat"] > MAX_R_HAT or found["ess"] < FEWEST_EFFECTIVE
        ]
        if not faults or len(traces) == MAX_ROUNDS:
            break
    message = f"The chains have not mixed: {faults[0]}. Use the default method." if faults else ""
    summary = {"chains": GROUPS * CHAINS, "sweeps": len(trace.theta), "parameters": diagnostics}
    return _result(setup, trace, message, settings), summary


def _result(setup: Setup, trace: JumpStates, message: str, settings: Settings) -> VisitComparison:
    visited, states = np.unique(trace.orders.reshape(-1, trace.orders.shape[2]), axis=0, return_inverse=True)
    theta, fits, rng = trace.theta.reshape(len(states), -1), {}, settings.rng("thinning")
    for index, orders in enumerate(visited.tolist()):
        model = collapsed_model(setup, dict(zip(setup.expansion.highest_orders, orders, strict=True)))
        rows = rng.permutation(np.flatnonzero(states == index))[:SAMPLES]
        samples = Samples(model.all_names, np.hstack([theta[rows], [trace.linear[row] for row in rows]]))
        described: dict[str, Any] = {"labels": model.labels, "priors": model.prior.describe(), "model": model}
        verdict = UNVERIFIED if message else VERIFIED
        fits[model.name] = ModelFit(name=model.name, verdict=verdict, message=message, samples=samples, **described)
    visits = (states.reshape(trace.orders.shape[:2])[:, :, None] == np.arange(len(visited))).mean(axis=0)
    weights = dict(zip(fits, setup.order_odds ** visited.sum(axis=1), strict=True))
    return VisitComparison.of(fits, weights, settings, visits=visits)
