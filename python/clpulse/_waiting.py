"""Waits that answer Ctrl-C, and waits in asyncio."""

from __future__ import annotations

import time
from collections.abc import Callable
from ctypes import c_double, c_uint64
from typing import TYPE_CHECKING, Any

from . import _callbacks
from ._native import Handle, check

if TYPE_CHECKING:
    import asyncio

SLICE = 0.05  # Seconds. Python handles a signal only between calls into C.


def wait_in_slices(attempt: Callable[[c_double], bool], timeout: float | None) -> bool:
    """Repeats `attempt` until it is true, and then lets due callbacks return."""
    if timeout is not None and timeout != timeout:
        raise ValueError("the time-out is NaN")
    deadline = float("inf") if timeout is None else time.monotonic() + timeout
    timed_out = False
    try:
        while not attempt(c_double(max(0.0, min(SLICE, deadline - time.monotonic())))):
            if timed_out := time.monotonic() >= deadline:
                break
    except Exception:
        _callbacks.drain()
        raise
    if not timed_out:
        _callbacks.drain()
    return not timed_out


class LoopPort(_callbacks.Port):
    """Serves one event loop for as long as something there awaits."""

    def __init__(self) -> None:
        super().__init__()
        self.futures: dict[int, asyncio.Future[None]] = {}

    def resolve(self) -> None:
        for tag, _completion in self.take_all():
            future = self.futures.get(tag)
            if future is not None and not future.done():
                future.set_result(None)


_loop_ports: dict[asyncio.AbstractEventLoop, LoopPort] = {}


async def until_ended(watch: Any, handle: Handle) -> None:
    """`watch` is the function that adds this kind of handle to a port."""
    import asyncio  # Here, since it takes longer to import than all of clpulse.

    loop = asyncio.get_running_loop()
    if loop not in _loop_ports:
        made = LoopPort()
        loop.add_reader(made.descriptor, made.resolve)
        _loop_ports[loop] = made
    port = _loop_ports[loop]
    tag = next(port.tags)
    port.futures[tag] = loop.create_future()
    try:
        check(watch(port.handle, handle, c_uint64(tag)))
        await port.futures[tag]
    finally:
        del port.futures[tag]
        if not port.futures:
            loop.remove_reader(port.descriptor)
            del _loop_ports[loop]
