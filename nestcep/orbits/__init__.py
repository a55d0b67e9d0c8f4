"""Proposing a Keplerian orbit from velocities: for planets, and for the companions of Cepheids."""
