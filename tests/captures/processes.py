"""A command for `views --run` that starts a child and never ends, and how to watch the two."""

import os
import select
import time

# Both hold the named pipe `alive` open, so its reader sees when the last of them has gone.
# `seq` prints more than a pipe holds, and so waits until sharekit is reading.
LINGERING = "sh -c 'exec 3>alive; sleep 300 & seq 99999; echo >&3; wait' {}"


def started(folder, process):
    """Call this as soon as sharekit has been started in `folder`."""
    reader = os.open(folder / "alive", os.O_RDONLY | os.O_NONBLOCK)
    while process.poll() is None:
        if select.select([reader], [], [], 0.05)[0] and os.read(reader, 1):
            return reader
        time.sleep(0.01)
    raise AssertionError("the command never started")


def have_ended(reader):
    try:
        return bool(select.select([reader], [], [], 60)[0]) and not os.read(reader, 1)
    finally:
        os.close(reader)
