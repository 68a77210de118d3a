"""`tau-harness check`: find bad tasks and tools."""
