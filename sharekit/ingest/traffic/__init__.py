"""Packets as series, one for each 5-tuple: read from captures, written to them, or simulated."""
