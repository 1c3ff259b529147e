"""The evaluation of a synthetic table against the real one."""
