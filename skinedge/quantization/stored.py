"""What quantizing leaves in a run. Reading it back needs no NNCF."""

from skinedge.bundle import Quantization
from skinedge.errors import InputError
from skinedge.external_data import require_self_contained
from skinedge.quantization.recipe import Recipe
from skinedge.run import Run
from skinedge.storage import Record, own_file, read_record, sha256_of

SUMMARY = "summary.json"
GRAPH = "graph.onnx"
EXPECTED = "expected.safetensors"
CALIBRATION_SET = "calibration.csv"


class Likeness(Record):
    """One model's figures on validation, and how near it is to FP32."""

    agreement: float
    divergence: float
    accuracy: float
    balanced_accuracy: float


class QuantizationSummary(Record):
    format_version: int = 1
    recipe: Recipe
    checkpoint_sha256: str
    graph_sha256: str
    validation_images: int
    leaky: bool
    fp32: Likeness
    calibrated: Likeness
    fine_tuned: Likeness | None
    kept: Quantization


def read_summary(run: Run) -> QuantizationSummary:
    again = f"Run `skinedge quantize {run.folder}`."
    if not run.quantized.is_dir():
        raise InputError(f"{run.folder} has no INT8 model yet. {again}")
    summary = read_record(QuantizationSummary, own_file(run.quantized, SUMMARY))
    if summary.checkpoint_sha256 != sha256_of(run.best_checkpoint):
        raise InputError(f"The INT8 model was made from an earlier checkpoint. {again}")
    graph = own_file(run.quantized, GRAPH)
    if not graph.is_file() or summary.graph_sha256 != sha256_of(graph):
        raise InputError(f"{graph} is missing or damaged. {again}")
    require_self_contained(graph)
    return summary
