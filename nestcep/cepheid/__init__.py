"""Cepheid distances by the surface-brightness method, averaged over Fourier orders."""

from nestcep.cepheid.analysis import analyse
from nestcep.cepheid.distance_priors import DiskAndBeyond, ExponentialDisk
from nestcep.cepheid.models import build_model
from nestcep.cepheid.options import Options
from nestcep.cepheid.simulation import Simulation, simulate
from nestcep.cepheid.star import Star
from nestcep.cepheid.star_file import read_star
from nestcep.series import Series

__all__ = [
    "DiskAndBeyond",
    "ExponentialDisk",
    "Options",
    "Series",
    "Simulation",
    "Star",
    "analyse",
    "build_model",
    "read_star",
    "simulate",
]
