"""A run's settings: their declaration, their checks, and the rules for resuming."""
