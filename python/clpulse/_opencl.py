"""Between PyOpenCL's and NumPy's objects and C. Neither package is needed to import this."""

from __future__ import annotations

import ctypes
import importlib
import operator
from collections.abc import Iterable
from typing import Any, Protocol, SupportsIndex, Union

from . import _native

Shape = Union[SupportsIndex, Iterable[SupportsIndex]]


class OpenCLObject(Protocol):
    """A PyOpenCL object, or anything else that gives an OpenCL handle in this way."""

    @property
    def int_ptr(self) -> int:
        ...


def pyopencl() -> Any:
    return importlib.import_module("pyopencl")


def handle_of(given: object, expected: str) -> ctypes.c_void_p:
    """`expected` is the name of PyOpenCL's class. A driver may crash on another's handle."""
    classes = [
        each.__name__
        for each in type(given).__mro__
        if each.__module__.startswith(("pyopencl", "clpulse"))
    ]
    if "Array" in classes and expected == "MemoryObjectHolder":
        return handle_of(getattr(given, "data"), expected)
    if "Queue" in classes:
        classes.append("CommandQueue")
    if "Command" in classes:
        classes.append("Event")
    address = getattr(given, "int_ptr", None)
    if not isinstance(address, int) or (classes and expected not in classes):
        wanted = expected.replace("MemoryObjectHolder", "Buffer or Image")
        raise TypeError(
            f"expected a PyOpenCL {wanted}, or an object with its int_ptr, "
            f"not {type(given).__module__}.{type(given).__name__}"
        )
    return ctypes.c_void_p(address)


def memory_of(given: object) -> ctypes.c_void_p:
    return handle_of(given, "MemoryObjectHolder")


def wrap_kernel(address: int) -> Any:
    kernel = pyopencl().Kernel.from_int_ptr(address)
    # In older PyOpenCL, a kernel made in this way lacks set_args and cannot be called.
    if hasattr(kernel, "_setup"):
        kernel._setup(None)
    return kernel


def count_of(given: SupportsIndex, name: str) -> int:
    count = operator.index(given)
    if not 0 <= count < 2**63:
        raise ValueError(f"{name} must be from 0 to 2**63 - 1, not {count}")
    return count


def shape_of(given: Shape | None) -> tuple[int, ...]:
    if given is None:
        return ()
    sizes = given if isinstance(given, Iterable) else (given,)
    return tuple(count_of(size, "a size") for size in sizes)


def sizes_of(given: Shape | None) -> _native.Sizes:
    shape = shape_of(given)
    if len(shape) > 3:
        raise ValueError(f"the size {shape} has more than 3 dimensions")
    return _native.Sizes(len(shape), shape)


def bytes_of(array: Any, *, writable: bool = False) -> ctypes.Array[ctypes.c_char]:
    """The memory of a NumPy array or scalar. It is a copy only where it has to be."""
    view = memoryview(array)
    as_bytes = ctypes.c_char * view.nbytes
    if view.contiguous and not view.readonly:
        return as_bytes.from_buffer(array if view.c_contiguous else array.T)
    if writable:
        raise ValueError("the array must be contiguous and writable")
    return as_bytes.from_buffer_copy(view.tobytes(order="A"))
