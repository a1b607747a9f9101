"""Which of a trunk's layers run on integers.

A trunk of convolutions and ReLUs stays in integers from end to end. One with LayerNorm, smooth
activations or gates must return to float in every block, and each trip costs time and accuracy.
There only the wide layers are quantized, which hold nearly all of the work and of the weights.
"""

from collections.abc import Collection
from operator import attrgetter

import nncf
import torch
from torch import nn

from skinedge.model.network import Network

Layer = nn.Conv2d | nn.Linear

_NEED_FLOAT = {
    *("layer_norm", "group_norm", "gelu", "silu", "mish"),
    *("hardswish", "hardsigmoid", "sigmoid"),
}
# Multiplications for each value that goes in or comes out. With fewer, as in a depthwise
# convolution, converting the values takes longer than integer arithmetic saves.
_WIDE = 32


def weighted_layers(network: Network) -> dict[str, Layer]:
    named = network.trunk.layers.named_modules()
    return {name: module for name, module in named if isinstance(module, Layer)}


def stays_in_integers(network: Network) -> bool:
    image = torch.zeros(1, 3, network.input_size, network.input_size)
    nodes = nncf.build_graph(network.trunk, example_input=image).get_all_nodes()
    return not any(node.node_type.rstrip("_") in _NEED_FLOAT for node in nodes)


def quantizable_layers(network: Network) -> dict[str, Layer]:
    layers = weighted_layers(network)
    if stays_in_integers(network):
        return layers
    # A trunk too small to have a wide layer still gets its widest quantized.
    enough = min(_WIDE, max(map(_width, layers.values())))
    return {name: layer for name, layer in layers.items() if _width(layer) >= enough}


def is_depthwise(layer: Layer) -> bool:
    return isinstance(layer, nn.Conv2d) and layer.groups == layer.in_channels > 1


def is_matrix_product(layer: Layer) -> bool:
    """Whether it multiplies patches that do not overlap by one matrix, like a 1x1 convolution."""
    return isinstance(layer, nn.Linear) or (
        type(layer) is nn.Conv2d
        and layer.kernel_size == layer.stride
        and (layer.padding, layer.dilation, layer.groups) == ((0, 0), (1, 1), 1)
    )


def freeze_before(network: Network, layers: Collection[str]) -> None:
    """What comes before the first of `layers` has no error for fine-tuning to correct."""
    graph = network.trunk.layers
    for node in graph.graph.nodes:
        if node.target in layers:
            return
        if node.op in ("call_module", "get_attr"):
            attrgetter(str(node.target))(graph).requires_grad_(False)


def _width(layer: Layer) -> float:
    inputs, outputs = layer.weight[0].numel(), len(layer.weight) // getattr(layer, "groups", 1)
    return float(inputs * outputs / (inputs + outputs))
