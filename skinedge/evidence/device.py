"""What this machine is, and how much of its memory this process has used."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from skinedge.support.records import Record

_BOARD_FILE = Path("/proc/device-tree/model")
_INT8_INSTRUCTIONS = ("avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


class Device(Record):
    processor: str
    system: str
    cores: int
    int8_instructions: tuple[str, ...]
    board: str | None = None
    power_mode: str | None = None  # a Jetson's

    @classmethod
    def here(cls) -> "Device":
        flags = _linux_fact("cpuinfo", "flags|Features").split()
        return cls(
            processor=_linux_fact("cpuinfo", "model name|Model") or platform.processor(),
            system=f"{platform.system()} {platform.machine()}",
            cores=os.cpu_count() or 1,
            int8_instructions=tuple(name for name in _INT8_INSTRUCTIONS if name in flags),
            board=_board(),
            power_mode=_power_mode(),
        )

    def __str__(self) -> str:
        parts = [
            self.board,
            self.power_mode,
            self.processor,
            f"{self.cores} cores" * bool(self.cores),
        ]
        parts += [*self.int8_instructions, self.system]
        return ", ".join(filter(None, parts))


def peak_memory_mb() -> float | None:
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, getrusage would count the parent's peak too.
    kibibytes = _linux_fact("self/status", "VmHWM").removesuffix(" kB")
    return int(kibibytes) * 1024 / 1e6 if kibibytes else None


def _board() -> str | None:
    return _BOARD_FILE.read_text().strip("\0\n") if _BOARD_FILE.is_file() else None


def _power_mode() -> str | None:
    # A user's PATH often lacks /usr/sbin, where JetPack puts it.
    tool = shutil.which("nvpmodel") or shutil.which("/usr/sbin/nvpmodel")
    if tool is None:
        return None
    report = subprocess.run([tool, "-q"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"Power Mode: *(.+)", report)
    return found[1].strip() if found else "unknown power mode"


def _linux_fact(file: str, key: str) -> str:
    path = Path("/proc", file)
    found = path.is_file() and re.search(rf"^(?:{key})\s*:\s*(.+)$", path.read_text(), re.MULTILINE)
    return found[1].strip() if found else ""
