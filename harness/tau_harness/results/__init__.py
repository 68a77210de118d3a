"""What a run stores: the record of an episode, and the run file."""
