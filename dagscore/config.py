"""The base of all pydantic configs, and validation errors as one sentence."""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from dagscore.errors import InputError, KeyPath, PluginError, suggest_name


class Config(BaseModel):
    """Frozen options, documented by the docstrings under their fields."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        valid_keys = [field.alias or key for key, field in cls.model_fields.items()]
        for key in values:
            if key not in valid_keys:
                hint = suggest_name(key, valid_keys) if valid_keys else "It takes none."
                raise PydanticCustomError(
                    "unknown_key", "there is no key '{key}'. {hint}", {"key": key, "hint": hint}
                )
        # The YAML loader keeps `null` as a string, because graphs are often named "null".
        optional = {key for key, field in cls.model_fields.items() if field.default is None}
        return {
            key: None if key in optional and isinstance(value, str) and value == "null" else value
            for key, value in values.items()
        }


def validate_config[C: Config](config_class: type[C], values: Any, location: str) -> C:
    """Validate `values`, or raise `InputError` with one sentence that starts with `location`."""
    try:
        return config_class.model_validate(values)
    except ValidationError as error:
        for details in error.errors():
            if isinstance(cause := details.get("ctx", {}).get("error"), PluginError):
                raise cause from cause.__cause__
        message = describe_validation_error(error)[1]
        raise InputError(f"{location}: {message}" if location else message) from None


def _parse_scientific_notation(value: Any) -> Any:
    is_scientific = isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d+", value)
    return float(value) if is_scientific else value


Count = Annotated[int, Field(ge=1), BeforeValidator(_parse_scientific_notation)]
"""A positive integer, which may be written as 1e5."""


def describe_validation_error(error: ValidationError) -> tuple[KeyPath, str]:
    """Return the key path of the most specific error, and a sentence that describes it."""
    details = max(
        error.errors(),
        key=lambda each: (each["type"] in ("unknown_key", "value_error"), len(each["loc"])),
    )
    path = tuple(key for key in details["loc"] if not _is_union_member(key))
    prefix = f"{'.'.join(map(str, path))}: " if path else ""
    match details["type"]:
        case "unknown_key":
            return (*path, details["ctx"]["key"]), prefix + details["msg"]
        case "value_error":
            return path, prefix + str(details["ctx"]["error"])
        case "missing":
            return path, f"{prefix}this key is required."
    expected = details["msg"].replace("Input should", "must")
    return path, f"{prefix}{expected}, not {details['input']!r:.60}."


def _is_union_member(key: str | int) -> bool:
    """pydantic puts the type name of a union's member in the error path."""
    return isinstance(key, str) and (
        key.endswith("]")
        or key.startswith("constrained-")
        or key in ("int", "float", "str", "bool")
    )


def validate_seed(seed: Any) -> int:
    """Return `seed` as an int. A generator or None would not reproduce a result."""
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}.")
    return int(seed)
