from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from ctypes import c_double, c_size_t
from typing import Any, Union

from . import _long_calls, _native, _opencl
from ._native import check, lib

References = Union[Mapping[Any, Any], Iterable[tuple[Any, Any]]]

FLOAT_WIDTHS = {"f": 4, "d": 8, "Zf": 4, "Zd": 8}  # By the buffer protocol's format.
INTEGER_FORMATS = frozenset("?bBhHiIlLqQ")


class Outputs:
    """What some work changes, and how that is checked. It keeps alive what C refers to."""

    def __init__(self, changed: Iterable[object]) -> None:
        self.handle = _native.create(lib.clpulse_outputs_release, lib.clpulse_outputs_create)
        self.checks: list[object] = []  # Tells apart the checks that have winners of their own.
        self._kept: list[object] = []
        for memory in changed:
            check(lib.clpulse_outputs_add(self.handle, _opencl.memory_of(memory)))

    def expect(self, references: References, rtol: float, atol: float) -> None:
        for buffer, array in references.items() if isinstance(references, Mapping) else references:
            view, numbers = memoryview(array), _opencl.bytes_of(array)
            if view.ndim > 1 and not view.c_contiguous:
                raise ValueError(
                    "it is unclear in which order to read a reference that is transposed or "
                    "strided; give its ravel(), in the order of the buffer"
                )
            kind = view.format.lstrip("@=<")
            width = FLOAT_WIDTHS.get(kind, view.itemsize)
            sizes = (c_size_t(view.nbytes // width), c_size_t(width))
            arguments = (self.handle, _opencl.memory_of(buffer), numbers, *sizes)
            if kind in FLOAT_WIDTHS:
                check(lib.clpulse_outputs_expect_near(*arguments, c_double(rtol), c_double(atol)))
            elif kind in INTEGER_FORMATS:
                check(lib.clpulse_outputs_expect_exactly(*arguments))
            else:
                raise TypeError(
                    "a reference must hold integers, or real or complex floats of 32 or 64 bits, "
                    f"not the format {view.format!r}; use check= for the rest"
                )
            self._kept.append(numbers)
            self.checks.append((kind, rtol, atol))

    def add_check(self, is_right: Callable[[Any], object]) -> None:
        def on_queue(queue: int, verdict: Any) -> None:
            verdict[0] = bool(is_right(_opencl.pyopencl().CommandQueue.from_int_ptr(queue)))

        wrapped = _long_calls.callback(_native.CheckCallback, on_queue, can_stop=False)
        check(lib.clpulse_outputs_check(self.handle, wrapped, None))
        self._kept.append(wrapped)
        self.checks.append("function")
