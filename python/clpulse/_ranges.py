from __future__ import annotations

from contextlib import ContextDecorator

from . import _native
from ._native import lib


class Range(ContextDecorator):
    """Names a span of the program in the reports of `clpulse run`. Also a decorator.

    The commands that this thread enqueues inside are totalled under the name.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._open: list[_native.Handle] = []

    def __enter__(self) -> Range:
        name = _native.to_c(self.name)
        self._open.append(_native.create(lib.clpulse_range_end, lib.clpulse_range_begin, name))
        return self

    def __exit__(self, *_exception: object) -> None:
        self._open.pop()

    def _recreate_cm(self) -> Range:
        return Range(self.name)  # A decorated function may run on several threads at once.
