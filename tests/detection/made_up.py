"""Small inputs whose right answers are known."""

import numpy as np


def bars(count, rng, shape=(12, 10)):
    """Noisy images of a bar across (label 0) or down (label 1), and their labels."""
    images, labels = rng.integers(0, 30, (count, *shape), np.uint8), rng.integers(2, size=count)
    for image, label in zip(images, labels, strict=True):
        (image.swapaxes(0, 1) if label else image)[rng.integers(3, 5) :][:2, 1:-3] = 255
    return images, labels
