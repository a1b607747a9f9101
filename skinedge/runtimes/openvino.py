"""OpenVINO on the CPU."""

from collections.abc import Sequence
from pathlib import Path
from queue import SimpleQueue

from skinedge.bundle import Bundle
from skinedge.errors import InputError
from skinedge.extras import needs_extra
from skinedge.images import Pixels
from skinedge.outputs import BASIC_OUTPUTS, Outputs
from skinedge.runtimes.runner import Runner, RuntimeInfo

with needs_extra("openvino"):
    import openvino


class OpenVinoRunner(Runner):
    def __init__(
        self, model: Path, threads: int, callers: int = 1, outputs: Sequence[str] = BASIC_OUTPUTS
    ) -> None:
        self._names = outputs  # OpenVINO may know an output by several names
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": callers,
            "INFERENCE_NUM_THREADS": threads * callers,
            # Left to itself, OpenVINO computes in 16 bits on CPUs that can.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        core = openvino.Core()
        core.set_property({"ENABLE_MMAP": False})  # Windows cannot move or replace a mapped file
        try:
            self.compiled = core.compile_model(model, "CPU", config)
        except RuntimeError as error:
            raise InputError(f"OpenVINO cannot load {model}: {error} Export it again.") from error
        self._idle: SimpleQueue[openvino.InferRequest] = SimpleQueue()
        for _ in range(callers):
            self._idle.put(self.compiled.create_infer_request())
        arithmetic = self.compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.info = RuntimeInfo(
            name="openvino", version=openvino.__version__.split("-")[0], arithmetic=arithmetic
        )

    def _run(self, image: Pixels) -> Outputs:
        request = self._idle.get()
        try:
            outputs = request.infer({"image": image[None]})
        finally:
            self._idle.put(request)
        return {name: outputs[name][0] for name in self._names}

    def _release(self) -> None:
        del self._idle, self.compiled


def open_bundle(bundle: Bundle, threads: int, callers: int) -> OpenVinoRunner:
    return OpenVinoRunner(bundle.model_files[0], threads, callers, bundle.manifest.outputs)
