"""Running users' functions on rows: in turn, on threads or in processes, always keeping the order."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from .._arguments import show
from ..errors import ArgumentTypeError, WorkerError
from .node import Resources, Stopped
from .plan import SKIPPED, Row

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor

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


def _is_fatal(result: Row | Failure) -> bool:
    return isinstance(result, Failure) and not result.is_damage


def on_threads(
    operations: Sequence[Operation],
    rows: Sequence[Row],
    entropy: Sequence[int],
    threads: int,
    resources: Resources | None,
) -> list[Any]:
    """A result for each row, up to the first fatal failure. The calling thread is one of the `threads`."""
    results: list[Any] = [None] * len(rows)
    waiting = iter(range(len(rows)))
    going = True

    def work() -> None:
        nonlocal going
        while going and (at := next(waiting, None)) is not None:
            if resources is not None and resources.closed:
                raise Stopped
            results[at] = apply(operations, rows[at], entropy[at])
            if _is_fatal(results[at]):
                going = False

    if resources is None or min(threads, len(rows)) < 2:
        work()
        return results
    from concurrent.futures import ThreadPoolExecutor

    pool = resources.get(
        operations,
        lambda: ThreadPoolExecutor(threads - 1, "pagerecord-map"),
        lambda pool: pool.shutdown(wait=False, cancel_futures=True),
    )
    try:
        helpers = [pool.submit(work) for _ in range(min(threads, len(rows)) - 1)]
        work()
        for helper in helpers:
            helper.result()
    finally:
        going = False
    return results


def can_start_processes() -> bool:
    """A DataLoader's worker cannot, and is a process of its own already."""
    import multiprocessing

    return not multiprocessing.current_process().daemon


def in_processes(
    operations: Sequence[Operation],
    rows: Sequence[Row],
    entropy: Sequence[int],
    processes: int,
    resources: Resources,
) -> list[Any]:
    """As `on_threads`. Rows and results are pickled."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    pool = resources.get(
        operations,
        lambda: ProcessPoolExecutor(processes, initializer=_start_process, initargs=(operations,)),
        _kill,
    )
    step = -(-len(rows) // (2 * processes))
    try:
        tasks = [
            pool.submit(_work, rows[at : at + step], entropy[at : at + step])
            for at in range(0, len(rows), step)
        ]
        parts = [task.result() for task in tasks]
    except BrokenExecutor as error:
        raise WorkerError("a process of map() died: it crashed, or was killed for lack of memory") from error
    for results, trace in parts:
        if trace is not None:
            results[-1].error.__cause__ = _ProcessTraceback(f"\n{trace}")
    return [result for results, _ in parts for result in results]


def _kill(pool: ProcessPoolExecutor) -> None:
    """Shutting down alone would wait for a function that may never return."""
    processes = list((pool._processes or {}).values())
    pool.shutdown(wait=False, cancel_futures=True)
    for process in processes:
        process.kill()


class _ProcessTraceback(Exception):
    pass


_operations: Sequence[Operation] = ()


def _start_process(operations: Sequence[Operation]) -> None:
    import multiprocessing

    global _operations
    _operations = operations
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets it too, and ends this process.

    def exit_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=exit_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _work(rows: Sequence[Row], entropy: Sequence[int]) -> tuple[list[Any], str | None]:
    """The results, and the traceback of the fatal failure that ends them, if one does."""
    results: list[Any] = []
    for row, bits in zip(rows, entropy, strict=True):
        results.append(apply(_operations, row, bits))
        if _is_fatal(results[-1]):
            error = results[-1].error
            try:
                pickle.loads(pickle.dumps(error))
            except Exception:
                results[-1] = results[-1]._replace(error=RuntimeError(f"{type(error).__name__}: {error}"))
            return results, "".join(traceback.format_exception(error))
    return results, None
