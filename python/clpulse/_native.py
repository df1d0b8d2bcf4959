"""clpulse.h, through ctypes. Every call releases the GIL."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any, NoReturn, Union

from ._errors import BY_KIND, Error

FilePath = Union[str, "os.PathLike[str]"]


class Growable(Structure):
    """A struct whose first field is its size."""

    _fields_: Sequence[Any] = [("size", c_size_t)]

    def __init__(self, **fields: object) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class Sizes(Structure):
    _fields_ = [("dimensions", c_uint), ("sizes", c_size_t * 3)]


class Argument(Structure):
    _fields_ = [("memory", c_void_p), ("value", c_void_p), ("bytes", c_size_t)]


class Completion(Growable):
    _fields_ = [
        ("status", c_int),
        ("source", c_uint),
        ("queued", c_uint64),
        ("submitted", c_uint64),
        ("started", c_uint64),
        ("ended", c_uint64),
    ]


class BuildOptions(Growable):
    _fields_ = [("compiler_options", c_char_p), ("device", c_void_p), ("cache_folder", c_char_p)]


class ProgramInfo(Growable):
    _fields_ = [
        ("program", c_void_p),
        ("cache_hit", c_uint),
        ("compile_time_ms", c_double),
        ("binary_size", c_size_t),
        ("log", c_char_p),
    ]


class Profile(Growable):
    _fields_ = [
        ("compilation_cache_hit", c_uint),
        ("compile_time_ms", c_int64),
        ("compute_cycle_count", c_int64),
        ("compute_time_ns", c_int64),
        ("compute_and_transfer_time_ns", c_int64),
        ("executable_size_in_bytes", c_int64),
        ("profile_cache_hit", c_uint),
        ("upload_time_ns", c_int64),
        ("source", c_uint),
    ]


class Progress(Growable):
    _fields_ = [
        ("name", c_char_p),
        ("tried", c_size_t),
        ("total", c_size_t),
        ("fraction", c_double),
        ("seconds", c_double),
        ("best", c_char_p),
        ("best_ms", c_double),
        ("finished", c_uint),
    ]


OperationCallback = CFUNCTYPE(c_int, c_void_p, c_void_p)
ConstraintCallback = CFUNCTYPE(c_int, c_char_p, POINTER(c_uint), c_void_p)
CheckCallback = CFUNCTYPE(c_int, c_void_p, POINTER(c_uint), c_void_p)
SetupCallback = CFUNCTYPE(c_int, c_void_p, c_char_p, POINTER(Sizes), POINTER(Sizes), c_void_p)
ProgressCallback = CFUNCTYPE(c_int, POINTER(Progress), c_void_p)


class TuneOptions(Growable):
    _fields_ = [
        ("max_tries", c_size_t),
        ("max_seconds", c_double),
        ("seed", c_uint64),
        ("progress", ProgressCallback),
        ("progress_data", c_void_p),
        ("cache_folder", c_char_p),
        ("defaults", c_char_p),
        ("retune", c_uint),
        ("look_up_only", c_uint),
    ]


class TuneRequest(Growable):
    _fields_ = [
        ("queue", c_void_p),
        ("outputs", c_void_p),
        ("shape", POINTER(c_size_t)),
        ("shape_count", c_size_t),
        ("default_size", Sizes),
        ("run", c_uint),
    ]


class TuningInfo(Growable):
    _fields_ = [
        ("winner", c_char_p),
        ("local", Sizes),
        ("trials", c_size_t),
        ("benchmarked", c_size_t),
        ("match", c_uint),
        ("origin", c_char_p),
    ]


class Trial(Growable):
    _fields_ = [("name", c_char_p), ("time_ms", c_double), ("failure", c_char_p)]


# No function has argtypes, which would double the cost of a call. So every argument must be a
# ctypes object, bytes, None, or an int where C takes one of 32 bits.
try:
    lib = ctypes.CDLL(str(Path(__file__).parent / "lib" / "libclpulse.so.1"))
except OSError as error:
    raise ImportError(
        f"{error}. clpulse needs an OpenCL loader, SQLite and xxHash: on Debian, "
        "ocl-icd-libopencl1, libsqlite3-0 and libxxhash0"
    ) from error
lib.clpulse_last_error.restype = c_char_p
lib.clpulse_error_name.restype = c_char_p

version = "{}.{}.{}".format(*(lib.clpulse_version() // 1000**i % 1000 for i in (2, 1, 0)))


def from_c(text: bytes) -> str:
    return text.decode(errors="replace")


def to_c(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"the text has a null character at position {text.index(chr(0))}")
    return text.encode()


def path_to_c(path: FilePath | None) -> bytes | None:
    encoded = None if path is None else os.fsencode(path)
    if encoded is not None and b"\0" in encoded:
        raise ValueError(f"the path {path!r} has a null character")
    return encoded


def raise_last_error(code: int) -> NoReturn:
    kind = lib.clpulse_last_error_kind()
    error_class = BY_KIND[kind] if kind < len(BY_KIND) else Error
    raise error_class(from_c(lib.clpulse_last_error()), code, from_c(lib.clpulse_error_name(code)))


def check(code: int) -> None:
    if code:
        raise_last_error(code)


class Handle(c_void_p):
    """One of clpulse's, which is released with this object."""

    _release: Any

    def __del__(self) -> None:
        if self.value:
            self._release(self)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a clpulse object cannot be pickled or deeply copied")


def create(release: Any, function: Any, *arguments: object) -> Handle:
    """Calls a function whose last argument is the place for a new handle."""
    handle = Handle()
    handle._release = release
    check(function(*arguments, byref(handle)))
    return handle
