"""Read a user's own files: a domain folder, its data and its task file."""
