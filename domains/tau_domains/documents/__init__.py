"""Documents that an agent has to search, for any domain.

They are kept in a table that all sessions share. `search.with_search` gives a domain the tools over that table, and
`seen.what_was_seen` tells afterwards what those tools showed.
"""
