"""Bundles for ONNX Runtime."""

import tempfile
from pathlib import Path

import onnx_ir as ir

from skinedge.bundle import Bundle
from skinedge.export.qdq import Dialect
from skinedge.export.writer import Examination, examine_on_cpu
from skinedge.runtimes.onnx import OnnxRunner

LIBRARIES = ()
DIALECT = Dialect(activations="unsigned", integer_convolutions=True, requantize_moved_values=True)


def write(model: ir.Model, folder: Path) -> None:
    ir.save(model, folder / "model.onnx")


def examine(bundle: Bundle) -> Examination:
    return examine_on_cpu(bundle, float_convolutions)


def float_convolutions(model_file: Path) -> int:
    """Count those left in the graph that ONNX Runtime really runs."""
    with tempfile.TemporaryDirectory() as scratch:
        optimised = Path(scratch, "optimised.onnx")
        OnnxRunner(model_file, threads=1, save_optimised=optimised).close()
        return sum(node.op_type in ("Conv", "FusedConv") for node in ir.load(optimised).graph)
