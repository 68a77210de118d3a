"""Grade conversations that were recorded elsewhere."""
