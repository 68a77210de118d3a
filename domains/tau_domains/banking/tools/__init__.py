"""The bank's tools, by subject. Each module ends with lists of what it offers."""
