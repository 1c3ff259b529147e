"""Is a release useful, and does it leak? Everything here is for the owner's eyes only."""
