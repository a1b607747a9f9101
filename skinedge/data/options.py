"""What a user can say about labels that skinedge does not understand by itself."""

from pathlib import Path

from pydantic import Field

from skinedge.support.records import Record
from skinedge.support.storage import StrPath


class LabelOptions(Record):
    table: Path | None = None
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    skip_missing: bool = False  # leave out rows that have no image file
    map: dict[str, str] = Field(default_factory=dict)  # the class that a label belongs to
    ignore_labels: tuple[str, ...] = ()  # leave out the images that have these

    @classmethod
    def of(cls, labels: "Labels") -> "LabelOptions":
        """A path stands for the label table, as with --labels."""
        if isinstance(labels, LabelOptions):
            return labels
        return cls.validated({"table": labels}, "`labels`")


Labels = LabelOptions | StrPath | None
