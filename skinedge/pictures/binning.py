"""Averaging blocks of pixels, which takes a large picture most of the way to a model's input.

It reads each pixel once, where the antialiased filter that follows would weigh it twice. Blocks are
powers of two and means are rounded half up, so NumPy, Pillow, Java and C++ give the same levels.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# The filter needs pixels to spare, or the blocks' aliasing would reach the model.
_LEAST_OVERSAMPLING = 1.5
_SIDES = (16, 8, 4, 2)  # the sum of the largest block just fits in 16 bits
_ROWS_AT_ONCE = 16  # of blocks, so that their sums stay in the processor's cache


class Block(NamedTuple):
    width: int = 1
    height: int = 1

    @classmethod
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


def binned_array(pixels: NDArray[np.uint8], block: Block) -> NDArray[np.uint8]:
    """The same for H x W x 3 bytes, in less time than Pillow would need to copy them."""
    if block == Block():
        return pixels
    height, width = len(pixels) // block.height, pixels.shape[1] // block.width
    area, row = block.width * block.height, 3 * width * block.width
    means = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, _ROWS_AT_ONCE):
        part = means[top : top + _ROWS_AT_ONCE]
        rows = pixels[top * block.height : (top + len(part)) * block.height, : row // 3]
        sums = rows.reshape(-1, block.height, row).sum(1, dtype=np.uint16).ravel()
        # NumPy is quick only along contiguous memory, so every pixel gets its neighbours' sum,
        # and those that start a block are picked afterwards.
        for reach in (3 * side for side in (1, 2, 4, 8) if side < block.width):
            sums = sums[:-reach] + sums[reach:]
        for channel in range(3):
            picked = sums[channel :: 3 * block.width]
            part[..., channel] = ((picked + area // 2) // area).reshape(-1, width)
    return means
