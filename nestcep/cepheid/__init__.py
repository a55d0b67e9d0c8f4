"""Cepheid distances by the surface-brightness method, averaged over Fourier orders."""

from nestcep.cepheid.analysis import analyse
from nestcep.cepheid.data.options import Options
from nestcep.cepheid.data.simulation import Simulation, simulate
from nestcep.cepheid.data.star import Star
from nestcep.cepheid.data.star_file import read_star
from nestcep.cepheid.model.distance_priors import DiskAndBeyond, ExponentialDisk
from nestcep.cepheid.models import build_model
from nestcep.readers import Series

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
