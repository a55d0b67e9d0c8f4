"""Estimators of the evidence, and predictive scores. Each is a plain function.

`samples` are equally weighted posterior samples: `Evidence.samples`, a mapping by name, or an array (n, ndim).
Where they are optional and left out, the estimator explores the model itself. An estimator that cannot give a
trustworthy answer raises `Declined`.
"""

from nestcep.errors import Declined
from nestcep.estimators.criteria import information_criteria
from nestcep.estimators.cross_validation import psis_loo, refit_loo
from nestcep.estimators.density_ratio import savage_dickey, savage_dickey_conditional
from nestcep.estimators.estimate import Estimate, Score
from nestcep.estimators.geometric import geometric_path
from nestcep.estimators.importance_sampling import importance, truncated_importance
from nestcep.estimators.nested_sampling import nested
from nestcep.estimators.peaks import laplace
from nestcep.estimators.steps import ratio_of_sums
from nestcep.estimators.tempered import stepping_stone, thermodynamic
from nestcep.mcmc.parallel_tempering import TemperedChains, parallel_tempering

__all__ = [
    "Declined",
    "Estimate",
    "Score",
    "TemperedChains",
    "geometric_path",
    "importance",
    "information_criteria",
    "laplace",
    "nested",
    "parallel_tempering",
    "psis_loo",
    "ratio_of_sums",
    "refit_loo",
    "savage_dickey",
    "savage_dickey_conditional",
    "stepping_stone",
    "thermodynamic",
    "truncated_importance",
]
