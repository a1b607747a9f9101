"""Spelling a graph's quantizer nodes as QuantizeLinear and DequantizeLinear.

A runtime uses its integer kernels only for patterns that it recognises, so each has a dialect.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass, RemoveUnusedOpsetsPass

from skinedge.artifacts.bundle import Ranges
from skinedge.export import placement
from skinedge.export.graphs import bias_of, constant, integer_weights, replace, source, store
from skinedge.export.half_precision import suits_half_precision, use_half_precision
from skinedge.export.matrix_products import approximate_gelu, is_operand, write_matrix_products
from skinedge.quantization.fake_quant import QuantParams

_LARGEST_BIAS = 2**30
# From the first convolution back to the image, through `SignedPixels` and the normalisation.
_BACK_TO_BYTES = ("Transpose", "Add", "Mul", "Pad", "Div", "Sub", "Cast")


@dataclass(frozen=True)
class Dialect:
    # "unsigned" moves signed ranges to uint8, which is exact. "symmetric" moves unsigned ones to
    # int8, which halves their resolution unless the layers around them can take an offset.
    activations: Literal["unsigned", "symmetric"]
    integer_convolutions: bool = False  # give each an int32 bias and a quantized output
    matrix_products: bool = False  # with dynamic ranges, for layers whose outputs stay in float
    requantize_moved_values: bool = False
    fuse_residuals: bool = False
    reads_bytes: bool = False  # the image itself is the first convolution's quantized input
    half_precision: bool = False  # for the float layers between integer ones


def write_qdq(model: ir.Model, dialect: Dialect) -> None:
    """Rewrite `model` in place."""
    graph = model.graph
    if dialect.matrix_products and any(map(is_operand, graph)):
        write_matrix_products(graph)
        approximate_gelu(graph)
        RemoveUnusedNodesPass()(model)
    halved = dialect.half_precision and suits_half_precision(graph)
    placement.drop_spare_quantizers(graph, keep_needed=dialect.integer_convolutions)
    if dialect.requantize_moved_values:
        placement.carry_quantizers(graph)
    if dialect.fuse_residuals:
        placement.drop_quantizers_before_residual_adds(graph)
    if halved:
        use_half_precision(graph)
    elif dialect.activations == "symmetric":  # FP16 biases could not hold the offsets exactly
        placement.centre_rectified_ranges(graph)
    for node in list(graph):
        if dialect.integer_convolutions and node.op_type == "Conv":
            _quantize_bias(graph, node)
    for node in list(graph):
        if (params := QuantParams.of(node)) and params.role == "weight":
            replace(graph, node, _dequantized(graph, *integer_weights(node)))
        elif params:
            _write_activation(graph, node, params, dialect)
    for tidy in (RemoveUnusedNodesPass(), RemoveUnusedOpsetsPass(), NameFixPass()):
        tidy(model)


def activation_ranges(model: ir.Model) -> Ranges:
    is_dynamic = any(node.op_type == "DynamicQuantizeLinear" for node in model.graph)
    return "dynamic" if is_dynamic else "static"


def _quantize_bias(graph: ir.Graph, conv: ir.Node) -> None:
    bias = bias_of(conv)
    marker = source(conv, 1)
    inputs, weights = QuantParams.of(source(conv)), QuantParams.of(marker)
    if bias is None or inputs is None or weights is None or marker is None:
        return
    # A channel whose weights have all but vanished would overflow its bias, so widen its scale.
    weight_scale = np.maximum(weights.scale, np.abs(bias) / inputs.scale[0] / _LARGEST_BIAS)
    marker.attributes["step"] = ir.AttrFloat32s("step", weight_scale.tolist())
    scale = (weight_scale * inputs.scale[0]).astype(np.float32)
    restored = _dequantized(graph, np.round(bias / scale).astype(np.int32), scale)
    conv.prepend(restored)
    conv.replace_input_with(2, restored.outputs[0])


def _write_activation(
    graph: ir.Graph, marker: ir.Node, params: QuantParams, dialect: Dialect
) -> None:
    scale = params.scale[0]
    zero_point: np.ndarray = np.array(-params.lowest, np.uint8)
    if dialect.activations == "symmetric":
        scale *= max(-params.lowest / 128, params.highest / 127)
        zero_point = np.array(0, np.int8)
    scaling = [store(graph, np.array(scale, np.float32)), store(graph, zero_point)]
    if dialect.reads_bytes and _restores_bytes(marker, params):
        integers = ir.node("Transpose", graph.inputs, {"perm": [0, 3, 1, 2]})
    else:
        integers = ir.node("QuantizeLinear", [marker.inputs[0], *scaling])
    replace(graph, marker, integers, ir.node("DequantizeLinear", [integers.outputs[0], *scaling]))


def _restores_bytes(marker: ir.Node, params: QuantParams) -> bool:
    """Whether its integers are the image's own, with no border added."""
    node: ir.Node | None = marker
    for op_type in _BACK_TO_BYTES:
        if (node := source(node)) is None or node.op_type != op_type:
            return False
        if op_type == "Pad" and np.any(constant(node.inputs[1]) != 0):
            return False
    return (params.scale[0], params.lowest) == (1, -128)


def _dequantized(graph: ir.Graph, integers: np.ndarray, scale: np.ndarray) -> ir.Node:
    stored = [
        store(graph, each) for each in (integers, scale, np.zeros(len(scale), integers.dtype))
    ]
    return ir.node("DequantizeLinear", stored, {"axis": 0})
