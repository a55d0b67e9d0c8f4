"""Estimators of the evidence, and predictive scores. Each is a plain function."""
