"""Searches for where the posterior lies."""

from nestcep.search.landscape import PEAK_INFLATION, Landscape
from nestcep.search.modes import find_modes, laplace_mixture
