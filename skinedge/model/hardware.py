"""Where training runs, and in which precision."""

import ctypes
import platform
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from skinedge import distributed
from skinedge.errors import UnavailableError
from skinedge.images import Pixels
from skinedge.settings import TrainingSettings

M = TypeVar("M", bound=nn.Module)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_KEPT_BYTES = 2**31 - 1


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32

    @classmethod
    def choose(cls, settings: TrainingSettings) -> "Hardware":
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise UnavailableError('PyTorch sees no GPU. Set training.device to "auto" or "cpu".')
        if settings.device != "cpu" and torch.cuda.is_available():
            distributed.take_own_gpu()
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
        device = "cpu" if settings.device == "cpu" else "auto"
        return cls(cls.choose(settings.model_copy(update={"device": device})).device)

    def __str__(self) -> str:
        on_gpu = self.device.type == "cuda"
        threads = torch.get_num_threads()
        name = (
            torch.cuda.get_device_name() if on_gpu else f"{threads} CPU thread{'s' * (threads > 1)}"
        )
        processes = f"{distributed.size()} processes, each with " if distributed.size() > 1 else ""
        return f"{processes}{name} in {str(self.dtype).removeprefix('torch.')}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def place(self, module: M) -> M:
        module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return module

    def compiled(self, module: nn.Module) -> Callable[..., Any]:
        # Small batches leave a GPU waiting on Python, which CUDA graphs cure.
        mode = "reduce-overhead" if self.device.type == "cuda" else "default"
        return torch.compile(module, mode=mode, dynamic=False)

    def send(self, array: np.ndarray) -> Tensor:
        """Copy to the device without waiting for its earlier work."""
        tensor = torch.tensor(array)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor

    def batch(self, pixels: Pixels) -> Tensor:
        """NHWC bytes as the floats that the network takes, which leaves them channels-last."""
        return self.send(pixels).permute(0, 3, 1, 2).float()


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and each step then faults them all in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, _KEPT_BYTES)


CPU = Hardware(torch.device("cpu"))
