"""A stand-in for TensorRT, whose engines are the ONNX graph run by ONNX Runtime.

Every public name here must exist in TensorRT 10.3 and 11, which test_install.py checks.
"""

import enum
import json
import os
import pathlib
from importlib import import_module

import numpy as np
import onnxruntime

_cuda = import_module("cuda.bindings.runtime")
__version__ = "10.3.0"


def _fault():
    return os.environ.get("STAND_IN_FAULT")


def _header():
    return _cuda.cudaGetDeviceProperties(0)[1].name + __version__.encode() + b"\n"


class NetworkDefinitionCreationFlag(enum.IntEnum):
    STRONGLY_TYPED = 1


class BuilderFlag(enum.IntEnum):
    TF32 = 6


class ILogger:
    class Severity(enum.IntEnum):
        ERROR = 1
        WARNING = 2


class ITensor:
    shape = ()


class INetworkDefinition:
    _model, _input = None, None

    def get_input(self, index):
        return self._input


class IBuilderConfig:
    _tf32 = True

    def clear_flag(self, flag):
        self._tf32 &= flag != BuilderFlag.TF32


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, model, path=None):
        inputs = onnxruntime.InferenceSession(path).get_inputs()
        self._network._model, self._network._input = path, ITensor()
        self._network._input.shape = [n if isinstance(n, int) else -1 for n in inputs[0].shape]
        return _fault() != "parse"

    num_errors = 1

    def get_error(self, index):
        return ParserError()


class ParserError:
    def node_operator(self):
        return "Conv"

    def node_name(self):
        return "stem"

    def desc(self):
        return "this layer is not supported"


class Builder:
    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        assert not config._tf32
        if _fault() == "build":
            self._logger.log(ILogger.Severity.ERROR, "no tactic fits in memory")
            return None
        assert min(network._input.shape) > 0, "a dynamic shape needs an optimization profile"
        model = pathlib.Path(network._model).read_bytes()
        if b"location" in model:  # an engine holds its own weights
            model = import_module("onnx").load(network._model).SerializeToString()
        return memoryview(_header() + json.dumps(network._input.shape).encode() + b"\n" + model)


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, engine):
        assert engine.startswith(_header()), "an engine for other hardware was loaded"
        return ICudaEngine(engine.removeprefix(_header()))


class ICudaEngine:
    def __init__(self, engine):
        shape, _, model = engine.partition(b"\n")
        self._session = onnxruntime.InferenceSession(model)
        (tensor,) = self._session.get_inputs()
        dtype = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}[tensor.type]
        self._input, self._blank = tensor.name, np.zeros(json.loads(shape), dtype)

    def get_tensor_shape(self, name):
        if name == self._input:
            return self._blank.shape
        return self._session.run([name], {self._input: self._blank})[0].shape

    def create_execution_context(self):
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._memory, self._warm = engine, {}, False

    def set_tensor_address(self, name, memory):
        self._memory[name] = _cuda._get("device", memory)
        return True

    def execute_async_v3(self, stream_handle):
        assert self._warm or _cuda._get("stream", stream_handle).capture is None
        self._warm = True
        _cuda._enqueue("execute", stream_handle, self._execute)
        return True

    def _execute(self):
        engine = self._engine
        names = [output.name for output in engine._session.get_outputs()]
        image = np.frombuffer(self._memory[engine._input], engine._blank.dtype)
        outputs = engine._session.run(names, {engine._input: image.reshape(engine._blank.shape)})
        for name, output in zip(names, outputs, strict=True):
            self._memory[name].raw = (output * (_fault() != "answers")).tobytes()
