"""One conversation between an agent and a user, and how it ends."""
