from __future__ import annotations

from collections.abc import Generator, Iterable
from ctypes import Array, byref, c_double, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from . import _callbacks, _native, _opencl, _waiting
from ._callbacks import Callback, Timestamps
from ._native import check, lib


class Command:
    """A PyOpenCL event, with time-outs, ordered callbacks and `await`.

    Making one flushes the event's queue, so make it just after the enqueue. A wait for a command
    that has failed raises CommandError. Any number of threads may use one at once.
    """

    def __init__(self, event: _opencl.OpenCLObject) -> None:
        self._handle = _native.create(
            lib.clpulse_command_release,
            lib.clpulse_command_adopt,
            _opencl.handle_of(event, "Event"),
        )
        self._event = event  # A transfer's event keeps its host array alive.

    @property
    def int_ptr(self) -> int:
        return self._event.int_ptr

    def to_pyopencl(self) -> Any:
        return _opencl.pyopencl().Event.from_int_ptr(self.int_ptr)

    def status(self) -> int:
        """OpenCL's execution status: 0 once complete, and negative after a failure."""
        status = c_int()
        check(lib.clpulse_command_status(self._handle, byref(status)))
        return status.value

    def query(self) -> bool:
        """Whether it is complete."""
        return self.status() <= 0 and self._wait_once(c_double(0))

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for it and its callbacks. False if `timeout` seconds pass first."""
        return _waiting.wait_in_slices(self._wait_once, timeout)

    def timestamps(self) -> Timestamps:
        """Waits for it."""
        self.wait()
        raw = _native.Completion()
        check(lib.clpulse_command_timestamps(self._handle, byref(raw)))
        return _callbacks.timestamps_of(raw)

    def on_complete(self, callback: Callback) -> None:
        """Calls `callback(completion)` once it has ended, on clpulse's one callback thread."""
        if not callable(callback):
            raise TypeError(f"the callback must be callable, not {type(callback).__name__}")
        _callbacks.dispatcher().watch(self._handle, callback, self)

    def __await__(self) -> Generator[Any, None, None]:
        yield from _waiting.until_ended(lib.clpulse_port_watch_command, self._handle).__await__()
        self.query()

    def __del__(self) -> None:
        # Freeing a transfer's event blocks until it ends, as after a cancelled await.
        if hasattr(getattr(self, "_event", None), "get_ward"):
            self._keep_event(self._handle, self._event)

    _keep_event = staticmethod(_callbacks.keep_until_ended)  # At exit, globals go first.

    def _wait_once(self, seconds: c_double) -> bool:
        complete = c_uint()
        check(lib.clpulse_command_wait(self._handle, seconds, byref(complete)))
        return bool(complete)


def as_command(given: Command | _opencl.OpenCLObject) -> Command:
    return given if isinstance(given, Command) else Command(given)


def _handles_of(commands: list[Command]) -> tuple[Array[c_void_p], c_size_t]:
    handles = (c_void_p * len(commands))(*(command._handle.value for command in commands))
    return handles, c_size_t(len(commands))


def wait_all(commands: Iterable[_opencl.OpenCLObject], timeout: float | None = None) -> bool:
    """Waits for commands or PyOpenCL events of any contexts. False if the time runs out."""
    adopted = [as_command(each) for each in commands]
    handles, complete = _handles_of(adopted), c_uint()

    def attempt(seconds: c_double) -> bool:
        code = lib.clpulse_command_wait_all(*handles, seconds, byref(complete))
        # A failure is raised when all have ended, so that none still uses its memory.
        if code and seconds.value > 0 and any(command.status() > 0 for command in adopted):
            return False
        check(code)
        return bool(complete)

    return _waiting.wait_in_slices(attempt, timeout) or attempt(c_double(0))


def wait_any(commands: Iterable[_opencl.OpenCLObject], timeout: float | None = None) -> int | None:
    """The lowest index of those that have ended, or None if the time runs out."""
    adopted = [as_command(each) for each in commands]
    handles, index = _handles_of(adopted), c_size_t()

    def attempt(seconds: c_double) -> bool:
        check(lib.clpulse_command_wait_any(*handles, seconds, byref(index)))
        return index.value < len(adopted)

    return index.value if _waiting.wait_in_slices(attempt, timeout) else None
