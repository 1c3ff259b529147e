"""The inputs, none of which was used for tuning. Each is made once, and kept by its size."""
