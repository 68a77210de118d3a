"""Add our server to Claude Desktop's configuration, and take it out again."""
