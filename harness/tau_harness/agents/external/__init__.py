"""Adapters for the agents that we did not write: programs, Python functions and clients that connect to us."""
