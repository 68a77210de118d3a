"""Start a domain, check its tasks, and generate more."""
