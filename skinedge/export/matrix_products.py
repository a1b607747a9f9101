"""Spelling the layers that sit between float operations as ONNX Runtime runs them fastest.

Its integer convolution must write integers, which the next operation would only turn back into
float. Its integer matrix product writes float, and it fuses the pattern below into one kernel,
which also finds each image's own range. That dynamic range measures faster than the learned one,
and closer to FP32.
"""

import numpy as np
import onnx_ir as ir

from skinedge.export.graphs import (
    Chain,
    bias_of,
    constant,
    integer_weights,
    only_consumer,
    replace,
    source,
)
from skinedge.quantization.fake_quant import QuantParams

CHANNELS_LAST, CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def is_operand(node: ir.Node | None) -> bool:
    params = QuantParams.of(node)
    return params is not None and params.role == "operand"


def write_matrix_products(graph: ir.Graph) -> None:
    for node in [node for node in graph if is_operand(source(node))]:
        if node.op_type == "Conv" and patch_multiplied_by(node):
            _write_convolution(graph, node)
        elif node.op_type == "MatMul" and QuantParams.of(source(source(node, 1))):
            _write_linear(graph, node)


def approximate_gelu(graph: ir.Graph) -> None:
    """GELU's tanh form runs faster, and is within 0.0005, far less than a step of INT8."""
    for erf in [node for node in graph if node.op_type == "Erf"]:
        divide = source(erf)
        if divide and divide.op_type == "Div" and (values := divide.inputs[0]):
            chain = Chain(graph, values).then("Pow", np.float32(3))
            chain.then("Mul", np.float32(0.044715)).then("Add", values)
            chain.then("Mul", np.float32(np.sqrt(2 / np.pi))).then("Tanh")
            replace(graph, erf, *chain.nodes)


def patch_multiplied_by(conv: ir.Node) -> tuple[int, ...] | None:
    """Its kernel's size, if it multiplies patches that do not overlap by one matrix."""
    quantizer, attributes = source(conv, 1), conv.attributes
    weights = constant(quantizer.inputs[0] if quantizer else conv.inputs[1])
    strides = tuple(attributes.get_ints("strides", (1, 1)))
    is_product = (
        weights is not None
        and strides == weights.shape[2:]
        and not any(attributes.get_ints("pads", ()))
        and set(attributes.get_ints("dilations", (1,))) == {attributes.get_int("group", 1)} == {1}
    )
    return strides if is_product else None


def _write_convolution(graph: ir.Graph, conv: ir.Node) -> None:
    integers, scale = integer_weights(source(conv, 1))
    bias = bias_of(conv)
    if (
        (spare := only_consumer(conv))
        and (params := QuantParams.of(spare))
        and params.role == "spare"
    ):
        replace(graph, spare)
    factors = _take_layer_scale(graph, conv, len(integers))
    chain = Chain(graph, _unrounded(conv)).then("Transpose", perm=CHANNELS_LAST)
    if integers.shape[2:] != (1, 1):
        _gather_patches(chain, conv, *integers.shape[2:])
    _multiply(chain, integers.transpose(2, 3, 1, 0).reshape(-1, len(integers)), scale * factors)
    if bias is not None:
        chain.then("Add", bias * factors)
    replace(graph, conv, *chain.then("Transpose", perm=CHANNELS_FIRST).nodes)


def _take_layer_scale(graph: ir.Graph, conv: ir.Node, channels: int) -> np.ndarray:
    """Remove a multiplication of each output channel by a constant, and return the constants."""
    after = only_consumer(conv)
    factors = constant(after.inputs[1]) if after and after.op_type == "Mul" else None
    if after is None or factors is None or factors.shape[-3:] != (channels, 1, 1):
        return np.ones(channels, np.float32)
    replace(graph, after)
    return factors.flatten()


def _write_linear(graph: ir.Graph, product: ir.Node) -> None:
    transpose = source(product, 1)
    integers, scale = integer_weights(source(transpose))
    chain = Chain(graph, _unrounded(product))
    _multiply(chain, integers.T, scale)
    replace(graph, product, *chain.nodes)


def _gather_patches(chain: Chain, conv: ir.Node, height: int, width: int) -> None:
    shape = conv.outputs[0].shape
    assert shape is not None
    rows, columns = shape.numpy()[2:]
    chain.then("Slice", [0, 0], [rows * height, columns * width], [1, 2])
    chain.then("Reshape", [rows, height, columns, -1]).then("Transpose", perm=[0, 2, 1, 3])
    chain.then("Reshape", [1, rows, columns, -1])


def _multiply(chain: Chain, integers: np.ndarray, scale: np.ndarray) -> None:
    chain.then("DynamicQuantizeLinear", outputs=3)
    _, input_scale, zero_point = chain.nodes[-1].outputs
    scales = Chain(chain.graph, input_scale).then("Mul", scale)
    chain.nodes += scales.nodes
    chain.then("MatMulInteger", integers, zero_point, np.array(0, np.int8))
    chain.then("Cast", to=ir.DataType.FLOAT).then("Mul", scales.value)


def _unrounded(layer: ir.Node) -> ir.Value:
    marker = source(layer)
    assert marker is not None and marker.inputs[0] is not None
    return marker.inputs[0]
