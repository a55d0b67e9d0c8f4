"""A star's model probabilities and posterior from reversible-jump chains, with no evidences."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nestcep.cepheid.models import collapsed_model
from nestcep.cepheid.problem import Problem
from nestcep.cepheid.reversible_jump import Chains, Trace
from nestcep.comparison.result import Comparison
from nestcep.comparison.session import Session
from nestcep.model.samples import Samples
from nestcep.results.evidence import UNVERIFIED, VERIFIED, Evidence
from nestcep.results.export import convergence
from nestcep.verification.procedure import SAMPLES
from nestcep.verification.settings import Settings

# The chains' number does not depend on the workers', so the result does not either.
GROUPS, CHAINS = 4, 24
SWEEPS, MAX_ROUNDS = 250, 5
MAX_R_HAT, FEWEST_EFFECTIVE = 1.02, 2000


def _advance(chains: Chains | partial[Chains]) -> tuple[Chains, Trace]:
    if not isinstance(chains, Chains):
        chains = chains()
        chains.burn_in()
    return chains, chains.run(SWEEPS)


def _joined(traces: list[list[Trace]]) -> Trace:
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
    return Trace(orders, theta, linear)


def run_chains(session: Session, problem: Problem, tops: dict[str, int]) -> tuple[Comparison, dict[str, Any]]:
    """The result, and R-hat and the effective sample size of each order and parameter."""
    settings, traces = session.settings, list[list[Trace]]()
    groups: dict[str, Any] = {
        name: partial(Chains, problem, tops, CHAINS, settings.rng(name))
        for name in (f"chains {group + 1}" for group in range(GROUPS))
    }
    while True:
        tasks = {name: partial(_advance, chains) for name, chains in groups.items()}
        done = dict(session.runner.each(tasks, problem.star.name, "running", "group(s) of chains"))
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
    return _result(problem, trace, message, settings), summary


def _result(problem: Problem, trace: Trace, message: str, settings: Settings) -> Comparison:
    visited, states = np.unique(trace.orders.reshape(-1, trace.orders.shape[2]), axis=0, return_inverse=True)
    theta, evidences, rng = trace.theta.reshape(len(states), -1), {}, settings.rng("thinning")
    for index, orders in enumerate(visited.tolist()):
        model = collapsed_model(problem, dict(zip(problem.highest_orders, orders, strict=True)))
        rows = rng.permutation(np.flatnonzero(states == index))[:SAMPLES]
        samples = Samples(model.all_names, np.hstack([theta[rows], [trace.linear[row] for row in rows]]))
        found = Evidence.of_samples(model.name, model.labels, samples, UNVERIFIED if message else VERIFIED, message)
        evidences[model.name] = replace(found, priors=model.prior.describe(), model=model)
    visits = (states.reshape(trace.orders.shape[:2])[:, :, None] == np.arange(len(visited))).mean(axis=0)
    weights = dict(zip(evidences, problem.order_odds ** visited.sum(axis=1), strict=True))
    return Comparison.of(evidences, weights, settings, visits)
