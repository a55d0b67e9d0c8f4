"""Verdicts, model probabilities, averaging and decisions."""
