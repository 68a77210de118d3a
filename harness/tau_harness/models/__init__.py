"""Call language models. `client` retries and counts, a transport sends, and `reply` reads what came back."""
