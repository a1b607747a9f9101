"""A stand-in for CUDA. As on a GPU, queued work is not done until someone waits for it.

Every public name here must exist in cuda-python, which test_install.py checks.
"""

import ctypes
import enum
import os
from types import SimpleNamespace


class cudaError_t(enum.IntEnum):
    cudaSuccess = 0
    cudaErrorMemoryAllocation = 2


class cudaMemcpyKind(enum.IntEnum):
    cudaMemcpyHostToDevice = 1
    cudaMemcpyDeviceToHost = 2


class cudaStreamCaptureMode(enum.IntEnum):
    cudaStreamCaptureModeThreadLocal = 1


_OK = cudaError_t.cudaSuccess
_live = {}  # handle to (kind, thing)
_calls = []


def _create(kind, thing):
    handle = ctypes.addressof(thing) if kind in ("pinned", "device") else id(thing)
    _live[handle] = kind, thing
    return _OK, handle


def _get(kind, handle):
    assert _live[handle][0] == kind
    return _live[handle][1]


def _destroyer(kind):
    def destroy(handle):
        _get(kind, handle)
        del _live[handle]
        return (_OK,)

    return destroy


def _enqueue(name, stream, work):
    state = _get("stream", stream)
    (state.queue if state.capture is None else state.capture).append(work)
    _calls.append(name)
    return (_OK,)


cudaFree, cudaFreeHost = _destroyer("device"), _destroyer("pinned")
cudaStreamDestroy = _destroyer("stream")
cudaGraphDestroy, cudaGraphExecDestroy = _destroyer("graph"), _destroyer("executable")


def cudaGetDeviceProperties(device):
    name = os.environ.get("STAND_IN_GPU", "Stand-in")
    major, minor = map(int, os.environ.get("STAND_IN_CAPABILITY", "8.7").split("."))
    return _OK, SimpleNamespace(name=name.encode(), major=major, minor=minor)


def cudaMalloc(size):
    if os.environ.get("STAND_IN_FAULT") == "memory":
        return cudaError_t.cudaErrorMemoryAllocation, None
    return _create("device", ctypes.create_string_buffer(size))


def cudaMallocHost(size):
    return _create("pinned", ctypes.create_string_buffer(size))


def cudaStreamCreate():
    return _create("stream", SimpleNamespace(queue=[], capture=None))


def cudaMemcpyAsync(dst, src, count, kind, stream):
    upload = kind == cudaMemcpyKind.cudaMemcpyHostToDevice
    host, device = (src, dst) if upload else (dst, src)
    assert len(_get("pinned", host)) == len(_get("device", device)) == count
    return _enqueue("copy", stream, lambda: ctypes.memmove(dst, src, count))


def cudaStreamSynchronize(stream):
    state = _get("stream", stream)
    assert state.capture is None
    while state.queue:
        state.queue.pop(0)()
    _calls.append("wait")
    return (_OK,)


def cudaStreamBeginCapture(stream, mode):
    _get("stream", stream).capture = []
    return (_OK,)


def cudaStreamEndCapture(stream):
    state = _get("stream", stream)
    captured, state.capture = state.capture, None
    return _create("graph", captured)


def cudaGraphInstantiate(graph, flags):
    return _create("executable", list(_get("graph", graph)))


def cudaGraphLaunch(graphExec, stream):
    return _enqueue("launch", stream, lambda: [work() for work in _get("executable", graphExec)])
