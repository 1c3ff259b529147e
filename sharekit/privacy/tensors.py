"""TensorFlow, imported quietly and quickly. Everything else takes `tf` from here."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# TensorFlow tries to preload this, and with it all of Keras, which we do not use. A None entry
# makes that one attempt fail; Keras still loads normally for whoever asks for it later.
_KERAS_PRELOAD = "keras.src.optimizers"
sys.modules.setdefault(_KERAS_PRELOAD, None)  # type: ignore[arg-type]
# Its C++ libraries write to descriptor 2 while they load, before any log level applies.
_stderr = os.dup(2)
try:
    with Path(os.devnull).open("wb") as _null:
        os.dup2(_null.fileno(), 2)
    import tensorflow as tf
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    if sys.modules[_KERAS_PRELOAD] is None:
        del sys.modules[_KERAS_PRELOAD]

__all__ = ["compiled", "tf"]


def compiled(function: Callable[..., Any], *inputs: Any) -> Callable[..., Any]:
    """The function as one graph, traced now for these TensorSpecs."""
    graph = tf.function(function, autograph=False).get_concrete_function(*inputs)
    return lambda *values: graph(*tf.nest.map_structure(tf.convert_to_tensor, values))
