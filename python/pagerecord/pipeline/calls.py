"""Running users' functions on rows: in turn, on threads or in processes, always keeping the order."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from .._arguments import show
from ..errors import ArgumentTypeError, UsageError, WorkerError
from .node import Resources, Stopped
from .plan import SKIPPED, Row

_NAME = "pagerecord-map"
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
    pool = resources.get(operations, lambda: _Threads(threads - 1), _Threads.close)
    try:
        pool.run(work, min(threads, len(rows)) - 1)
    finally:
        going = False
    return results


class _Threads:
    """Daemons, so that a function which never returns cannot keep the interpreter from exiting."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._closed = False
        _pools.add(self)
        for _ in range(count):
            threading.Thread(target=self._serve, name=_NAME, daemon=True).start()

    def _serve(self) -> None:
        while task := self._tasks.get():
            work, outcomes = task
            try:
                outcomes.put(work())
            except BaseException as error:
                outcomes.put(error)
            del task, work, outcomes  # They hold rows.

    def run(self, work: Callable[[], None], helpers: int) -> None:
        """Calls `work` on this thread and on `helpers` others, and waits for all."""
        outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        for _ in range(helpers):
            self._tasks.put((work, outcomes))
        work()
        if self._closed:  # The threads may have ended before their tasks came.
            raise Stopped
        for _ in range(helpers):
            if (error := outcomes.get()) is not None:
                raise error

    def close(self) -> None:
        self._closed = True
        for _ in range(self._count):
            self._tasks.put(None)


_pools: weakref.WeakSet[_Threads] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """A thread should not be within native code when the interpreter goes, so they get a second to end."""
    deadline = time.monotonic() + 1
    for pool in list(_pools):
        pool.close()
    for thread in threading.enumerate():
        if thread.name == _NAME:
            thread.join(max(deadline - time.monotonic(), 0))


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
    pool = resources.get(operations, lambda: _Processes(operations, processes), _Processes.close)
    step = -(-len(rows) // (2 * processes))
    try:
        tasks = [_dumps((rows[at : at + step], entropy[at : at + step])) for at in range(0, len(rows), step)]
    except PICKLE_ERRORS as error:
        raise UsageError(f"a row cannot be pickled for a process: {error}; use threads") from error
    results: list[Any] = []
    for answer in pool.run(tasks):
        some, trace = pickle.loads(answer)
        results += some
        if trace is not None:
            some[-1].error.__cause__ = _ProcessTraceback(f"\n{trace}")
            break
    return results


class _Processes:
    """Each has a pipe of its own, which its death closes.

    With the one shared pipe of the standard pools, a process killed in the middle of an answer is a hang.
    """

    def __init__(self, operations: Sequence[Operation], count: int) -> None:
        self._processes: dict[Any, Any] = {}  # by connection
        # Re-entrant, since the garbage collector may close the pool on the thread that is using it.
        self._lock = threading.RLock()
        try:
            for _ in range(count):
                self._start(operations)
        except BaseException:
            self.close()
            raise

    def _start(self, operations: Sequence[Operation]) -> None:
        import multiprocessing

        with _starting:
            ours, theirs = multiprocessing.Pipe()
            with theirs:
                process = multiprocessing.Process(
                    target=_serve, args=(operations, theirs), name=_NAME, daemon=True
                )
                process.start()
            self._processes[ours] = process
            # Or a child of os.fork() would end it on exit, taking it for its own.
            vars(multiprocessing.process)["_children"].discard(process)

    def run(self, tasks: Sequence[bytes]) -> list[bytes]:
        """An answer for each task. After an exception the pool is of no more use."""
        from multiprocessing.connection import wait

        answers = [b""] * len(tasks)
        waiting = list(range(len(tasks)))[::-1]
        busy: dict[Any, int] = {}
        with self._lock:
            idle = list(self._processes)
            if not idle:
                raise Stopped
            try:
                while waiting or busy:
                    while waiting and idle:
                        connection = idle.pop()
                        busy[connection] = waiting.pop()
                        connection.send_bytes(tasks[busy[connection]])
                    ready: list[Any] = wait(list(busy))
                    for connection in ready:
                        answers[busy.pop(connection)] = connection.recv_bytes()
                        idle.append(connection)
            except (EOFError, OSError) as error:
                self.close()
                raise WorkerError(
                    "a process of map() died: it crashed, or was killed for lack of memory"
                ) from error
        return answers

    def close(self) -> None:
        """Kills, since a function may never return. That also ends a `run` on another thread."""
        for process in list(self._processes.values()):
            process.kill()
        with self._lock:
            while self._processes:
                connection, process = self._processes.popitem()
                connection.close()
                process.join()


# A process forked by another thread in the meantime would keep a new pipe open after its owner's death.
_starting = threading.Lock()
os.register_at_fork(after_in_child=lambda: globals().update(_starting=threading.Lock()))


class _ProcessTraceback(Exception):
    pass


def _dumps(value: object) -> bytes:
    return pickle.dumps(value, protocol=4)  # Under 5, a read-only array would stay so.


def _serve(operations: Sequence[Operation], connection: Any) -> None:
    import multiprocessing

    def exit_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets it too, and ends this process.
    threading.Thread(target=exit_with, args=(multiprocessing.parent_process(),), daemon=True).start()
    np.random.seed()  # Forked processes would all draw the same numbers.
    if (torch := sys.modules.get("torch")) is not None:
        torch.default_generator.seed()
        torch.set_num_threads(1)  # Its thread pool does not survive a fork.
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            connection.send_bytes(_answer(operations, *pickle.loads(connection.recv_bytes())))


def _answer(operations: Sequence[Operation], rows: Sequence[Row], entropy: Sequence[int]) -> bytes:
    """The results, and the traceback of the fatal failure that ends them, if one does."""
    results: list[Any] = []
    trace = None
    for row, bits in zip(rows, entropy, strict=True):
        result = apply(operations, row, bits)
        if isinstance(result, Failure) and not result.is_damage:
            trace = "".join(traceback.format_exception(result.error))
            results.append(result._replace(error=_portable(result.error)))
            break
        results.append(result)
    try:
        return _dumps((results, trace))
    except Exception as error:
        good = next((at for at, result in enumerate(results) if not _survives(result)), 0)
        refusal = UsageError(f"the result cannot be pickled by its process: {error}; use threads")
        return _dumps(([*results[:good], Failure(refusal, len(operations) - 1, False)], None))


def _survives(value: object, check: Callable[[Any], bool] = lambda copy: True) -> bool:
    try:
        return check(pickle.loads(_dumps(value)))
    except Exception:
        return False


def _portable(error: Exception) -> Any:
    """What unpickles as the nearest thing to an exception."""
    for candidate in (error, _WithoutInit(error)):
        if _survives(candidate, lambda copy: type(copy) is type(error) and str(copy) == str(error)):
            return candidate
    return error if _survives(error) else RuntimeError(f"{type(error).__name__}: {error}")


class _WithoutInit:
    """Pickle calls an exception's class with its `args`, which few constructors of one's own accept."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: value for name, value in vars(self._error).items() if _survives(value)}
        return _new_error, (type(self._error), self._error.args), state


def _new_error(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    error = kind.__new__(kind)
    error.args = args
    return error
