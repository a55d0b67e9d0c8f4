"""The demo: a simulated star with a drifting period, four observers and a few wild points."""

from dataclasses import replace

from nestcep.cepheid.analysis import analyse_in
from nestcep.cepheid.data.simulation import Simulation, simulate
from nestcep.cepheid.data.star import Star
from nestcep.comparison import Comparison, Session
from nestcep.results import Listing, with_error


def demo_simulation() -> Simulation:
    return simulate(sources=4, drift=15, outliers=0.01, rows=(100, 160, 60), seed=0)


def analyse_demo(session: Session, star: Star) -> Comparison:
    """The usual analysis, with the truth beside its result."""
    simulation, result = demo_simulation(), analyse_in(session, star)
    shown = result.presentation
    rows = [
        [shown.axis_label(name), with_error(s.mean, s.sd), with_error(simulation.truth[name], s.sd).split(" ±")[0]]
        for name, s in result.averaged.items()
        if name in ("distance", "distance_statistical", "radius", "period_drift")
    ]
    summary = [Listing("Against the simulation's truth", ["quantity", "result", "truth"], rows), *shown.summary]
    shown = replace(shown, summary=summary, extra=shown.extra | {"truth": simulation.truth})
    return replace(result, presentation=shown)
