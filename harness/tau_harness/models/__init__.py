"""Model calls: retries and cost in `client`, and a transport under it."""
