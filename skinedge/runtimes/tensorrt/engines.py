"""The cache of engines. One fits only the model, the GPU and the TensorRT that built it."""

import hashlib
from typing import Any

from skinedge.bundle import Bundle
from skinedge.console import note, warn
from skinedge.runtimes.tensorrt.gpu import Gpu
from skinedge.runtimes.tensorrt.library import TensorRt
from skinedge.storage import cache_folder, sha256_of_lines, staged


def engine_for(bundle: Bundle, tensorrt: TensorRt, gpu: Gpu) -> tuple[Any, Any]:
    """The runtime and the engine, built now unless a sound one is cached."""
    key = sha256_of_lines([bundle.sha256, gpu.name, tensorrt.name, tensorrt.version])[:32]
    folder = cache_folder()
    for path in folder.glob(f"{key}-*.engine"):
        cached = path.read_bytes()
        if path.name == _file_name(key, cached) and (loaded := tensorrt.load(cached)):
            return loaded
        warn(f"The cached engine for {bundle.name} is damaged or stale.")
        path.unlink(missing_ok=True)

    note(f"Building an engine for {bundle.name} on {gpu.name}. This can take minutes, once.")
    built = tensorrt.build(bundle.model_files[0])
    if not (loaded := tensorrt.load(built)):
        raise tensorrt.failure("load the engine that it built", "Check that it supports this GPU.")
    try:
        with staged(folder / _file_name(key, built)) as draft:
            draft.write_bytes(built)
    except OSError as error:
        warn(f"The engine could not be kept in {folder} ({error.strerror}).")
    return loaded


def _file_name(key: str, engine: bytes) -> str:
    return f"{key}-{hashlib.sha256(engine).hexdigest()[:16]}.engine"
