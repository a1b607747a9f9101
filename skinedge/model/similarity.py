"""The similarity matrix: how often the classifier takes each class for each other."""

import torch
from torch import Tensor, nn


class SimilarityMatrix(nn.Module):
    """Row i of `matrix` is a running mean of the softmax output over images of class i."""

    matrix: Tensor

    def __init__(self, class_count: int, momentum: float) -> None:
        super().__init__()
        self.momentum = momentum
        self.register_buffer("matrix", torch.full((class_count, class_count), 1 / class_count))

    @torch.no_grad()
    def update(self, logits: Tensor, labels: Tensor) -> None:
        """A coarse label, which is beyond the last class, counts for none."""
        classes = torch.arange(len(self.matrix), device=labels.device)
        members = (labels == classes[:, None]).to(logits.dtype)
        counts = members.sum(1, keepdim=True)
        batch_means = members @ logits.softmax(1) / counts.clamp(min=1)
        self.matrix += (1 - self.momentum) * (counts > 0) * (batch_means - self.matrix)

    def class_weights(self, floor: float) -> Tensor:
        """Each class's chance of being misclassified, but no less than `floor`."""
        return (1 - self.matrix.diagonal()).clamp(min=floor)
