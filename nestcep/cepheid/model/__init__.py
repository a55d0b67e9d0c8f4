"""The surface-brightness model: its priors, and its full and collapsed likelihoods."""
