"""A stand-in for TensorRT for RTX: that of TensorRT, with the GPUs that NVIDIA lists for it.

An engine is built without looking at the GPU, by default for Ampere and later RTX cards.
"""

import enum

import tensorrt
from tensorrt import *  # noqa: F403

__version__ = "1.7.1"


class ComputeCapability(enum.IntEnum):
    SM75 = 75
    SM80 = 80
    SM86 = 86
    SM89 = 89
    SM120 = 120


class IBuilderConfig(tensorrt.IBuilderConfig):
    num_compute_capabilities = 0
    _targets = (80, 86, 89, 120)

    def set_compute_capability(self, compute_capability, index):
        assert index < self.num_compute_capabilities
        self._targets = (compute_capability,)
        return True


class Builder(tensorrt.Builder):
    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        engine = super().build_serialized_network(network, config)
        return engine and memoryview(bytes(engine) + bytes(config._targets).ljust(4, b"\0"))


class Runtime(tensorrt.Runtime):
    def deserialize_cuda_engine(self, engine):
        gpu = tensorrt._cuda.cudaGetDeviceProperties(0)[1]
        fits = 10 * gpu.major + gpu.minor in engine[-4:]
        return super().deserialize_cuda_engine(engine[:-4]) if fits else None
