"""The guides: densities of z that can be drawn from, evaluated, fitted and combined."""

from nestcep.densities.adaptation import adapt
from nestcep.densities.blend import Blend, Product
from nestcep.densities.density import DISCARDED, Density, StandardNormal, WeightedPoints
from nestcep.densities.guide import INFLATION, Guide, Pinned
from nestcep.densities.mixture import Mixture, shares
from nestcep.densities.rejection import RejectionControl
from nestcep.densities.symmetry import Symmetrised, Symmetry
from nestcep.densities.warp import Warp
