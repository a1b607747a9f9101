"""Knowledge distillation: trained networks whose outputs a new one learns to repeat.

A large teacher's forward pass costs more than the student's whole step. So its outputs are stored,
once for each unaltered training image, and are the target for every augmented view of that image.
A live teacher sees each view instead. The student then learns its function, not its memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.hardware import Hardware
from skinedge.model.losses import Targets
from skinedge.model.network import Network
from skinedge.support import distributed
from skinedge.support.console import track
from skinedge.training.augmentation import resized
from skinedge.training.batches import Batch

_BATCH_SIZE = 32

Answers = dict[str, Tensor]  # a network's logits, embedding and features for each image


@dataclass(frozen=True)
class Teacher:
    """Gives each batch its targets. It may stand for several networks, which count equally."""

    hardware: Hardware
    stored: Targets | None = None  # for each training image, on the hardware
    live: Sequence[Network] = ()  # on the hardware, and with the student's classes
    live_share: float = 1

    @classmethod
    def of(
        cls,
        stored: Sequence[Answers],
        live: Sequence[Network],
        embedding_size: int,
        hardware: Hardware,
    ) -> "Teacher":
        """The stored networks' features, reduced to `embedding_size`, guide the embedding."""
        targets = None
        if stored:
            logits = torch.stack([each["logits"] for each in stored]).mean(0)
            features = torch.cat([each["features"] for each in stored], dim=1)
            embedding = principal_directions(features, embedding_size)
            targets = Targets(logits.to(hardware.device), embedding.to(hardware.device))
        live = [hardware.place(each).eval() for each in live]
        return cls(hardware, targets, live, len(live) / (len(live) + len(stored)))

    @property
    def least_size(self) -> int:
        """Of the pictures that it is shown. A live teacher knows most at its own input size."""
        return max((each.input_size for each in self.live), default=0)

    def teach(self, batch: Batch, size: int) -> Batch:
        """`batch` with its targets, and with its pictures reduced to the student's `size`."""
        if stored := self.stored:
            embedding = None if stored.embedding is None else stored.embedding[batch.images]
            stored = Targets(stored.logits[batch.images], embedding)
        if not self.live:
            return batch._replace(taught=stored)
        logits, maps = self._live_answers(batch.pixels)
        if stored:
            logits = stored.logits.lerp(logits, self.live_share)
        taught = Targets(logits, stored.embedding if stored else None, maps)
        return batch._replace(pixels=resized(batch.pixels.clamp(0, 255), size), taught=taught)

    def _live_answers(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        """The networks take the pictures in turn, so that together they cost as much as one.

        Only a lone network gives its feature maps, since those of several would not line up.
        """
        count = len(self.live)
        places = np.arange(len(pixels) * distributed.size())[distributed.my_share()]
        logits = pixels.new_empty(len(pixels), len(self.live[0].logit_offset))
        for turn, network in enumerate(self.live):
            if len(rows := self.hardware.send(np.flatnonzero(places % count == turn))):
                views = resized(pixels[rows], network.input_size)
                logits[rows], _, maps = _answer(network, views, self.hardware)
        return logits, maps if count == 1 else None


def principal_directions(features: Tensor, size: int) -> Tensor:
    """Each row's first `size` principal components, at unit length, as an embedding has them."""
    # Standardised, or a few huge channels would be all that is kept.
    standard = ((features - features.mean(0)) / features.std(0).clamp(min=1e-6)).double()
    axes = torch.linalg.eigh(standard.T @ standard).eigenvectors.flip(1)[:, :size]
    # An axis may come with either sign, and a resumed run must get the same one.
    axes *= axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    components = functional.pad(standard @ axes, (0, size - axes.shape[1]))
    return functional.normalize(components).float()


def answers_of(network: Network, images: Dataset, hardware: Hardware) -> Answers:
    """Without the logit adjustment, since the student adds its own."""
    pixels, network = cached_pixels(images, network.input_rule), hardware.place(network).eval()
    starts, rows = range(0, len(pixels), _BATCH_SIZE), []
    for start in track(starts, "Asking the teacher", len(starts)):
        batch = hardware.batch(pixels[start : start + _BATCH_SIZE])
        logits, embedding, maps = _answer(network, batch, hardware)
        rows.append((logits, embedding, maps.mean((2, 3))))
    columns = (torch.cat(column).cpu() for column in zip(*rows, strict=True))
    return dict(zip(("logits", "embedding", "features"), columns, strict=True))


@torch.no_grad()
def _answer(network: Network, pixels: Tensor, hardware: Hardware) -> tuple[Tensor, Tensor, Tensor]:
    with hardware.autocast():
        features = network.trunk(network.normalise(pixels))
    logits, embedding, *_ = network.branches(features.float())
    return logits, embedding, features.float()
