"""Anomaly detection by an analyst who sees only noisy counts."""
