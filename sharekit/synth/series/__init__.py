"""Synthesis of whole series: attributes, and records of a number that varies."""
