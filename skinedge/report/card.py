"""What the model card says beyond the scores: the user's own statement, and the run's ancestry."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Annotated

from pydantic import BeforeValidator

from skinedge.run import Run
from skinedge.storage import (
    Record,
    StrPath,
    own_file,
    read_record,
    read_toml,
    validated,
    write_record,
)

_STATEMENT = "card.json"


class Statement(Record):
    """It is shown beside skinedge's own notice and limits, and never replaces them."""

    format_version: int = 1
    intended_use: str = ""
    limits: Annotated[
        tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ] = ()


def statement_of(run: Run, given: StrPath | None) -> Statement:
    """The one in the TOML file `given`, which the run then keeps, or else the one that it has."""
    path = own_file(run.folder, _STATEMENT)
    if given is not None:
        write_record(path, validated(Statement, read_toml(given), given))
    return read_record(Statement, path) if path.is_file() else Statement()


@dataclass(frozen=True)
class Generation:
    name: str
    created: datetime
    data: str
    images: int  # of its own site, in training
    replayed: int | None  # None for the run that was trained from the start
    epochs: int
    checkpoint_sha256: str  # empty for the newest, whose hash the card gives anyway


def ancestry(run: Run, name: str) -> list[Generation]:
    """From the first run to this one. Empty unless it was adapted. No folder's place is given."""
    found, checkpoint = [], ""
    for each in (run, *run.ancestors) if run.ancestors else ():
        parent = each.info.parent
        found.append(
            Generation(
                name=name,
                created=each.info.created,
                data=PureWindowsPath(each.info.data).name,
                images=len(each.cases("train")) - each.replayed,
                replayed=parent.replayed if parent else None,
                epochs=each.settings.epochs,
                checkpoint_sha256=checkpoint,
            )
        )
        if parent:
            name, checkpoint = PureWindowsPath(parent.folder).name, parent.checkpoint_sha256
    return found[::-1]
