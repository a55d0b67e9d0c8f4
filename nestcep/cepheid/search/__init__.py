"""The searches for a star's distance and for its companion."""
