"""Each suite's rules for an episode, and its prompts."""
