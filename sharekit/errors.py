"""Errors that a user can fix. Each message names the file, the cause and the fix."""


class SharekitError(Exception):
    """The command line prints one of these as a single message and exits with code 2."""


class UsageError(SharekitError):
    """An option's value, or a combination of options, cannot be honoured."""


class InputError(SharekitError):
    """An input is missing, unreadable, ambiguous, or not what the job needs."""


class OutputError(SharekitError):
    """An output cannot be written where it was asked for."""


class ClusterError(SharekitError):
    """A Dask cluster is unsafe to use, cannot be reached, or was lost."""
