"""Arithmetic that knows nothing of models: weighted samples, optimisation and compilation."""
