"""A system's velocities and settings."""
