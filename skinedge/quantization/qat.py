"""Quantization-aware training (QAT), in which the FP32 network is the teacher."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from skinedge.artifacts.quantized import FineTuningRecipe, Recipe
from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import Settings
from skinedge.compression.folding import fold
from skinedge.data.dataset import Dataset
from skinedge.hardware import Hardware
from skinedge.model.network import Network
from skinedge.quantization.fake_quant import quantizers
from skinedge.quantization.layers import Layer
from skinedge.support import distributed
from skinedge.support.console import track
from skinedge.support.errors import WorkError
from skinedge.training.batches import Batches
from skinedge.training.optimizers import set_learning_rate

_SMALL_BATCH = 8
# Adam moves a weight by about the learning rate in a step. Over a cosine schedule whose steps times
# rate come to less than this, a weight that starts on an integer hardly ever gets to the next.
_LEAST_USEFUL_TRAVEL = 0.1
_SMOOTHING = 1e-4  # keeps the root's gradient finite where there is no error


def qat_batch_size(settings: Settings) -> int:
    """Small batches save time. An integer network is quick anyway, and `edge` loses by them."""
    return settings.sampling.batch_size if settings.model.integer_only else _SMALL_BATCH


def qat_batches(training: Dataset, run: Run, hardware: Hardware) -> Batches:
    """The run's own views, in batches that its processes can share."""
    size = math.ceil(qat_batch_size(run.settings) / distributed.size()) * distributed.size()
    changes = {"sampling": {"batch_size": size}, "loss": {"consistency": 0}}
    return Batches(training, run.settings.changed(changes), hardware, run.replayed)


def fine_tune(
    student: Network, teacher: Network, batches: Batches, recipe: Recipe
) -> Iterator[int]:
    """Train `student` in place, yielding each epoch's number as it ends."""
    epochs, steps = recipe.fine_tuning.epochs, min(batches.per_epoch, recipe.fine_tuning.most_steps)
    trainer = QatTrainer(student, teacher, recipe, epochs * steps)
    class_count = len(teacher.logit_offset)
    no_preference = np.ones((class_count, class_count))
    for epoch in range(1, epochs + 1):
        batches.seed(epoch)
        total = torch.zeros((), device=batches.hardware.device)
        for step in track(range(steps), f"Epoch {epoch}", steps):
            progress = (epoch - 1 + (step + 0.5) / steps) / epochs
            total += trainer.step(batches.draw(no_preference).pixels, progress)
        if not total.isfinite():
            raise WorkError("The loss became NaN. Lower the recipe's learning rates.")
        yield epoch


class QatTrainer:
    """Takes the steps of a QAT that has `steps` in all."""

    def __init__(self, student: Network, teacher: Network, recipe: Recipe, steps: int) -> None:
        already_rounded = recipe.calibration.rounding == "compensated"
        if already_rounded and steps * recipe.fine_tuning.learning_rate < _LEAST_USEFUL_TRAVEL:
            for layer in student.trunk.modules():
                if isinstance(layer, Layer):
                    layer.weight.requires_grad_(False)
        groups = _parameter_groups(student, recipe.fine_tuning)
        self._optimizer = torch.optim.Adam(groups, fused=True)
        # Dropout would be noise that the teacher does not share.
        self._loss = distributed.replicated(_Loss(student.eval(), teacher, recipe.fine_tuning))

    def step(self, pixels: Tensor, progress: float) -> Tensor:
        """Return the loss without waiting for the device."""
        set_learning_rate(self._optimizer, "cosine", progress)
        self._optimizer.zero_grad()
        loss: Tensor = self._loss(pixels)
        loss.backward()
        self._optimizer.step()
        return loss.detach()


class _Loss(nn.Module):
    """DistributedDataParallel must see all of the student's work in one forward pass."""

    def __init__(self, student: Network, teacher: Network, recipe: FineTuningRecipe) -> None:
        super().__init__()
        self.student, self.recipe = student, recipe
        self.teacher = copy.deepcopy(teacher).eval()
        fold(self.teacher.trunk.layers)
        self.teacher.requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        return qat_loss(self.student, self.teacher, pixels, self.recipe)


def qat_loss(
    student: Network, teacher: Network, pixels: Tensor, recipe: FineTuningRecipe
) -> Tensor:
    with torch.no_grad():
        target_features = teacher.trunk(teacher.normalise(pixels))
        target = teacher.head(target_features)
    with _BiasApart():
        features = student.trunk(student.normalise(pixels))
    outputs = student.head(features)

    soft, soft_target = (
        (each.logits / recipe.temperature).log_softmax(1) for each in (outputs, target)
    )
    divergences = functional.kl_div(soft, soft_target, reduction="none", log_target=True).sum(1)
    # The chance that a prediction changes goes with the size of its error, and a divergence with
    # the square. Without the root, a few odd pictures would widen the ranges for all.
    prediction_error = (recipe.temperature**2 * divergences + _SMOOTHING).sqrt().mean()
    embedding_error = (outputs.embedding - target.embedding).square().sum(1).mean()
    feature_error = functional.mse_loss(features, target_features) / target_features.square().mean()
    loss: Tensor = (
        prediction_error
        + recipe.embedding_weight * embedding_error
        + recipe.feature_weight * feature_error
    )
    return loss


class _BiasApart(TorchFunctionMode):
    """Asked for a convolution's bias gradient, PyTorch on a CPU computes the weights' as well."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.conv2d and not args[1].requires_grad and args[2] is not None:
            features, weights, bias, *shape = args
            return func(features, weights, None, *shape).add_(bias.view(-1, 1, 1))
        return func(*args, **(kwargs or {}))


def _parameter_groups(student: Network, recipe: FineTuningRecipe) -> list[dict[str, object]]:
    """Rates are relative to each tensor's size, which folding makes very uneven."""
    rates = dict.fromkeys(student.parameters(), recipe.learning_rate)
    rates |= {each.scale: recipe.range_learning_rate for each in quantizers(student).values()}
    return [
        {"params": [parameter], "peak_lr": rate * parameter.detach().square().mean().sqrt().item()}
        for parameter, rate in rates.items()
        if parameter.requires_grad and rate
    ]
