"""Quantization-aware fine-tuning, in which the FP32 network is the teacher."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skinedge import distributed
from skinedge.console import track
from skinedge.errors import WorkError
from skinedge.model.network import Network
from skinedge.quantization.calibration import quantizers
from skinedge.quantization.recipe import FineTuningRecipe
from skinedge.training.batches import Batches
from skinedge.training.optimizers import set_learning_rate


def fine_tune(
    student: Network, teacher: Network, batches: Batches, recipe: FineTuningRecipe
) -> Iterator[int]:
    """Train `student` in place, yielding each epoch's number as it ends."""
    distributed.copy_leaders_weights(student)
    optimizer = torch.optim.Adam(_parameter_groups(student, recipe))
    # NNCF makes 7-bit weights by doubling an 8-bit range, which leaves them room to outgrow 7 bits.
    limits = {
        weights: weights.detach().abs().amax(tuple(range(1, weights.ndim)), keepdim=True)
        for module in student.trunk.modules()
        if isinstance(module, nn.Conv2d | nn.Linear)
        for weights in [module.weight]
    }
    class_count = len(teacher.logit_offset)
    no_preference = np.ones((class_count, class_count))
    # Dropout would be noise that the teacher does not share.
    student.eval()
    steps = min(batches.per_epoch, recipe.most_steps)
    for epoch in range(1, recipe.epochs + 1):
        batches.seed(epoch)
        for step in track(range(steps), f"Epoch {epoch}", steps):
            progress = (epoch - 1 + (step + 0.5) / steps) / recipe.epochs
            set_learning_rate(optimizer, "cosine", progress)
            loss = distillation_loss(student, teacher, batches.draw(no_preference).pixels, recipe)
            if not math.isfinite(loss.item()):
                raise WorkError("The loss became NaN. Lower the recipe's learning rates.")
            optimizer.zero_grad()
            loss.backward()
            distributed.average_gradients(student)
            optimizer.step()
            for weights, limit in limits.items():
                weights.data.clamp_(-limit, limit)
        yield epoch


def distillation_loss(
    student: Network, teacher: Network, pixels: Tensor, recipe: FineTuningRecipe
) -> Tensor:
    with torch.no_grad():
        target_features = teacher.trunk(teacher.normalise(pixels))
        target = teacher.head(target_features)
    features = student.trunk(student.normalise(pixels))
    outputs = student.head(features)

    soft, soft_target = (
        (each.logits / recipe.temperature).log_softmax(1) for each in (outputs, target)
    )
    divergence = functional.kl_div(soft, soft_target, reduction="batchmean", log_target=True)
    embedding_error = (outputs.embedding - target.embedding).square().sum(1).mean()
    feature_error = functional.mse_loss(features, target_features) / target_features.square().mean()
    loss: Tensor = (
        recipe.temperature**2 * divergence
        + recipe.embedding_weight * embedding_error
        + recipe.feature_weight * feature_error
    )
    return loss


def _parameter_groups(student: Network, recipe: FineTuningRecipe) -> list[dict[str, object]]:
    """Rates are relative to each tensor's size, which folding makes very uneven."""
    rates = dict.fromkeys(student.parameters(), recipe.learning_rate)
    for quantizer in quantizers(student).values():
        # A weight's range is already exact, so only activations learn theirs.
        rate = 0 if quantizer.per_channel else recipe.range_learning_rate
        rates |= dict.fromkeys(quantizer.parameters(), rate)
    return [
        {"params": [parameter], "peak_lr": rate * parameter.detach().square().mean().sqrt().item()}
        for parameter, rate in rates.items()
        if parameter.requires_grad and rate
    ]
