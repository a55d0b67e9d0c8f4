"""The verdict on an evidence that an application has made from Markov chains."""

import numpy as np

from nestcep.estimators import Estimate
from nestcep.model import Model, Samples, Target
from nestcep.results.evidence import NEGLIGIBLE, PROVISIONAL, UNVERIFIED, VERIFIED, Evidence, Round, Trail
from nestcep.verification import rules
from nestcep.verification.checks import PLAIN, run_estimators, run_scores
from nestcep.verification.conclusion import LOWER_BOUND, MORE_CALLS
from nestcep.verification.settings import Settings

WITNESSES = 60


def evidence_from_chains(
    model: Model,
    settings: Settings,
    samples: Samples,
    adopted: Estimate,
    rounds: list[Round],
    doubts: list[str],
    calls: int,
    *,
    negligible: bool = False,
) -> Evidence:
    """The verdict follows from the last round's problems, the `doubts` about the search, and any further checks."""
    target, rng = Target(model, settings.max_calls or np.inf, calls), settings.rng(model.name, "checks")
    checks = () if negligible else settings.checks
    declined = {PLAIN: "an engine cannot find these modes from the prior."} if PLAIN in checks else {}
    assert samples.z is not None
    trail = Trail(samples.z[:0], samples.z[:WITNESSES], target.model.fingerprint(samples.z[:WITNESSES]))
    checked = run_estimators(target, samples, checks, rng, declined)
    scores, estimates = run_scores(target, samples, checks, rng, declined), rounds[-1].estimates | checked
    problems = rounds[-1].problems + rules.disagreement(checked | {"adopted": adopted})
    verdict, message = NEGLIGIBLE if negligible else VERIFIED, ""
    if problems:
        verdict, adopted = UNVERIFIED, rules.widen(adopted, estimates.values())
        message = f"After {len(rounds)} round(s), {'; '.join(problems + doubts)}. {MORE_CALLS}, or narrow the priors."
    elif doubts:
        verdict, message = PROVISIONAL, f"The integral passed its checks, but {'; '.join(doubts)}. {LOWER_BOUND}"
    return Evidence(
        name=model.name,
        labels=model.labels,
        log_z=adopted.log_z,
        log_z_err=adopted.log_z_err,
        verdict=verdict,
        message=message,
        rounds=[*rounds[:-1], Round(rounds[-1].method, estimates, problems + doubts)],
        samples=samples,
        run=None,
        priors=model.prior.describe(),
        calls=target.calls,
        scores=scores,
        declined=declined,
        trail=trail,
        model=model,
    )
