"""Where training runs, and in which precision."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from skinedge.artifacts.settings import TrainingSettings
from skinedge.pictures.images import Pixels
from skinedge.support import distributed
from skinedge.support.console import counted, warn
from skinedge.support.errors import UnavailableError

M = TypeVar("M", bound=nn.Module)

_CUDA_12_BUILDS = "https://download.pytorch.org/whl/cu126"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_KEPT_BYTES = 2**31 - 1
# Each size of the growing pictures is a graph. Past torch's own limit of 8, the largest and dearest
# sizes would run uncompiled.
_MOST_GRAPHS = 128


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32

    @classmethod
    def choose(cls, settings: TrainingSettings) -> "Hardware":
        if _uses_gpu(settings):
            has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
            torch.backends.cudnn.benchmark = True
            device, reduced = "cuda", torch.bfloat16 if has_bf16 else torch.float16
        else:
            _keep_freed_memory()
            # Without these instructions bf16 is emulated, and slower than FP32.
            has_bf16 = torch.cpu._is_avx512_bf16_supported()
            device, reduced = "cpu", torch.bfloat16 if has_bf16 else torch.float32
        return cls(torch.device(device), reduced if settings.mixed_precision else torch.float32)

    @classmethod
    def in_fp32(cls, settings: TrainingSettings) -> "Hardware":
        """For simulating INT8, where 16 bits or TF32 would blur the grid that is being learned."""
        torch.backends.cudnn.allow_tf32 = False
        # A run that was trained on a GPU may since have moved.
        on_cpu = settings.device == "cpu" or why_no_gpu()
        if settings.device != "cpu" and on_cpu and _has_gpu():
            warn(f"{on_cpu} Using the CPU for this shorter work.")
        device = "cpu" if on_cpu else "auto"
        return cls(cls.choose(settings.model_copy(update={"device": device})).device)

    def __str__(self) -> str:
        on_gpu = self.device.type == "cuda"
        threads = counted(torch.get_num_threads(), "CPU thread")
        name = torch.cuda.get_device_name() if on_gpu else threads
        processes = f"{distributed.size()} processes, each with " if distributed.size() > 1 else ""
        return f"{processes}{name} in {str(self.dtype).removeprefix('torch.')}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def place(self, module: M) -> M:
        module.to(self.device)
        # Module.to would also try this on tensors of five axes, such as Swin's masks, and fail.
        for tensor in (*module.parameters(), *module.buffers()):
            if tensor.ndim == 4:
                tensor.data = tensor.data.to(memory_format=torch.channels_last)
        return module

    def compiled(self, module: nn.Module) -> Callable[..., Any]:
        # Small batches leave a GPU waiting on Python, which CUDA graphs cure.
        mode = "reduce-overhead" if self.device.type == "cuda" else "default"
        options: dict[str, Any] = {"recompile_limit": _MOST_GRAPHS}  # PyTorch's types lack it
        return torch.compile(module, mode=mode, dynamic=False, **options)

    def send(self, array: np.ndarray) -> Tensor:
        """Copy to the device without waiting for its earlier work."""
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def send_rows(self, pixels: Pixels, rows: np.ndarray) -> Tensor:
        """Like sending `pixels[rows]`, but the host copies them once, into pinned memory."""
        shape, on_gpu = (len(rows), *pixels.shape[1:]), self.device.type == "cuda"
        staged = torch.empty(shape, dtype=torch.uint8, pin_memory=on_gpu)
        np.take(pixels, rows, axis=0, out=staged.numpy(), mode="clip")  # "raise" would copy twice
        return staged.to(self.device, non_blocking=True)

    def batch(self, pixels: Pixels) -> Tensor:
        """NHWC bytes as the floats that the network takes, which leaves them channels-last."""
        return self.send(pixels).permute(0, 3, 1, 2).float()


def why_no_gpu() -> str | None:
    """PyTorch calls a GPU available even when it has no kernels for it."""
    if not torch.cuda.is_available():
        if not _has_gpu():
            return "PyTorch sees no GPU."
        if not torch.version.cuda:
            return f"This build of PyTorch is for CPUs only. {_other_build()}"
        return (
            f"PyTorch cannot use this machine's GPU. It needs a driver for CUDA "
            f"{torch.version.cuda}, and `nvidia-smi` shows what yours is for. Update the driver, "
            f"or take the build for CUDA 12. {_other_build()}"
        )
    major, minor = torch.cuda.get_device_capability()
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code runs on later cards of its own generation, and PTX on any later card.
    runs = (
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    )
    if not built or any(runs):  # a build for AMD names its cards otherwise
        return None
    return (
        f"This build of PyTorch has no kernels for {torch.cuda.get_device_name()} "
        f"(compute {major}.{minor}). Cards before Turing need CUDA 12.6. {_other_build()}"
    )


def _has_gpu() -> bool:
    """By the driver, which sees a card that PyTorch cannot use. Hiding it asks for the CPU."""
    if torch.cuda.is_available():
        return True
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU ")


def _other_build() -> str:
    wanted = (f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "torchvision"))
    return f"Run `pip install --force-reinstall {' '.join(wanted)} --index-url {_CUDA_12_BUILDS}`."


def _uses_gpu(settings: TrainingSettings) -> bool:
    if settings.device == "cpu":
        return False
    if torch.cuda.is_available():
        distributed.take_own_gpu()
    reason = why_no_gpu()
    # Training on the CPU by mistake would cost hours.
    if reason and (settings.device == "cuda" or _has_gpu()):
        raise UnavailableError(f'{reason} To train on the CPU, set training.device = "cpu".')
    return not reason


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and each step then faults them all in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, _KEPT_BYTES)


CPU = Hardware(torch.device("cpu"))
