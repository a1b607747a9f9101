"""Which layers suffer most from INT8."""

import copy

import torch
from torch import Tensor, nn

from skinedge.console import track
from skinedge.images import Pixels
from skinedge.metrics.scores import divergence
from skinedge.model.folding import fold
from skinedge.model.hardware import CPU
from skinedge.model.inference import predict
from skinedge.model.network import Network


def layer_sensitivities(network: Network, images: Pixels, weight_bits: int) -> dict[str, float]:
    """The divergence from FP32 when one convolution alone is rounded, the largest first."""
    network = CPU.place(copy.deepcopy(network))
    fold(network.trunk.layers)
    fp32, found = predict(network, images, CPU)["probabilities"], {}
    layers = convolutions(network)
    for name, conv in track(layers.items(), "Trying each layer", len(layers)):
        weights = conv.weight.data
        conv.weight.data = _rounded_weights(weights, weight_bits)
        with conv.register_forward_pre_hook(_round_input):
            found[name] = divergence(fp32, predict(network, images, CPU)["probabilities"])
        conv.weight.data = weights
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def convolutions(network: Network) -> dict[str, nn.Conv2d]:
    named = network.trunk.layers.named_modules()
    return {name: module for name, module in named if isinstance(module, nn.Conv2d)}


def _rounded_weights(weights: Tensor, bits: int) -> Tensor:
    step = weights.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / (2 ** (bits - 1) - 1)
    return torch.round(weights / step) * step  # type: ignore[no-any-return]


def _round_input(conv: nn.Conv2d, inputs: tuple[Tensor]) -> Tensor:
    (values,) = inputs
    if conv.in_channels == 3:  # the image's own bytes, which lose nothing
        return values
    step = (values.max() - values.min()).clamp(min=1e-12) / 255
    return torch.round(values / step) * step
