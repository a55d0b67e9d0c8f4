"""How one model's budget of likelihood calls is shared out. With no budget, every share is infinite."""

import numpy as np

# Below these numbers of calls, another round cannot be made, and a model cannot be started again.
FEWEST_FOR_A_ROUND, FEWEST_FOR_A_MODEL = 600, 900
# A coarse run leaves the rest of the budget for verifying the model, in case it turns out to matter.
SURVEY_SHARE = 0.4
# The shares of what is left for the steps that come before the search: a plain run, and climbs from nested models.
PLAIN_SHARE, HINT_SHARE = 0.5, 0.25
# The shares of what is left when each step's turn comes. The final batch has what the others leave.
ADAPTATION_SHARE, PILOT_SHARE, ENGINE_SHARE, DRIFT_SHARE = 0.35, 0.1, 0.2, 0.15
# A final batch with no round to follow it is made up to this many times larger.
LAST_CHANCE = 3
# What is left after a passed test is spent on more searching, this share at a time, in case that finds a new mode.
EXTENSION_SHARE = 0.6
# Less than this share of the budget is not worth spending.
LEAST_EXTENSION = 0.03
# A message advises a larger budget only if less than this share of it is left.
SPENT = 1 / 3


def calls_for_an_integral(ndim: int) -> float:
    """What two guides and their final test need."""
    return 8000 + 800 * ndim


def search_calls(remaining: float, ndim: int) -> float:
    """What a round's search may take. The rest is for the integral: a quarter, but no more than it could well use,
    and no less than it needs unless that would leave the search under two fifths."""
    needed, ample = calls_for_an_integral(ndim), 200_000 + 20_000 * ndim
    return remaining - float(np.clip(remaining / 4, min(0.6 * remaining, needed), ample))


def batch_sizes(wanted: list[int], remaining: float, round_cost: float) -> list[int]:
    """The final batch's two sizes: those that are `wanted`, or more if no other round would fit in what remains."""
    if remaining - sum(wanted) > max(round_cost + sum(wanted), FEWEST_FOR_A_ROUND):
        return wanted
    return [max(int(size * min(remaining / sum(wanted), LAST_CHANCE)), 1) for size in wanted]


def affords_a_round(remaining: float, last_batch: int) -> bool:
    """Whether the calls allow a batch as large as the last. A smaller one would only give a worse estimate."""
    return remaining >= max(FEWEST_FOR_A_ROUND, last_batch)
