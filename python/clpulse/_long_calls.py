"""C calls that take long and call back into Python, as a tuning does.

ctypes discards an exception that leaves a callback, and Ctrl-C can raise one before the callback's
first line. Only the main thread gets that signal, so such a call runs on another, and the main
thread waits for it.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ._errors import Error
from ._native import lib

CL_INVALID_OPERATION = -59

T = TypeVar("T")

_running: contextvars.ContextVar[LongCall[Any]] = contextvars.ContextVar("clpulse_call")


class LongCall(Generic[T]):
    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function
        self._results: list[T] = []
        self._failure: BaseException | None = None
        self._done = threading.Event()
        self.stopped_by: BaseException | None = None
        self.last_rejection: BaseException | None = None

    def result(self) -> T:
        context = contextvars.copy_context()
        if threading.current_thread() is not threading.main_thread():
            context.run(self._run)
        else:
            threading.Thread(target=context.run, args=[self._run], daemon=True).start()
            try:
                self._done.wait()
            except BaseException as interruption:
                # The call must still restore the user's data. A second Ctrl-C abandons it.
                self.stopped_by = interruption
                self._done.wait()
        if self.stopped_by is not None:
            raise self.stopped_by
        if self._failure is not None:
            raise self._failure from self.last_rejection
        return self._results[0]

    def _run(self) -> None:
        _running.set(self)
        try:
            self._results.append(self._function())
        except BaseException as error:
            self._failure = error
        self._done.set()


def callback(prototype: Any, function: Callable[..., object], *, can_stop: bool) -> Any:
    """For use inside a LongCall. `function` does not get C's last argument, `data`.

    If it raises, that ends the call where `can_stop`, and otherwise rejects one configuration.
    """

    def from_c(*arguments: object) -> object:
        call = _running.get()
        try:
            if can_stop and call.stopped_by is not None:
                return CL_INVALID_OPERATION
            function(*arguments[:-1])
            return 0
        except BaseException as error:
            if can_stop or not isinstance(error, Exception):
                call.stopped_by = error
            call.last_rejection = error
            message = f"{type(error).__name__}: {error}".encode(errors="replace")
            return lib.clpulse_fail(_code_of(error), message)

    return prototype(from_c)


def _code_of(error: BaseException) -> int:
    is_opencls = isinstance(error, Error) or type(error).__module__.startswith("pyopencl")
    try:
        code = getattr(error, "code") if is_opencls else None
    except AttributeError:
        code = None
    return code if isinstance(code, int) and code < 0 else CL_INVALID_OPERATION
