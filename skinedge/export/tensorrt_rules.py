"""What TensorRT needs of a graph. Its parser lets several of these through without an error."""

from collections.abc import Iterator

import onnx_ir as ir

from skinedge.export.graphs import constant, is_stored


def broken_rules(graph: ir.Graph) -> Iterator[str]:
    for node in graph:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            yield from _broken_quantization_rules(node)
    if any(value.dtype != ir.DataType.FLOAT for value in _head_values(graph)):
        yield "the bilinear head must be in FP32"


def _broken_quantization_rules(node: ir.Node) -> Iterator[str]:
    scale = constant(node.inputs[1])
    zero_point = constant(node.inputs[2]) if len(node.inputs) > 2 else None
    if zero_point is None or zero_point.dtype != "int8":
        yield "quantized values must be int8, and biases must stay in float"
    elif zero_point.any():
        yield "zero points must be 0"
    if scale is None or not (scale > 0).all():
        yield "scales must be positive constants"
    elif scale.size > 1 and not is_stored(node.inputs[0]):
        yield "an activation must have one scale"
    elif scale.size > 1 and node.attributes.get_int("axis", 1) != 0:
        yield "weight scales must lie along axis 0"


def _head_values(graph: ir.Graph) -> Iterator[ir.Value]:
    """All that is computed from the bilinear product on, or from a pooled head's last mean."""
    nodes = list(graph)
    pooling = next(filter(_pools, _ancestors(graph, graph.outputs[0])))
    for node in nodes[nodes.index(pooling) :]:
        yield from (
            value for value in node.outputs if value.dtype and value.dtype.is_floating_point()
        )


def _pools(node: ir.Node) -> bool:
    bilinear = node.op_type == "MatMul" and not any(map(is_stored, node.inputs))
    return bilinear or node.op_type == "ReduceMean"


def _ancestors(graph: ir.Graph, output: ir.Value) -> Iterator[ir.Node]:
    """The nodes that `output` is computed from, the last first."""
    needed: set[ir.Value | None] = {output}
    for node in reversed(graph):
        if needed.intersection(node.outputs):
            needed.update(node.inputs)
            yield node
