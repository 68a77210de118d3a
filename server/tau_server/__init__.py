"""Where episodes run: private sessions on a domain's database, served over MCP. It never holds a task or a goal."""
