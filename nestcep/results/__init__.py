"""What a run gives back, and how it is stored."""

from nestcep.results.averaging import Odds, Summary, with_error
from nestcep.results.catalogue import Catalogue, Columns, Entry
from nestcep.results.evidence import (
    IN_DOUBT,
    NEGLIGIBLE,
    PROVISIONAL,
    SAMPLES,
    UNCHECKED,
    UNVERIFIED,
    VERIFIED,
    Evidence,
    ModelFit,
    Round,
)
from nestcep.results.export import convergence
from nestcep.results.model_average import ModelAverage
from nestcep.results.presentation import PHASES, Chart, Corner, Listing, Panel, Presentation, Trace, band, points
