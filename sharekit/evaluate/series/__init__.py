"""The evaluation of synthetic series, from a table or a capture."""
