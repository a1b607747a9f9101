"""What a report cannot show, in words that name no folder of this machine."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from skinedge.errors import InputError
from skinedge.run import Run

T = TypeVar("T")


@dataclass(frozen=True)
class Gap:
    """Why something is missing, and what to do. Commands stand between backticks."""

    reason: str

    def __bool__(self) -> bool:
        return False


def or_gap(run: Run, read: Callable[[], T]) -> T | Gap:
    """`run` must have been opened by its absolute path, which no other text can resemble."""
    try:
        return read()
    except InputError as error:
        return Gap(without_folders(run, str(error)))


def without_folders(run: Run, message: str) -> str:
    folder = str(run.folder)
    message = message.replace(shlex.quote(folder), "RUN").replace(folder, "RUN")
    # A device names the bundle by its own copy of the run.
    return re.sub(r"\S+(?=[/\\]export[/\\])", "RUN", message)
