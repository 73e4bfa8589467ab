"""Dataclasses as JSON. A complex number is a phasor, and is written as its size and its angle in degrees.

msgspec converts between the dataclasses and JSON's types. It is imported on first use, as most runs write no
JSON. The standard library writes and parses the text, because msgspec refuses the surrogates that stand for
the odd bytes of a file's name, and the Infinity that earlier releases wrote for a threshold.
"""

import cmath
import json
import math
from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# msgspec gives no format to a time that may lack a zone.
_TIME_PATTERN = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_TIME_FIELDS = ("time", "start_time")


def to_json(value: object) -> str:
    """One line of ASCII."""
    import msgspec

    # Times are left to `isoformat`, which spells UTC as +00:00. msgspec would write Z.
    plain = msgspec.to_builtins(value, builtin_types=[datetime], enc_hook=_simplified)
    return json.dumps(plain, default=_simplified)


def to_dict(value: object, *, nan_as_none: bool = False) -> dict[str, Any]:
    """What a program gets when it parses `to_json`."""
    return json.loads(to_json(value), parse_constant=(lambda _: None) if nan_as_none else None)


def from_dict(data: object, kind: type[T]) -> T:
    """Parsed JSON as a `kind`. Unknown keys are passed over. A ValueError says where the data is wrong."""
    import msgspec

    try:
        loaded = msgspec.convert(data, kind, dec_hook=_phasor)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error
    _set_defaults(loaded)
    return loaded


def schema_of(kind: type) -> dict[str, Any]:
    """The JSON Schema of a dataclass. Each object's description is the docstring of its class."""
    import msgspec

    phasor = msgspec.json.schema(tuple[float, float]) | {"description": "Its size, and its angle in degrees."}
    definitions = msgspec.json.schema(kind, schema_hook=lambda _: phasor)["$defs"]
    for definition in definitions.values():
        for name, field in definition.get("properties", {}).items():
            if name in _TIME_FIELDS:
                field["pattern"] = _TIME_PATTERN
    root = definitions.pop(kind.__name__)
    return to_dict({"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions})


def _set_defaults(value: Any) -> None:
    """Give each dataclass in `value` its own copy of the defaults of the keys that were missing.

    msgspec leaves them on the class, where neither `vars` nor msgspec itself would find them.
    """
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _set_defaults(item)
    elif is_dataclass(value):
        for field in fields(value):
            item = getattr(value, field.name)
            object.__setattr__(value, field.name, item)
            _set_defaults(item)


def _simplified(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, complex):
        return abs(value), math.degrees(cmath.phase(value))
    if isinstance(value, np.generic):
        return value.item()
    return float(value)  # A threshold may be any real number, such as a Fraction.


def _phasor(_: type, polar: Any) -> complex:
    size, degrees = polar
    return cmath.rect(size, math.radians(degrees))
