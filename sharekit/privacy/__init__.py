"""The trusted core: the only place where noise is drawn or ε is computed."""
