"""What identifies a pipeline, so that a saved state or a cache is never used with another."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import pickle
import types
from typing import Any

import numpy as np

from .node import Node, Pin
from .plan import Positions

_SIMPLE = (type(None), bool, int, float, complex, str, bytes, np.generic, range)
_DEEPEST = 6


def digest(data: str | bytes | memoryview) -> str:
    return hashlib.sha256(data.encode(errors="replace") if isinstance(data, str) else data).hexdigest()[:16]


def describe(node: Node, pin: int = Pin.NOTHING, exact: bool = False) -> str:
    """The steps, as text. It leaves out what changes no element, such as threads."""
    inputs = [describe(source, pin | node.pin, exact) for source in node.sources]
    settings = node.settings(exact)
    if settings is None:
        return inputs[0]
    settings += node.pinned(pin)
    if len(inputs) == 1:
        return f"{inputs[0]}.{node.name}({settings})"
    return f"{node.name}({', '.join(filter(None, [*inputs, settings]))})"


def describe_data(node: Node) -> str:
    return ", ".join(filter(None, (one.data() for one in node.walk())))


def describe_rows(rows: Positions, total: int) -> str:
    """Which of a source's rows a view has. Empty for all, in order."""
    if isinstance(rows, range):
        return "" if rows == range(total) else f"rows {rows.start}:{rows.stop}:{rows.step}"
    return f"{len(rows)} rows #{digest(rows.data)}"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}... #{digest(text)}"


def function_name(function: Any, exact: bool) -> str:
    """A function's name, the same in every process. With `exact`, a digest of what it does too."""
    inner = function
    while isinstance(inner, functools.partial):
        inner = inner.func
    name = str(getattr(inner, "__name__", type(inner).__name__))
    if exact:
        return f"{name} #{digest(_contents(function, 0))}"
    if name == "<lambda>":  # It has no name, but the names and constants in it will do.
        return f"lambda #{digest(_contents((inner.__code__.co_names, _constants(inner.__code__)), 0))[:8]}"
    return name


def _constants(code: types.CodeType) -> list[Any]:
    return [one for one in code.co_consts if one is not None and isinstance(one, _SIMPLE)]


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(one) for one in code.co_consts if isinstance(one, types.CodeType))
    return set(code.co_names).union(*inner)


def _contents(value: Any, depth: int) -> str:
    """Code, and the plain data that it can reach. Objects count by their attributes, a few levels deep."""
    if isinstance(value, _SIMPLE):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return f"{value.dtype}{value.shape}{digest(value.tobytes())}"
    if depth > _DEEPEST or isinstance(value, types.ModuleType | type):
        return str(getattr(value, "__name__", type(value).__name__))
    if isinstance(value, set | frozenset):
        return repr(sorted(_contents(one, depth + 1) for one in value))
    return f"{type(value).__name__}({','.join(_contents(one, depth + 1) for one in _parts(value))})"


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, np.ndarray):
        return [value.shape, *value.flat]
    if isinstance(value, dict):
        return [one for pair in value.items() for one in pair]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, *value.co_consts]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, types.FunctionType):
        used = [value.__globals__.get(name) for name in sorted(_names(value.__code__))]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                used.append(cell.cell_contents)
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *used]
    if isinstance(value, types.BuiltinFunctionType):
        return [value.__name__, value.__self__]
    if hasattr(value, "__fspath__"):
        return [value.__fspath__()]
    # What keeps its value outside `__dict__`: tensors, patterns, dates, dtypes. Not all can give it.
    with contextlib.suppress(Exception):
        if hasattr(type(value), "__dlpack__"):
            return [np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)]
        if not (hasattr(value, "__dict__") or callable(value)):
            return [digest(pickle.dumps(value, protocol=4))]
    call = getattr(type(value), "__call__", None)  # noqa: B004
    return [getattr(call, "__code__", None), getattr(value, "__dict__", None)]
