"""A network's predictions for a set of decoded images."""

import numpy as np
import torch
from torch import nn

from skinedge.data.dataset import Dataset
from skinedge.images import Pixels, read_image
from skinedge.metrics.scores import Floats
from skinedge.model.hardware import Hardware

_BATCH_SIZE = 32
_CHECK_IMAGES = 32


@torch.no_grad()
def predict(network: nn.Module, pixels: Pixels, hardware: Hardware) -> tuple[Floats, Floats]:
    """Probabilities and embeddings."""
    network.eval()
    probabilities, embeddings = [], []
    for start in range(0, len(pixels), _BATCH_SIZE):
        with hardware.autocast():
            logits, embedding = network(hardware.batch(pixels[start : start + _BATCH_SIZE]))
        probabilities.append(logits.softmax(1).cpu().numpy())
        embeddings.append(embedding.cpu().numpy())
    return np.concatenate(probabilities), np.concatenate(embeddings)


def check_images(validation: Dataset, size: int) -> Pixels:
    """The few images on which an export is compared with PyTorch."""
    chosen = validation.paths[:: max(len(validation) // _CHECK_IMAGES, 1)][:_CHECK_IMAGES]
    return np.stack([read_image(path, size) for path in chosen])
