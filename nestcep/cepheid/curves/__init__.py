"""The bases of a periodic curve, and quick linear fits in them."""
