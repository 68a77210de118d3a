"""Decide whether an episode passed."""
