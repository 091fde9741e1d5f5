"""The base of dataclasses that cache what they derive from their fields."""

from dataclasses import fields
from typing import Any


class Record:
    def __getstate__(self) -> dict[str, Any]:
        """Only the fields: a pickle is then the same whatever has been cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def forget_derived(self) -> None:
        self.__dict__ = self.__getstate__()
