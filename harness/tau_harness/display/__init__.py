"""Text for a terminal: the summary, one conversation, a comparison and the progress bar."""
