"""Searches for the regions that hold the posterior. They work in z = Φ⁻¹(u), where the prior is N(0, I)."""
