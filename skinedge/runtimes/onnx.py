"""ONNX Runtime on the CPU."""

from pathlib import Path

from skinedge.bundle import Bundle
from skinedge.errors import InputError
from skinedge.images import Pixels
from skinedge.outputs import Outputs
from skinedge.runtimes import onnx_probe
from skinedge.runtimes.runner import Runner, RuntimeInfo

if onnx_probe.cores_are_off():
    onnx_probe.working_version()

import onnxruntime

_ERRORS_ONLY = 3


class OnnxRunner(Runner):
    def __init__(
        self,
        model: Path,
        threads: int,
        *,
        as_written: bool = False,
        save_optimised: Path | None = None,
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _ERRORS_ONLY
        if as_written:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if save_optimised:
            options.optimized_model_filepath = str(save_optimised)
        try:
            self._session = onnxruntime.InferenceSession(
                model.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its errors share no base class
            raise InputError(
                f"ONNX Runtime cannot load {model}: {error} Export it again."
            ) from error
        self._names = [output.name for output in self._session.get_outputs()]
        self.info = RuntimeInfo(
            name="onnxruntime", version=onnxruntime.__version__, arithmetic="as in the graph"
        )

    def _run(self, image: Pixels) -> Outputs:
        batches = self._session.run(self._names, {"image": image[None]})
        return {name: batch[0] for name, batch in zip(self._names, batches, strict=True)}

    def _release(self) -> None:
        del self._session


def open_bundle(bundle: Bundle, threads: int = 1, callers: int = 1) -> OnnxRunner:
    """One session serves any number of callers."""
    return OnnxRunner(bundle.model_files[0], threads)


def open_unfused(bundle: Bundle) -> OnnxRunner:
    """For a graph written for another runtime, whose arithmetic fusing would change."""
    return OnnxRunner(bundle.model_files[0], threads=1, as_written=True)
