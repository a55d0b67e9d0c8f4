"""The evidences of all counts: one is verified, and the others follow from it by ratios."""
