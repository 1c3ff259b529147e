"""Differentially private synthesis of tables."""
