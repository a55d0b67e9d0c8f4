"""Kepler's equation, periodograms and the search for orbits: for planets, and for the companions of Cepheids."""

from nestcep.orbits.chains import OrbitChains, States, hopeful_points
from nestcep.orbits.kepler import orbit_velocities
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.orbit import ORBIT_SIZE, Orbit
from nestcep.orbits.periodogram import OrbitDensity, Periodogram
from nestcep.orbits.search import CHAINS, METHODS, search_orbits
from nestcep.orbits.shapes import CIRCULAR, Shapes
