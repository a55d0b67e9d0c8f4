"""The noise, the orbits and the likelihood of a system."""
