"""How much work goes into a model's guides. A model with its own kind of guide may need other numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """None of these changes what `verified` needs.

    Attributes
    ----------
    draws
        A factor on the draws to which a guide is refitted, and on those of the pilot batch.
    efficiency, pareto_k
        Refitting ends once this share of a guide's draws is effective, and their Pareto k is under this limit.
    patience
        It also ends after more than so many refits in a row that gain little.
    live_points
        Those of the engine's run. Its cost is in proportion, and grows as the guide's efficiency falls.
    """

    draws: int = 1
    efficiency: float = 0.15
    pareto_k: float = 0.4
    patience: int = 100
    live_points: int = 200
