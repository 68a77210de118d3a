"""`tau-harness generate`: make more tasks and records."""
