"""Exploration, the guide, and guided nested sampling. All of it works in z = Φ⁻¹(u), where the prior is N(0, I)."""
