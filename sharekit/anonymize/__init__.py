"""Pseudonymization of packet captures."""
