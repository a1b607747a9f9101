"""Averaging blocks of pixels, which takes a large picture most of the way to a model's input.

It reads each pixel once, where the antialiased filter that follows would weigh it twice. Blocks are
powers of two and means are rounded half up, so Pillow, C, Java and C++ give the same levels.
"""

from functools import lru_cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Installing leaves it out where there is no C compiler.
HAS_COMPILED_RESIZE = find_spec("skinedge.pictures._resize") is not None
if HAS_COMPILED_RESIZE:
    from skinedge.pictures._resize import binned_then_filtered

# The filter needs pixels to spare, or the blocks' aliasing would reach the model.
_LEAST_OVERSAMPLING = 1.5
_SIDES = (16, 8, 4, 2)  # the sum of the largest block just fits in 16 bits


class Block(NamedTuple):
    width: int = 1
    height: int = 1

    @classmethod
    @lru_cache  # a camera's frames all have one shape
    def largest(cls, width: int, height: int, input_size: int) -> "Block":
        def side(length: int) -> int:
            fitting = (n for n in _SIDES if length // n >= _LEAST_OVERSAMPLING * input_size)
            return next(fitting, 1)

        return cls(side(width), side(height))


def binned_image(image: Image.Image, block: Block) -> Image.Image:
    """Pixels at the right and the bottom that do not fill a block are dropped."""
    if block == Block():
        return image
    width, height = image.size
    return image.reduce(block, (0, 0, width - width % block.width, height - height % block.height))


def compiled_resize(
    levels: bytes | memoryview,
    sides: tuple[int, int],
    block: Block,
    size: int,
    *,
    bgr: bool = False,
) -> NDArray[np.uint8]:
    """Bin and filter rows of three-byte pixels. `sides` are the width and the height."""
    resized = binned_then_filtered(levels, sides[::-1], block, size, bgr)
    return np.ndarray((size, size, 3), np.uint8, resized)
