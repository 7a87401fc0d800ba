"""A group of settings. Sections hold other sections, while users name every setting flatly."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field
from pydantic.fields import FieldInfo


class Section(BaseModel, frozen=True, hide_input_in_errors=True, defer_build=True):
    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """Its own settings and those of the sections inside it, by name."""
        found: dict[str, FieldInfo] = {}
        for name, field in cls.model_fields.items():
            inner = _inner_section(field)
            found |= inner.options() if inner else {name: field}
        return found

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Takes settings by their flat names, and ignores those of other sections."""
        return cls.model_validate(cls._nested(values))

    def values(self) -> dict[str, Any]:
        """Every setting, by its flat name."""
        found: dict[str, Any] = {}
        for name, value in self:
            found |= value.values() if isinstance(value, Section) else {name: value}
        return found

    def replace(self, **values: Any) -> Self:
        return self.of(**self.values() | values)

    @classmethod
    def _nested(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        nested = {name: values[name] for name in cls.model_fields if name in values}
        for name, field in cls.model_fields.items():
            if inner := _inner_section(field):
                nested[name] = inner._nested(values)
        return nested


def _inner_section(field: FieldInfo) -> type[Section] | None:
    kind = field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, Section) else None


def items_split_at(separator: str) -> BeforeValidator:
    """A variable holds a list as JSON or as separated items; TOML may give KEY=VALUE items as a table."""

    def split(value: Any) -> Any:
        if isinstance(value, dict):
            return [f"{key}={item}" for key, item in _flatten(value).items()]
        if not isinstance(value, str):
            return value
        if value.startswith("["):
            return json.loads(value)
        return [item.strip() for item in value.split(separator) if item.strip()]

    return BeforeValidator(split)


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


Names = Annotated[list[str], items_split_at(",")]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
