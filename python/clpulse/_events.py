"""Queues and events, with the names of Paddle's and PyTorch's streams and events."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Generator
from contextvars import ContextVar
from ctypes import byref, c_double, c_uint, c_uint64, c_void_p
from typing import Any

from . import _callbacks, _native, _opencl, _waiting
from ._commands import as_command
from ._native import check, lib
from ._opencl import OpenCLObject

IPC_HANDLE_BYTES = 64
# Most waits end within this. A longer one goes on with a snapshot of the event.
FIRST_SLICE = c_double(0.001)

_guarded: ContextVar[tuple[Queue, ...]] = ContextVar("clpulse_queues", default=())


class Queue:
    """An OpenCL command queue, as a CUDA stream. PyOpenCL's calls on it mix freely with these.

    `Queue(existing)` adopts a PyOpenCL queue. `Queue()` makes one on the current queue's device.
    `with queue:` makes it the current one of this thread or asyncio task.
    """

    def __init__(
        self,
        existing: OpenCLObject | None = None,
        *,
        profiling: bool = True,
        out_of_order: bool = False,
    ) -> None:
        if existing is not None:
            self._open(lib.clpulse_queue_adopt, _opencl.handle_of(existing, "CommandQueue"))
        else:
            beside = current_queue()
            properties = c_uint64(bool(out_of_order) | bool(profiling) << 1)
            self._open(lib.clpulse_queue_create, beside._context, beside._device, properties)

    def _open(self, function: Any, *arguments: object) -> None:
        self._handle = _native.create(lib.clpulse_queue_release, function, *arguments)
        self._queue, self._context, self._device = c_void_p(), c_void_p(), c_void_p()
        places = (byref(self._queue), byref(self._context), byref(self._device))
        check(lib.clpulse_queue_get(self._handle, *places))

    @property
    def int_ptr(self) -> int:
        return self._queue.value or 0

    def to_pyopencl(self) -> Any:
        return _opencl.pyopencl().CommandQueue.from_int_ptr(self.int_ptr)

    def record_event(self, event: Event | None = None) -> Event:
        """Records `event` here, or a new one, and returns it."""
        recorded = Event() if event is None else _required(event)
        recorded.record(self)
        return recorded

    def wait_event(self, event: Event | OpenCLObject) -> None:
        """Holds back later commands until an Event, a Command or a PyOpenCL event has ended."""
        if isinstance(event, Event):
            check(lib.clpulse_queue_wait_event(self._handle, event._handle))
        else:
            check(lib.clpulse_queue_wait_command(self._handle, as_command(event)._handle))

    def wait_stream(self, stream: OpenCLObject) -> None:
        """Holds back later commands until another queue's commands so far have ended."""
        self.wait_event(as_queue(stream).record_event())

    def query(self) -> bool:
        """Whether all commands so far are complete."""
        idle = c_uint()
        check(lib.clpulse_queue_query(self._handle, byref(idle)))
        return bool(idle)

    def synchronize(self) -> None:
        """Waits for all commands so far, and their callbacks."""
        self.record_event().synchronize()

    def __enter__(self) -> Queue:
        _guarded.set((*_guarded.get(), self))
        return self

    def __exit__(self, *_exception: object) -> None:
        _guarded.set(_guarded.get()[:-1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Queue) and self.int_ptr == other.int_ptr

    def __hash__(self) -> int:
        return hash(self.int_ptr)

    def __repr__(self) -> str:
        return f"<clpulse.Queue {self.int_ptr:#x}>"


@functools.lru_cache(maxsize=None)
def _default_queue() -> Queue:
    queue = Queue.__new__(Queue)
    queue._open(lib.clpulse_queue_default)
    return queue


def current_queue() -> Queue:
    """That of the innermost `with`, or else a queue of its own on the first usable device."""
    guarded = _guarded.get()
    return guarded[-1] if guarded else _default_queue()


def as_queue(given: OpenCLObject | None) -> Queue:
    if isinstance(given, Queue):
        return given
    return current_queue() if given is None else Queue(given)


def queue_guard(queue: OpenCLObject | None) -> Queue:
    """`with queue_guard(q):` makes a Queue or a PyOpenCL queue current. None changes nothing."""
    return as_queue(queue)


class Event:
    """A point in a queue. Recording captures all work enqueued so far.

    An event that was never recorded is complete. A wait for work that has failed raises
    CommandError. An interprocess event can be pickled. Any number of threads may use one at once.
    """

    def __init__(
        self, *, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        flags = bool(enable_timing) | bool(blocking) << 1 | bool(interprocess) << 2
        self._handle = _native.create(lib.clpulse_event_release, lib.clpulse_event_create, flags)

    @classmethod
    def _made_by(cls, function: Any, argument: object) -> Event:
        event = cls.__new__(cls)
        event._handle = _native.create(lib.clpulse_event_release, function, argument)
        return event

    @classmethod
    def from_ipc_handle(cls, device: object = None, handle: bytes | None = None) -> Event:
        """Opens another process's event. The device may be left out, and is not used."""
        given = device if handle is None else handle
        if not isinstance(given, (bytes, bytearray)):
            raise TypeError(f"the handle must be bytes, not {type(given).__name__}")
        if len(given) != IPC_HANDLE_BYTES:
            raise ValueError(f"the handle must be the {IPC_HANDLE_BYTES} bytes from ipc_handle()")
        return cls._made_by(lib.clpulse_event_from_ipc_handle, bytes(given))

    def ipc_handle(self) -> bytes:
        handle = ctypes.create_string_buffer(IPC_HANDLE_BYTES)
        check(lib.clpulse_event_ipc_handle(self._handle, handle))
        return handle.raw

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return Event.from_ipc_handle, (self.ipc_handle(),)

    def record(self, stream: OpenCLObject | None = None) -> None:
        """Records on a Queue or a PyOpenCL queue, by default the current one."""
        queue = stream if type(stream) is Queue else as_queue(stream)
        if code := lib.clpulse_event_record(self._handle, queue._handle):
            _native.raise_last_error(code)

    def wait(self, stream: OpenCLObject | None = None) -> None:
        """Makes a queue wait for the captured work. The host does not."""
        as_queue(stream).wait_event(self)

    def query(self) -> bool:
        """Whether the captured work is complete."""
        complete = c_uint()
        check(lib.clpulse_event_query(self._handle, byref(complete)))
        return bool(complete)

    def synchronize(self, timeout: float | None = None) -> bool:
        """Waits for the captured work and its callbacks. False if `timeout` seconds pass first."""
        complete = c_uint()
        if timeout is None:
            # After a failure, the wait below raises it.
            lib.clpulse_event_wait(self._handle, FIRST_SLICE, byref(complete))
            if complete:
                _callbacks.drain()
                return True
        snapshot = self._snapshot()

        def attempt(seconds: c_double) -> bool:
            check(lib.clpulse_event_wait(snapshot._handle, seconds, byref(complete)))
            return bool(complete)

        return _waiting.wait_in_slices(attempt, timeout)

    def elapsed_time(self, end_event: Event) -> float:
        """Waits for both events, and returns the milliseconds from this one to the other."""
        start, end = self._snapshot(), _required(end_event)._snapshot()
        start.synchronize()
        end.synchronize()
        milliseconds = c_double()
        check(lib.clpulse_event_elapsed_time(start._handle, end._handle, byref(milliseconds)))
        return milliseconds.value

    def __await__(self) -> Generator[Any, None, None]:
        return self._snapshot()._until_complete().__await__()

    async def _until_complete(self) -> None:
        await _waiting.until_ended(lib.clpulse_port_watch_event, self._handle)
        self.query()

    def _snapshot(self) -> Event:
        return Event._made_by(lib.clpulse_event_snapshot, self._handle)


def _required(event: object) -> Event:
    if not isinstance(event, Event):
        raise TypeError(f"expected a clpulse.Event, not {type(event).__name__}")
    return event
