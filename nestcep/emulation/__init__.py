"""Climb, emulate, correct: a stand-in for a slow likelihood, and the true calls that correct its evidence."""
