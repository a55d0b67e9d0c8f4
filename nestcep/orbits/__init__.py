"""Kepler's equation, periodograms and the search for orbits: for planets, and for the companions of Cepheids."""

from nestcep.orbits.chains import STUCK, OrbitChains, Run
from nestcep.orbits.dense_process import kernel as quasi_periodic
from nestcep.orbits.kepler import orbit_velocities
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.noise import Covariance, Rows, Setting, noise_settings, student_trust
from nestcep.orbits.orbit import ORBIT_SIZE, Orbit
from nestcep.orbits.periodogram import OrbitDensity, Periodogram
from nestcep.orbits.sampler.jumps import BIRTH_CUBE
from nestcep.orbits.sampler.walker import States
from nestcep.orbits.search import METHODS, search_orbits, with_count
from nestcep.orbits.shapes import CIRCULAR, Shapes
from nestcep.orbits.signals import DAILY, WINDOW, YEARLY, Signal, Window, claim, find_windows, group_signals
