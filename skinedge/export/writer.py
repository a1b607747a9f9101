"""What each target's module provides."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import onnx_ir as ir

from skinedge.bundle import Bundle
from skinedge.export.qdq import Dialect
from skinedge.runtimes.runner import Runner, open_runner


class Examination(NamedTuple):
    runner: Runner  # to compare with PyTorch, and then to close
    finding: str  # for the user


class Writer(Protocol):
    LIBRARIES: tuple[str, ...]  # whose versions the manifest adds
    DIALECT: Dialect

    def write(self, model: ir.Model, folder: Path) -> None: ...

    def examine(self, bundle: Bundle) -> Examination: ...


def examine_on_cpu(bundle: Bundle, float_convolutions: Callable[[Path], int]) -> Examination:
    """An INT8 graph that its runtime does not fuse gives right answers, slowly and silently."""
    finding = ""
    if bundle.manifest.precision == "int8":
        finding = "Every convolution runs on integer kernels."
        if left := float_convolutions(bundle.model_files[0]):
            finding = f"Warning: {left} of its convolutions run in float, so check its speed."
    return Examination(open_runner(bundle, threads=1), finding)
