"""TensorFlow, imported without its start-up chatter. Everything else takes `tf` from here."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# Its C++ libraries write to descriptor 2 while they load, before any log level applies.
_stderr = os.dup(2)
try:
    with open(os.devnull, "wb") as _null:  # noqa: PTH123
        os.dup2(_null.fileno(), 2)
    import tensorflow as tf
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)

__all__ = ["tf"]
