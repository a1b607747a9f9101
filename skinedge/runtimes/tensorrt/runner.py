"""Running an engine: one stream, pinned buffers, and one CUDA graph launch for each image."""

from threading import Lock

import numpy as np

from skinedge.bundle import Bundle
from skinedge.images import Pixels
from skinedge.outputs import Outputs
from skinedge.runtimes.runner import Runner, RuntimeInfo
from skinedge.runtimes.tensorrt.engines import engine_for
from skinedge.runtimes.tensorrt.gpu import Buffer, Gpu
from skinedge.runtimes.tensorrt.library import installed_tensorrt


class TensorRtRunner(Runner):
    def __init__(self, bundle: Bundle) -> None:
        self._tensorrt, self._gpu = installed_tensorrt(), Gpu()
        self._runtime, self._engine = engine_for(bundle, self._tensorrt, self._gpu)
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise self._tensorrt.failure(f"start {bundle.name}", "Free some GPU memory.")
        self._image = self._bind("image", np.uint8)
        self._outputs = {name: self._bind(name, np.float32) for name in bundle.manifest.outputs}
        # The first run allocates and compiles, which a capture does not allow.
        self._enqueue()
        self._gpu.wait()
        self._graph = self._gpu.record(self._enqueue)
        self._buffers_in_use = Lock()
        self.info = RuntimeInfo(
            name=self._tensorrt.name,
            version=self._tensorrt.version,
            arithmetic="as in the graph",
            gpu=self._gpu.name,
        )

    def _run(self, image: Pixels) -> Outputs:
        with self._buffers_in_use:
            self._image.host[0] = image
            self._gpu.replay(self._graph)
            self._gpu.wait()
            return {name: buffer.host[0].copy() for name, buffer in self._outputs.items()}

    def _release(self) -> None:
        with self._buffers_in_use:
            del self._image, self._outputs
            del self._context, self._engine, self._runtime  # in the order that TensorRT needs
            self._gpu.close()

    def _bind(self, name: str, dtype: type[np.generic]) -> Buffer:
        buffer = self._gpu.buffer(tuple(self._engine.get_tensor_shape(name)), dtype)
        self._context.set_tensor_address(name, buffer.address)
        return buffer

    def _enqueue(self) -> None:
        self._gpu.upload(self._image)
        if not self._context.execute_async_v3(int(self._gpu.stream)):
            raise self._tensorrt.failure("run the engine", "Free some GPU memory.")
        for output in self._outputs.values():
            self._gpu.download(output)


def open_bundle(bundle: Bundle, threads: int, callers: int) -> TensorRtRunner:
    """Callers take turns on one stream, and the GPU has no use for threads."""
    return TensorRtRunner(bundle)
