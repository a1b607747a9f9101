"""Runs one bundle in a process of its own, so that its load time and memory are its alone."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from skinedge import errors
from skinedge.bench.device import peak_memory_mb
from skinedge.bench.timing import Measurement, Timings
from skinedge.bundle import Bundle
from skinedge.console import track
from skinedge.images import read_image
from skinedge.runtimes.runner import open_runner
from skinedge.storage import Record

T = TypeVar("T")

# The working directory is left off the path, so that a user's scripts there shadow no library.
_LAUNCH = (
    f"import sys; sys.path = [p for p in sys.path if p]; from {__name__} import serve; serve()"
)
_WARM_UP_CALLS = 20
_TIMED_CALLS = 300


class _Request(Record):
    bundle: Path
    images: list[Path]
    threads: int


class _Reply(Record):
    measurement: Measurement | None = None
    error: str = ""
    message: str = ""


def measure(bundle: Bundle, images: Sequence[Path], threads: int) -> Measurement:
    request = _Request(bundle=bundle.folder, images=list(images), threads=threads)
    with tempfile.TemporaryDirectory() as scratch:
        reply_file = Path(scratch, "reply.json")
        command = [sys.executable, "-c", _LAUNCH, str(reply_file)]
        # Its stdout is not ours: whatever a runtime prints must not mix with results.
        process = subprocess.run(
            command,
            input=request.model_dump_json().encode(),
            stdout=subprocess.DEVNULL,
            check=False,
        )
        if process.returncode:
            raise errors.WorkError(
                f"{bundle.name} crashed its runtime (exit code {process.returncode}). "
                "Check this machine's free memory, then export the bundle again."
            )
        reply = _Reply.model_validate_json(reply_file.read_bytes())
    if reply.measurement is None:
        raise getattr(errors, reply.error)(reply.message)
    return reply.measurement


def _measure_here(request: _Request) -> Measurement:
    started = time.perf_counter()
    bundle = Bundle.open(request.bundle)
    runner = open_runner(bundle, request.threads)
    load_ms = 1000 * (time.perf_counter() - started)

    size = bundle.manifest.input_size
    first = read_image(request.images[0], size)
    model_ms = _time_each(runner, [first] * (_WARM_UP_CALLS + _TIMED_CALLS))[_WARM_UP_CALLS:]
    probabilities: list[list[float]] = []
    file_ms = _time_each(
        lambda path: probabilities.append(runner(read_image(path, size))["probabilities"].tolist()),
        track(request.images, bundle.name, len(request.images)),
    )
    if not np.isfinite(probabilities).all():
        raise errors.WorkError(f"{bundle.name} answers NaN here. Use another precision.")
    timings = Timings(
        threads=request.threads,
        load_ms=load_ms,
        model_ms=model_ms,
        file_to_answer_ms=file_ms,
        peak_memory_mb=peak_memory_mb(),
    )
    return Measurement(runtime=runner.info, timings=timings, probabilities=probabilities)


def _time_each(call: Callable[[T], object], arguments: Iterable[T]) -> list[float]:
    milliseconds = []
    for argument in arguments:
        started = time.perf_counter()
        call(argument)
        milliseconds.append(1000 * (time.perf_counter() - started))
    return milliseconds


def serve() -> None:
    """The other process's main function."""
    try:
        request = _Request.model_validate_json(sys.stdin.buffer.read())
        reply = _Reply(measurement=_measure_here(request))
    except errors.SkinedgeError as error:
        reply = _Reply(error=type(error).__name__, message=str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    Path(sys.argv[1]).write_text(reply.model_dump_json(), encoding="utf-8")
