"""The base of settings, results and most stored documents."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from skinedge.support.storage import invalid

_PROBLEMS_SHOWN = 5

R = TypeVar("R", bound="Record")


class Record(BaseModel):
    """It is immutable, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def validated(cls: type[R], values: object, source: object) -> R:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = "; ".join(
                ".".join(map(str, each["loc"]))
                + (": unknown key" if each["type"] == "extra_forbidden" else f": {each['msg']}")
                for each in error.errors()[:_PROBLEMS_SHOWN]
            )
            raise invalid(source, problems) from error

    @classmethod
    def current_format(cls) -> int:
        return int(cls.model_fields["format_version"].default)

    def as_json(self) -> str:
        return self.model_dump_json(indent=2)
