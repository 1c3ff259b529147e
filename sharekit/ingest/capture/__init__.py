"""Packet captures: the one reader, the one dissector, and the framing of new files."""
