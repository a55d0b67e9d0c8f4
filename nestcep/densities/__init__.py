"""The guides: densities of z = Φ⁻¹(u), in which the prior is N(0, I), that can be drawn from and fitted."""
