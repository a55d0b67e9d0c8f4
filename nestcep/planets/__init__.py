"""How many planets a star has, from its radial velocities."""

from nestcep.planets.analysis import analyse
from nestcep.planets.data.config import Config
from nestcep.planets.data.system import System, read_system
from nestcep.planets.models import build_model
from nestcep.readers import Series

__all__ = ["Config", "Series", "System", "analyse", "build_model", "read_system"]
