"""Quick robust fits that fix a star's ephemeris and the weights of its rows."""
