"""One ensemble sampler, its moves, and tempering."""

from nestcep.mcmc.ensemble import Ensemble, Move, Proposed, accepts
from nestcep.mcmc.moves.crank_nicolson import CrankNicolson
from nestcep.mcmc.moves.differential import DifferentialEvolution
from nestcep.mcmc.moves.independent import Independent
from nestcep.mcmc.moves.random_walk import RandomWalk
from nestcep.mcmc.population import Population, draw_possible
from nestcep.mcmc.tempering import anneal, raise_beta
