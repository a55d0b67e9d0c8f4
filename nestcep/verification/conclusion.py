"""From what is wrong with an integral and with its search, to a verdict and its message."""

import numpy as np

from nestcep.estimators import Estimate
from nestcep.results.evidence import PROVISIONAL, UNVERIFIED, VERIFIED, Round
from nestcep.verification import rules

# The error in ln of the evidence of a peak that no guide covers.
ROUGH_MASS = 1.0
LOWER_BOUND = "A mode may be missing, so ln Z is a lower bound."
MORE_CALLS = "Raise max_calls (--max-calls)"
KNOWN_MODES = "Narrow the priors, or give the modes that you know of in both starts and check_starts."
HARD_SHAPE = (
    "Do not quote this ln Z without its widened error. Look in the corner plot for separate modes, thin ridges or "
    "long tails, and narrow the priors or change the parameters to remove them."
)


def widened(adopted: Estimate, estimates: dict[str, Estimate], uncovered: float) -> Estimate:
    """An estimate that failed its checks, with an error that covers the others. `uncovered` is the rough evidence of
    the peaks that it left out, over its own."""
    adopted = rules.widen(adopted, estimates.values())
    gain = float(np.log1p(uncovered))
    return adopted.plus(Estimate(gain, min(gain, ROUGH_MASS))) if uncovered > rules.UNREACHED_LIMIT else adopted


def verdict_on(rounds: list[Round], problems: list[str], doubts: list[str], *, spent: bool) -> tuple[str, str]:
    """The verdict and its message. `spent` is whether the run ended for lack of calls."""
    if problems:
        sentences = [f"After {len(rounds)} round(s), {'; '.join(problems)}."]
        sentences += [f"Also, {doubts[0]}. {LOWER_BOUND}"] if doubts else []
        sentences.append(f"{MORE_CALLS}, or ask for a larger target_error." if spent else HARD_SHAPE)
        return UNVERIFIED, " ".join(sentences)
    if doubts:
        advice = f"{MORE_CALLS}." if spent else KNOWN_MODES
        return PROVISIONAL, f"The integral passed its checks, but {'; '.join(doubts)}. {LOWER_BOUND} {advice}"
    if len(rounds) > 1 and rounds[0].problems:
        return VERIFIED, f"Verified in round {len(rounds)}. At first, {rounds[0].problems[0]}."
    return VERIFIED, ""
