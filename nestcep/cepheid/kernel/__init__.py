"""The collapsed likelihood's inner loops: each point's augmented matrix (see lanes.py), built from the rows and solved.

Its columns run: means and offsets, the V curve's coefficients, the velocity curve's, and the data.
"""
