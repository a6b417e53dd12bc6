"""MindSpore's rules for arguments, with its exception classes."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Mapping
from typing import Any

from .._arguments import show
from ..schema import Field, Schema
from ..store.mindrecord_writer import file_name_fault
from .errors import MRMBuildSchemaError, MRMInvalidSchemaError, ParamValueError

_FIELD_NAME = re.compile(r"[0-9A-Za-z_]+")
_NUMERIC_TYPES = ("int32", "int64", "float32", "float64")
_TYPES = (*_NUMERIC_TYPES, "string", "bytes")


def checked_file_name(name: object) -> str:
    if not isinstance(name, str) or not name:
        advice = "; call str() on it" if isinstance(name, os.PathLike) else ""
        raise ParamValueError(f"a file name is a non-empty str, not {show(name)}{advice}")
    if not os.path.basename(name):
        raise ParamValueError(f"{name} names a folder; add a file name")
    if fault := file_name_fault(name):
        raise ParamValueError(fault)
    return name


def checked_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = low - 1
    if number < low or (high is not None and number > high):
        wanted = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ParamValueError(f"{name} must be an integer {wanted}, not {show(value)}")
    return number


def checked_schema(content: object) -> Schema:
    """A copy, so that later changes to `content` do not reach the files."""
    if not isinstance(content, Mapping) or not content:
        raise MRMInvalidSchemaError(f"a schema is a dict with at least one field, not {show(content)}")
    return Schema([_checked_field(name, spec) for name, spec in content.items()])


def _checked_field(name: object, spec: object) -> Field:
    if not isinstance(name, str) or not _FIELD_NAME.fullmatch(name):
        raise MRMInvalidSchemaError(
            f"a field's name has only ASCII letters, digits and _, unlike {show(name)}"
        )
    if not isinstance(spec, Mapping) or set(spec) - {"shape"} != {"type"}:
        raise MRMInvalidSchemaError(
            f'field "{name}": expected a dict with "type" and perhaps "shape", found {show(spec)}'
        )
    kind, shape = spec["type"], spec.get("shape", [])
    if not isinstance(kind, str) or kind not in _TYPES:
        raise MRMInvalidSchemaError(
            f'field "{name}": the types are {", ".join(_TYPES)}, not {show(kind)}; '
            "pagerecord.FileWriter has more"
        )
    if "shape" in spec and kind not in _NUMERIC_TYPES:
        raise MRMInvalidSchemaError(f'field "{name}": only numbers have a shape, not {kind}')
    if not isinstance(shape, list):
        raise MRMInvalidSchemaError(f'field "{name}": a shape is a list, not {show(shape)}')
    if not all(map(_is_size, shape)) or shape.count(-1) > 1:
        raise MRMBuildSchemaError(
            f'field "{name}": a shape has positive integers and at most one -1, unlike {show(shape)}'
        )
    # Joining gives a plain str for a subclass of it, such as NumPy's.
    return Field("".join(name), "".join(kind), tuple(map(int, shape)))


def _is_size(size: Any) -> bool:
    return hasattr(size, "__index__") and not isinstance(size, bool) and (size == -1 or 0 < size < 2**63)
