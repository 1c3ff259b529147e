"""Other tools at the same jobs."""
