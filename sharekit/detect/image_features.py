"""How images become a network's inputs."""

import math
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sharekit.errors import InputError
from sharekit.ingest.schema import Document
from sharekit.privacy.tensors import tf

MAX_SIDE, MAX_CHANNELS = 256, 4
_Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]


class ImageFeatures(Document):
    kind: Literal["images"] = "images"
    shape: tuple[_Side, _Side, Annotated[int, Field(ge=1, le=MAX_CHANNELS)]]
    darkest: float
    span: float = Field(gt=0)
    mean: float
    deviation: float = Field(gt=0)
    """With `mean`, of brightness from zero to one."""

    @classmethod
    def learn(cls, images: NDArray[Any]) -> "ImageFeatures":
        images = _channels_last(images)
        sample = images[:: max(images.size >> 22, 1)].astype(np.float32)
        values = sample[np.isfinite(sample)]
        # Quantiles, so that one wild pixel does not turn all the others black.
        darkest, brightest = np.quantile(values, [1e-4, 1 - 1e-4]) if len(values) else (0, 1)
        span = float(brightest - darkest) or 1.0
        brightness = np.clip((np.append(values, darkest) - darkest) / span, 0, 1)
        return cls(
            shape=images.shape[1:],
            darkest=float(darkest),
            span=span,
            mean=float(brightness.mean()),
            deviation=max(float(brightness.std()), 0.05),
        )

    def compact(self, images: Any) -> NDArray[Any]:
        """One row of pixels for each image."""
        if isinstance(images, pd.DataFrame) or _channels_last(images).shape[1:] != self.shape:
            size = " × ".join(map(str, self.shape))
            raise InputError(f"the detector learned images of {size}; give images of that size")
        rows = _channels_last(images).reshape(len(images), self.size)
        return rows if rows.dtype == np.uint8 else rows.astype(np.float32, copy=False)

    def brightness(self, rows: tf.Tensor) -> tf.Tensor:
        """Compact rows as images with values from zero to one. A missing pixel is black."""
        pixels = (tf.cast(rows, tf.float32) - self.darkest) / self.span
        if rows.dtype.is_floating:
            pixels = tf.where(tf.math.is_nan(pixels), 0.0, pixels)
        return tf.reshape(tf.clip_by_value(pixels, 0, 1), [-1, *self.shape])

    def expand(self, rows: tf.Tensor) -> tf.Tensor:
        return (self.brightness(rows) - self.mean) / self.deviation

    def name(self, column: int) -> str:
        place = np.unravel_index(column, self.shape)[: 2 if self.shape[2] == 1 else 3]
        return f"pixel[{','.join(map(str, place))}]"

    def spell(self, column: int, value: float) -> str:
        return f"{value:g}"

    def is_ordered(self, column: int) -> bool:
        return True

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def _channels_last(images: NDArray[Any]) -> NDArray[Any]:
    if images.ndim == 3:
        images = images[..., None]
    elif images.ndim == 4 and images.shape[1] <= MAX_CHANNELS < images.shape[3]:
        images = np.moveaxis(images, 1, 3)
    if (
        images.ndim != 4
        or images.dtype.kind not in "biuf"
        or not 0 < min(images.shape[1:]) <= max(images.shape[1:3]) <= MAX_SIDE
        or images.shape[3] > MAX_CHANNELS
    ):
        raise InputError(
            f"it holds an array of {images.dtype} with the shape {images.shape}; give numbers as "
            f"images × height × width (× channels), up to {MAX_SIDE} × {MAX_SIDE} × {MAX_CHANNELS}"
        )
    return images
