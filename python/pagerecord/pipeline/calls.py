"""Calling users' functions on rows, and saying which row one failed on."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from .._arguments import show
from ..errors import ArgumentTypeError
from .plan import SKIPPED, Row

WORKER_NAME = "pagerecord-map"
PICKLE_ERRORS = (pickle.PicklingError, TypeError, AttributeError)

F = TypeVar("F")
Operation: TypeAlias = Callable[[Row, int], Row]
"""From a row and its entropy to a new row."""


class Damaged(Exception):
    """An operation raises this for a row whose contents are bad. Its argument is the error to report."""


class Failure(NamedTuple):
    error: Exception
    operation: int
    is_damage: bool


def checked_function(name: str, function: F) -> F:
    if not callable(function):
        raise ArgumentTypeError(f"{name} takes a function, not {show(function)}")
    return function


def blame(error: Exception, function: object, row_id: int, batched: bool) -> Exception:
    """A user's exception, with its own type and traceback, saying which row caused it."""
    if isinstance(error, StopIteration):  # It would pass for the end of the epoch.
        error, error.__cause__ = RuntimeError("the function raised StopIteration"), error
    name = getattr(function, "__name__", type(function).__name__)
    note = f"raised by {name} on {'the batch whose first row has' if batched else 'the row with'} id {row_id}"
    if sys.version_info >= (3, 11):
        error.add_note(note)
    elif not error.args or isinstance(error.args[0], str):
        error.args = ("\n".join([*error.args[:1], note]), *error.args[1:])
    vars(error)["row_id"] = row_id
    return error


def apply(operations: Sequence[Operation], row: Row, entropy: int) -> Row | Failure:
    for number, operation in enumerate(operations):
        if row[0] is SKIPPED:
            break
        try:
            row = operation(row, entropy)
        except Damaged as damage:
            return Failure(damage.args[0], number, True)
        except Exception as error:
            return Failure(error, number, False)
    return row
