"""Runs callbacks on one Python thread, in the order in which the library completes them.

A thread of the library's must never enter Python: at exit the interpreter would end or hang it. So
the library posts to a completion port, and a daemon thread takes from that.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import enum
import itertools
import os
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from ctypes import byref, c_double, c_int, c_uint, c_uint64
from dataclasses import dataclass

from . import _native
from ._native import check, lib

PATIENCE = 1.0  # Seconds after which a wait gives up on a callback that has not returned.


class TimeSource(enum.IntEnum):
    """Where a time comes from, the most exact first."""

    DRIVER = 0
    REPAIRED = 1
    HOST = 2
    BATCH = 3
    UNKNOWN = 4


@dataclass(frozen=True)
class Timestamps:
    """Nanoseconds on the device's clock, or on the host's where the device shows none."""

    queued: int
    submitted: int
    started: int
    ended: int
    source: TimeSource

    @property
    def duration_ns(self) -> int:
        return self.ended - self.started


@dataclass(frozen=True)
class Completion:
    """`status` is 0, or the negative code of a failure. That and a user event have no times."""

    status: int
    timestamps: Timestamps | None


def timestamps_of(raw: _native.Completion) -> Timestamps:
    return Timestamps(raw.queued, raw.submitted, raw.started, raw.ended, TimeSource(raw.source))


class Port:
    def __init__(self) -> None:
        self.handle = _native.create(lib.clpulse_port_release, lib.clpulse_port_create)
        self.tags = itertools.count(1)
        descriptor = c_int()
        check(lib.clpulse_port_descriptor(self.handle, byref(descriptor)))
        self.descriptor = descriptor.value

    def is_ready(self, timeout_ms: int | None) -> bool:
        poll = select.poll()
        poll.register(self.descriptor, select.POLLIN)
        return bool(poll.poll(timeout_ms))

    def take_all(self) -> Iterator[tuple[int, Completion]]:
        tag, raw, found = c_uint64(), _native.Completion(), c_uint()
        while True:
            check(lib.clpulse_port_take(self.handle, byref(tag), byref(raw), byref(found)))
            if not found:
                return
            yield tag.value, Completion(raw.status, timestamps_of(raw) if raw.ended else None)


Callback = Callable[[Completion], object]


class Dispatcher:
    def __init__(self) -> None:
        self._port = Port()
        # Each holds its command, and with it the host array of a transfer.
        self._waiting: dict[int, tuple[Callback, _native.Handle | None, object]] = {}
        # PyOpenCL waits for a transfer when its event is freed, so exit must not free these.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._waiting))
        self._busy_since: float | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, name="clpulse-callbacks", daemon=True)
        self._thread.start()

    def watch(self, command: _native.Handle, callback: Callback, owner: object) -> None:
        tag = next(self._port.tags)
        self._waiting[tag] = (callback, command, owner)
        if code := lib.clpulse_port_watch_command(self._port.handle, command, c_uint64(tag)):
            del self._waiting[tag]
            _native.raise_last_error(code)

    def drain(self) -> None:
        """Waits for the callbacks of the commands that have ended."""
        if threading.current_thread() is self._thread:
            return
        if self._stopping:  # A later exit handler still gets its callbacks.
            for tag, completion in self._port.take_all():
                self._call(tag, completion)
            return
        if not self._port.is_ready(0) and self._busy_since is None:
            return
        reached = threading.Event()
        self._post(lambda _: reached.set())
        while not self._is_stuck() and not reached.wait(0.05):
            pass

    def stop(self) -> None:
        # The library may not have looked at these since they ended. This posts those that have.
        for _callback, command, _owner in list(self._waiting.values()):
            lib.clpulse_command_wait(command, c_double(0), byref(c_uint()))
        self.drain()
        self._stopping = True
        self._post(lambda _: None)
        self._thread.join(PATIENCE)

    def _is_stuck(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > PATIENCE

    def _post(self, callback: Callback) -> None:
        tag = next(self._port.tags)
        self._waiting[tag] = (callback, None, None)
        check(lib.clpulse_port_post(self._port.handle, c_uint64(tag)))

    def _serve(self) -> None:
        while not self._stopping:
            self._port.is_ready(None)
            self._busy_since = time.monotonic()
            for tag, completion in self._port.take_all():
                if self._stopping:
                    return
                self._busy_since = time.monotonic()
                self._call(tag, completion)
            self._busy_since = None

    def _call(self, tag: int, completion: Completion) -> None:
        callback, _command, _owner = self._waiting.pop(tag)
        try:
            callback(completion)
        except BaseException as error:
            details = (type(error), error, error.__traceback__, self._thread)
            with contextlib.suppress(BaseException):
                threading.excepthook(threading.ExceptHookArgs(details))


_dispatcher: Dispatcher | None = None
_starting = threading.RLock()  # The garbage collector may come here while it is held.


def dispatcher() -> Dispatcher:
    global _dispatcher
    with _starting:
        if _dispatcher is None:
            _dispatcher = Dispatcher()
        return _dispatcher


def keep_until_ended(command: _native.Handle, owner: object) -> None:
    status = c_int()
    if sys.is_finalizing():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
    elif lib.clpulse_command_status(command, byref(status)) == 0 and status.value > 0:
        dispatcher().watch(command, lambda _: None, owner)


def drain() -> None:
    if _dispatcher is not None:
        _dispatcher.drain()


@atexit.register
def _stop() -> None:
    if _dispatcher is not None:
        _dispatcher.stop()


def _forget_parents_thread() -> None:
    global _dispatcher, _starting
    _dispatcher, _starting = None, threading.RLock()


os.register_at_fork(after_in_child=_forget_parents_thread)
