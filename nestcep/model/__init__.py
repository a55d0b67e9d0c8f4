"""What a user defines: a model, its linear parameters, and families of models."""

from nestcep.model.family import Family
from nestcep.model.joint_prior import NamedPriors, locate
from nestcep.model.linear import LinearGaussian, Precision
from nestcep.model.model import Collapsed, Model
from nestcep.model.samples import Samples
from nestcep.model.target import Z_LIMIT, Draws, Target, as_target, log_weights
from nestcep.model.tuning import Tuning
