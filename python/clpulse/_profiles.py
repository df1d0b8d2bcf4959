from __future__ import annotations

import ctypes
import dataclasses
import json
from collections.abc import Callable, Iterable
from ctypes import byref, c_size_t
from typing import Any, Literal

from . import _long_calls, _native, _opencl
from ._callbacks import TimeSource
from ._events import as_queue
from ._native import check, lib
from ._opencl import OpenCLObject, Shape
from ._programs import Program

MOST_PROTOBUF_BYTES = 64
PHASES = ("upload", "compute", "download")


@dataclasses.dataclass
class ExecutionProfile:
    """What one execution cost. docs/profiles.md describes the fields."""

    compilation_cache_hit: bool = False
    compile_time_ms: int = 0
    compute_cycle_count: int = 0
    compute_time_ns: int = 0
    compute_and_transfer_time_ns: int = 0
    executable_size_in_bytes: int = 0
    profile_cache_hit: bool = False

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    def to_protobuf(self) -> bytes:
        raw = _native.Profile(**dataclasses.asdict(self))
        message, length = bytearray(MOST_PROTOBUF_BYTES), c_size_t(MOST_PROTOBUF_BYTES)
        check(lib.clpulse_profile_to_protobuf(byref(raw), _opencl.bytes_of(message), byref(length)))
        return bytes(message[: length.value])

    @staticmethod
    def from_protobuf(message: bytes) -> ExecutionProfile:
        raw, given = _native.Profile(), _opencl.bytes_of(message)
        check(lib.clpulse_profile_from_protobuf(given, c_size_t(len(given)), byref(raw)))
        return _profile_of(raw)


def _profile_of(raw: _native.Profile) -> ExecutionProfile:
    values: dict[str, Any] = dataclasses.asdict(ExecutionProfile())
    return ExecutionProfile(**{name: type(v)(getattr(raw, name)) for name, v in values.items()})


@dataclasses.dataclass
class ProfileResult:
    profile: ExecutionProfile
    upload_time_ns: int
    source: TimeSource


class Profiler:
    """Describes work on a queue, step by step, and then profiles it. For one thread at a time."""

    def __init__(self, queue: OpenCLObject | None, program: Program | None = None) -> None:
        if program is not None and not isinstance(program, Program):
            raise TypeError("the program must come from clpulse.ProgramCache, or be None")
        self._queue = as_queue(queue)
        self._calls_back = False
        self._handle = _native.create(
            lib.clpulse_profiler_release,
            lib.clpulse_profiler_create,
            self._queue._handle,
            None if program is None else program._handle,
        )
        self._used_by_steps: list[object] = []

    def upload(self, buffer: OpenCLObject, array: Any, offset: int = 0) -> Profiler:
        return self._transfer(lib.clpulse_profiler_upload, buffer, _opencl.bytes_of(array), offset)

    def download(self, buffer: OpenCLObject, array: Any, offset: int = 0) -> Profiler:
        host = _opencl.bytes_of(array, writable=True)
        return self._transfer(lib.clpulse_profiler_download, buffer, host, offset)

    def launch(
        self,
        kernel: OpenCLObject,
        global_size: Shape,
        local_size: Shape | None = None,
        arguments: Iterable[object] = (),
    ) -> Profiler:
        """The arguments are buffers, LocalMemory and NumPy scalars, or none to use the kernel's."""
        converted = [self._argument_of(each) for each in arguments]
        check(
            lib.clpulse_profiler_launch(
                self._handle,
                _opencl.handle_of(kernel, "Kernel"),
                byref(_opencl.sizes_of(global_size)),
                byref(_opencl.sizes_of(local_size)),
                (_native.Argument * len(converted))(*converted),
                c_size_t(len(converted)),
            )
        )
        return self

    def step(
        self,
        phase: Literal["upload", "compute", "download"],
        description: str,
        work: Callable[[], object],
    ) -> Profiler:
        """Any other work on the queue. `description` must change whenever the work does."""
        if phase not in PHASES:
            raise ValueError(f"the phase must be one of {PHASES}, not {phase!r}")
        wrapped = _long_calls.callback(_native.OperationCallback, lambda _: work(), can_stop=True)
        self._used_by_steps.append(wrapped)
        self._calls_back = True
        name = _native.to_c(description)
        check(lib.clpulse_profiler_step(self._handle, PHASES.index(phase), name, wrapped, None))
        return self

    def run(self) -> ProfileResult:
        """Runs each step once, and stores the result."""
        self._queue.synchronize()  # Here, where Ctrl-C can end the wait.
        return self._run(lib.clpulse_profiler_run)

    def recall_or_run(self) -> ProfileResult:
        """The stored result of the same work if there is one. Then nothing runs."""
        return self._run(lib.clpulse_profiler_recall_or_run)

    def _run(self, function: Any) -> ProfileResult:
        raw = _native.Profile()

        def call() -> None:
            check(function(self._handle, byref(raw)))

        if self._calls_back:
            _long_calls.LongCall(call).result()
        else:
            call()
        return ProfileResult(_profile_of(raw), raw.upload_time_ns, TimeSource(raw.source))

    def _transfer(
        self, function: Any, buffer: OpenCLObject, host: ctypes.Array[ctypes.c_char], offset: int
    ) -> Profiler:
        start = c_size_t(_opencl.count_of(offset, "the offset"))
        check(function(self._handle, _opencl.memory_of(buffer), host, c_size_t(len(host)), start))
        self._used_by_steps.append(host)
        return self

    def _argument_of(self, given: Any) -> _native.Argument:
        if given is None:
            return _native.Argument()
        if type(given).__name__ == "LocalMemory":
            return _native.Argument(bytes=given.size)
        if hasattr(given, "int_ptr") or hasattr(given, "base_data"):
            return _native.Argument(memory=_opencl.memory_of(given))
        if type(given) in (bool, int, float):
            raise TypeError(f"give the argument {given} a size, as numpy.int32 or float32 does")
        value = _opencl.bytes_of(given)
        self._used_by_steps.append(value)
        return _native.Argument(value=ctypes.addressof(value), bytes=len(value))
