"""A star's measurements, options and constants, from files or a simulation."""
