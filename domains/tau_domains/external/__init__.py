"""A domain whose tools are a user's own MCP server. Start with `domain.py`, then `instance.py`."""
