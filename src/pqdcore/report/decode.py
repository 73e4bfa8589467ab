"""JSON values back into the types that a dataclass declares."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pqdcore.errors import PQDError

_hints = cache(get_type_hints)


def decode(kind: Any, value: Any, where: str) -> Any:
    """`value` as a `kind`. `where` names its place in the document, for a refusal."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (kind,) = set(arguments) - {NoneType}
        return None if value is None else decode(kind, value, where)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**decode_fields(kind, value, where))
    if origin in (list, tuple) and isinstance(value, list | tuple):
        return origin(decode(arguments[0], item, f"{where}[{place}]") for place, item in enumerate(value))
    if origin is dict and isinstance(value, Mapping):
        return {name: decode(arguments[1], item, f"{where}.{name}") for name, item in value.items()}
    if origin is Literal and value in arguments:
        return value
    try:
        if origin is None:
            return _scalar(kind, value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise _wrong(value, where)


def decode_fields(kind: type, value: Any, where: str, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    """The arguments of a dataclass. Unknown keys are passed over, as a later release may add some."""
    if not isinstance(value, Mapping):
        raise _wrong(value, where)
    found = {}
    for field in (field for field in fields(kind) if field.name not in skip):
        if field.name in value:
            found[field.name] = decode(_hints(kind)[field.name], value[field.name], f"{where}.{field.name}")
        elif field.default is MISSING and field.default_factory is MISSING:
            raise PQDError(f"{where} lacks {field.name!r}; give JSON that pqdcore wrote")
    return found


def _scalar(kind: Any, value: Any) -> Any:
    if kind is datetime:
        return datetime.fromisoformat(value)
    if kind is complex:
        real, imaginary = value
        return complex(real, imaginary)
    if issubclass(kind, Enum) or (kind is float and type(value) is int) or isinstance(value, kind):
        return kind(value)
    raise TypeError


def _wrong(value: Any, where: str) -> PQDError:
    return PQDError(
        f"{where} is {value!r:.60}, which the schema does not allow; give JSON that pqdcore wrote"
    )
