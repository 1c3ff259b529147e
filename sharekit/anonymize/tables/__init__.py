"""Anonymize flow tables: each column is kept, mapped or blanked."""
