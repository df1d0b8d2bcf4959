from __future__ import annotations

from ctypes import byref
from typing import Any

from . import _native, _opencl
from ._native import FilePath, check, lib
from ._opencl import OpenCLObject


class Program:
    """A built program, from ProgramCache.build."""

    def __init__(self, handle: _native.Handle) -> None:
        info = _native.ProgramInfo()
        check(lib.clpulse_program_get(handle, byref(info)))
        self._handle = handle
        self.int_ptr: int = info.program
        self.cache_hit = bool(info.cache_hit)
        self.compile_time_ms: float = info.compile_time_ms
        self.binary_size: int = info.binary_size
        self.log = _native.from_c(info.log)

    def to_pyopencl(self) -> Any:
        return _opencl.pyopencl().Program.from_int_ptr(self.int_ptr)

    def kernel(self, name: str) -> Any:
        """A new PyOpenCL kernel."""
        return _opencl.pyopencl().Kernel(self.to_pyopencl(), name)


class ProgramCache:
    """Builds programs from source, and keeps their binaries across runs."""

    def __init__(self, folder: FilePath | None = None) -> None:
        self._folder = _native.path_to_c(folder)

    def build(
        self,
        context: OpenCLObject,
        source: str,
        options: str = "",
        *,
        device: OpenCLObject | None = None,
    ) -> Program:
        """Builds for one device, or all of the context's. Raises BuildError with the log."""
        settings = _native.BuildOptions(
            compiler_options=_native.to_c(options),
            device=None if device is None else _opencl.handle_of(device, "Device"),
            cache_folder=self._folder,
        )
        arguments = (_opencl.handle_of(context, "Context"), _native.to_c(source), byref(settings))
        return Program(
            _native.create(lib.clpulse_program_release, lib.clpulse_program_build, *arguments)
        )
