"""A compiled Markov chain over the number of orbits, their elements and the noise."""
