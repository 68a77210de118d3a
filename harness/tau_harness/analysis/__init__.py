"""Why an episode went as it did, and how runs differ. Nothing here changes a score."""
