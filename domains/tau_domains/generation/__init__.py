"""Generate databases and tasks from a seed."""
