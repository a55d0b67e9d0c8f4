"""Proposals for the ensemble sampler, one in each file. tests/test_moves.py checks them all."""
