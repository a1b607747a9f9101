"""The base of the few documents that a device reads before its first answer.

They are msgspec's, because importing pydantic takes longer than loading the model.
"""

from operator import methodcaller
from typing import Any, TypeVar

import msgspec

from skinedge.support.storage import invalid

S = TypeVar("S", bound="Struct")


class Struct(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Like a `Record`, except that its fields' types are checked when it is read or written."""

    @classmethod
    def validated(cls: type[S], values: object, source: object) -> S:
        try:
            return cls._of(values)
        except msgspec.ValidationError as error:
            raise invalid(source, error) from error

    @classmethod
    def current_format(cls) -> int:
        defaults = {field.name: field.default for field in msgspec.structs.fields(cls)}
        return int(defaults["format_version"])

    def as_json(self) -> str:
        return msgspec.json.format(self.as_json_line(), indent=2)

    def as_json_line(self) -> str:
        checked = self.validated(self.as_dict(), f"The new {type(self).__name__}")
        return msgspec.json.encode(checked).decode()

    def as_dict(self) -> Any:
        return msgspec.to_builtins(self, enc_hook=methodcaller("item"))  # for NumPy's numbers

    @classmethod
    def _of(cls: type[S], values: object) -> S:
        return msgspec.convert(values, cls, strict=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        """Let it be a field of a `Record`."""
        from pydantic_core import core_schema

        as_dict = core_schema.plain_serializer_function_ser_schema(cls.as_dict)
        return core_schema.no_info_before_validator_function(
            cls._of, core_schema.is_instance_schema(cls), serialization=as_dict
        )
