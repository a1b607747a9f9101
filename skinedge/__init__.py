"""From labelled dermoscopy images to an edge classifier, with evidence of parity.

A research tool, not a medical device. The names in `__all__` are the whole public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from skinedge.errors import InputError, SkinedgeError, WorkError
from skinedge.extras import needs_extra as _needs_extra
from skinedge.privacy import disable_telemetry as _disable_telemetry

if TYPE_CHECKING:
    from skinedge.bench.benchmark import benchmark
    from skinedge.bench.importing import import_verdicts
    from skinedge.bench.phone import benchmark_phone
    from skinedge.data.check import check_data
    from skinedge.data.options import LabelOptions
    from skinedge.evaluation.compare import compare
    from skinedge.evaluation.evaluate import evaluate
    from skinedge.export.bundles import export_bundles
    from skinedge.parity.command import check_parity
    from skinedge.quantization.quantize import quantize
    from skinedge.report.explain import explain
    from skinedge.report.page import write_report
    from skinedge.runtimes.classifier import load
    from skinedge.runtimes.stream import watch
    from skinedge.workflows.adapt import adapt
    from skinedge.workflows.demo import demo
    from skinedge.workflows.doctor import doctor
    from skinedge.workflows.pipeline import run_pipeline
    from skinedge.workflows.sweep import sweep
    from skinedge.workflows.train import train

__all__ = [
    "InputError",
    "LabelOptions",
    "SkinedgeError",
    "WorkError",
    "adapt",
    "benchmark",
    "benchmark_phone",
    "check_data",
    "check_parity",
    "compare",
    "demo",
    "doctor",
    "evaluate",
    "explain",
    "export_bundles",
    "import_verdicts",
    "load",
    "quantize",
    "run_pipeline",
    "sweep",
    "train",
    "watch",
    "write_report",
]

_HOMES = {
    "LabelOptions": "data.options",
    "adapt": "workflows.adapt",
    "benchmark": "bench.benchmark",
    "benchmark_phone": "bench.phone",
    "check_data": "data.check",
    "check_parity": "parity.command",
    "compare": "evaluation.compare",
    "demo": "workflows.demo",
    "doctor": "workflows.doctor",
    "evaluate": "evaluation.evaluate",
    "explain": "report.explain",
    "export_bundles": "export.bundles",
    "import_verdicts": "bench.importing",
    "load": "runtimes.classifier",
    "quantize": "quantization.quantize",
    "run_pipeline": "workflows.pipeline",
    "sweep": "workflows.sweep",
    "train": "workflows.train",
    "watch": "runtimes.stream",
    "write_report": "report.page",
}

_disable_telemetry()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import each function on first use, so that a device never needs PyTorch."""
        if name not in _HOMES:
            raise AttributeError(f"module 'skinedge' has no attribute {name!r}")
        with _needs_extra("train"):
            return getattr(import_module(f"skinedge.{_HOMES[name]}"), name)
