"""Timings in which the contenders take turns, so that a change in the machine hits all alike."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

Name = TypeVar("Name")


class Process(NamedTuple):
    seconds: float
    peak_mb: float


def median_ms(calls: dict[Name, Callable[[], object]], rounds: int = 50) -> dict[Name, float]:
    times: dict[Name, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            call()  # brings its weights back into the CPU's cache
            started = time.perf_counter()
            call()
            times[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(each) for name, each in times.items()}


def median_processes(commands: dict[Name, list[str | Path]], rounds: int) -> dict[Name, Process]:
    """Run Python with each list of arguments, under GNU time."""
    found: dict[Name, list[Process]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, arguments in commands.items():
            command = ["/usr/bin/time", "--format=%M", sys.executable, *arguments]
            started = time.perf_counter()
            report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
            seconds = time.perf_counter() - started
            found[name].append(Process(seconds, int(report.split()[-1]) * 1024 / 1e6))
    return {
        name: Process(*map(statistics.median, zip(*each, strict=True)))
        for name, each in found.items()
    }
