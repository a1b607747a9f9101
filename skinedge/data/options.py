"""What a user can say about labels that skinedge does not understand by itself."""

from pathlib import Path

from pydantic import Field

from skinedge.storage import Record


class LabelOptions(Record):
    table: Path | None = None
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    skip_missing: bool = False  # leave out rows that have no image file
    map: dict[str, str] = Field(default_factory=dict)  # the class that a label belongs to
    ignore_labels: tuple[str, ...] = ()  # leave out the images that have these

    def __hash__(self) -> int:  # without `map`, as a dict has none
        return hash((self.table, self.image_column, self.label_column, self.group_column))
