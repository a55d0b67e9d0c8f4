"""Comparing a family of models, which grows until its edge carries no probability."""

from dataclasses import replace

from nestcep.comparison.campaign import Campaign
from nestcep.comparison.result import EvidenceComparison
from nestcep.comparison.session import Session
from nestcep.model import Family

# A grid can verify dozens of unlikely models, whose samples would be most of the stored result. So they keep fewer.
UNLIKELY, FEW_SAMPLES = 0.01, 500


def compare_family(session: Session, family: Family, title: str = "") -> EvidenceComparison:
    """Compare the family's first models, and add more while those at the top of a range hold probability.

    Idle workers sample the next models early. Those count only if needed, so any number of workers gives one result."""
    campaign = Campaign(session, grid=family.grid, title=title)
    ranges, done = dict(family.first), None
    while ranges != done:
        models = family.models(ranges, done)
        idle = session.runner.workers > len(models)
        ahead = family.models(family.longer(ranges, list(ranges)), ranges) if idle else []
        campaign.add(models, {model.name: family.weight(model) for model in models}, ahead)
        so_far = campaign.so_far()
        at_edge = {
            label: sum(p for value, (p, _) in so_far.marginal(label).items() if value in values[-family.edge :])
            for label, values in ranges.items()
        }
        ranges, done = family.longer(ranges, [k for k, p in at_edge.items() if p > family.edge_probability]), ranges
    result = campaign.finish()
    for name, probability in result.probabilities.items():
        if family.grid and probability < UNLIKELY:
            result.fits[name] = replace(result[name], samples=result[name].samples.first(FEW_SAMPLES))
    return result
