"""Records to integer codes, and back."""
