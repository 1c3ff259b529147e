"""Vet an anonymized capture against its original."""
