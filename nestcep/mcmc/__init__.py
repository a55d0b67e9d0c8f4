"""Markov chains that advance a whole ensemble of walkers at a time."""
