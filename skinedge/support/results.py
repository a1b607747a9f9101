"""What a command returns. It prints as that command's tables, in a terminal or a notebook."""

from pkgutil import resolve_name
from typing import Any, ClassVar

from skinedge.support.records import Record


class Result(Record):
    # The function that describes it. It is named, not imported, since views lie above results.
    shown_by: ClassVar[str]

    def view(self) -> list[Any]:
        return list(resolve_name(self.shown_by)(self))

    def __str__(self) -> str:
        return str(resolve_name("skinedge.views.formats:as_text")(self.view()))

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return str(resolve_name("skinedge.views.formats:as_html")(self.view()))
