from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterable
from ctypes import byref, c_char_p, c_size_t
from dataclasses import dataclass
from typing import Any, Union

from . import _long_calls, _native, _opencl
from ._events import current_queue
from ._native import FilePath, from_c, lib, path_to_c
from ._opencl import OpenCLObject, Shape
from ._outputs import Outputs, References
from ._programs import ProgramCache
from ._tunable import Candidates, Configuration, Launch, TunableKernel
from ._tuning import Tuning

Work = Union[OpenCLObject, TunableKernel, Candidates]
Setup = Callable[[Any, Configuration], Union[Launch, Shape]]


@dataclass(frozen=True)
class TuneProgress:
    name: str
    tried: int
    total: int
    fraction: float
    seconds: float
    best: str
    best_ms: float
    finished: bool


class Tuner:
    """Finds the fastest correct way to do some work on a device, and remembers it across runs.

    `progress` is True for a bar on standard error, or a function that is given a TuneProgress after
    each trial. docs/tuner.md describes the other options. Any number of threads may share one.
    """

    def __init__(
        self,
        device: OpenCLObject,
        *,
        max_tries: int | None = None,
        max_seconds: float | None = None,
        seed: int = 0,
        progress: bool | Callable[[TuneProgress], object] = False,
        cache_folder: FilePath | None = None,
        retune: bool = False,
        look_up_only: bool = False,
        defaults: FilePath | None = None,
    ) -> None:
        if max_tries == 0 or max_seconds == 0:
            raise ValueError("a budget must be above 0; None leaves it out")

        def report(pointer: Any) -> None:
            now = pointer[0]
            if callable(progress):
                counts = (now.tried, now.total, now.fraction, now.seconds)
                leader = (from_c(now.best), now.best_ms)
                progress(TuneProgress(from_c(now.name), *counts, *leader, bool(now.finished)))
            elif progress:
                lib.clpulse_progress_bar(pointer, None)

        # Always there, because it is also where Ctrl-C stops a tuning.
        self._progress = _long_calls.callback(_native.ProgressCallback, report, can_stop=True)
        options = _native.TuneOptions(
            max_tries=_opencl.count_of(max_tries or 0, "max_tries"),
            max_seconds=max_seconds or 0,
            seed=seed,
            progress=self._progress,
            cache_folder=path_to_c(cache_folder),
            defaults=path_to_c(defaults),
            retune=bool(retune),
            look_up_only=bool(look_up_only),
        )
        self._handle = _native.create(
            lib.clpulse_tuner_release,
            lib.clpulse_tuner_create,
            _opencl.handle_of(device, "Device"),
            byref(options),
        )
        self._cache = ProgramCache(cache_folder)
        # Problems whose winner the library has in memory. Asking again calls nothing back.
        self._known: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()
        self._idle_kernels: dict[object, list[Any]] = {}

    def tune(
        self,
        queue: OpenCLObject | None,
        work: Work,
        shape: Shape = (),
        *,
        outputs: Iterable[object] | None = None,
        expect: References | None = None,
        check: Callable[[Any], object] | None = None,
        rtol: float = 1e-4,
        atol: float = 1e-6,
        setup: Setup | None = None,
        default_size: Shape | None = None,
    ) -> Tuning:
        """Returns the winner, and leaves the outputs as they were.

        `work` is a PyOpenCL kernel with its arguments set, whose work-group size is tuned for the
        global size `shape`; or Candidates; or a TunableKernel. For that, `setup(kernel,
        configuration)` sets the arguments, and returns the global size or a Launch.

        `outputs` are the buffers that the work changes. `expect` maps buffers to the NumPy arrays
        that one run must give, and `check(queue)` may judge the results instead.
        """
        if outputs is None and expect is None:
            raise TypeError("name the buffers that the work changes, with outputs= or expect=")
        if isinstance(work, TunableKernel) != (setup is not None):
            raise TypeError("a TunableKernel needs setup=, and nothing else takes it")
        changed = Outputs(() if outputs is None else outputs)
        changed.expect(() if expect is None else expect, rtol, atol)
        if check is not None:
            changed.add_check(check)
        sizes = _opencl.shape_of(shape)
        request = _native.TuneRequest(
            queue=_opencl.handle_of(queue or current_queue(), "CommandQueue"),
            outputs=changed.handle.value,
            shape=(c_size_t * len(sizes))(*sizes),
            shape_count=len(sizes),
            default_size=_opencl.sizes_of(default_size),
        )
        function, arguments, parse = _call_for(work, setup)

        def find(_kept: Outputs = changed) -> _native.Handle:
            release = lib.clpulse_tuning_release
            return _native.create(release, function, self._handle, byref(request), *arguments)

        problem = (id(work), sizes, tuple(changed.checks), _opencl.shape_of(default_size))
        if self._known.get(problem) is work:
            return Tuning(find(), parse)
        tuning = Tuning(_long_calls.LongCall(find).result(), parse)
        with contextlib.suppress(TypeError):  # Not every object allows a weak reference.
            self._known[problem] = work
        return tuning

    def run(
        self, queue: OpenCLObject | None, work: Work, shape: Shape = (), **options: Any
    ) -> Tuning:
        """As `tune`, and then it enqueues the winner once on `queue`."""
        sizes = _opencl.shape_of(shape)
        tuning = self.tune(queue, work, sizes, **options)
        cl = _opencl.pyopencl()
        on = cl.CommandQueue.from_int_ptr((queue or current_queue()).int_ptr)
        if isinstance(work, Candidates):
            work.operations[tuning.winner.name](on)
        elif isinstance(work, TunableKernel):
            self._launch(on, work, options["setup"], tuning)
        else:
            kernel = cl.Kernel.from_int_ptr(work.int_ptr)
            cl.enqueue_nd_range_kernel(on, kernel, sizes, tuning.local)
        return tuning

    def _launch(self, queue: Any, work: TunableKernel, setup: Setup, tuning: Tuning) -> None:
        choice = tuning.winner.configuration
        options = work.build_options(choice)
        # A kernel is taken out while its arguments are set, since threads may share the Tuner.
        idle = self._idle_kernels.setdefault((queue.context, work.source, work.name, options), [])
        try:
            kernel = idle.pop()
        except IndexError:
            program = self._cache.build(queue.context, work.source, options, device=queue.device)
            kernel = program.kernel(work.name)
        global_size, local_size = _sizes_from(setup(kernel, choice))
        _opencl.pyopencl().enqueue_nd_range_kernel(
            queue, kernel, global_size, local_size or tuning.local
        )
        idle.append(kernel)


def _sizes_from(returned: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if returned is None:
        raise TypeError("setup must return the global size, or a clpulse.Launch")
    is_pair = isinstance(returned, tuple) and any(isinstance(each, Iterable) for each in returned)
    launch = Launch(*returned) if is_pair or isinstance(returned, Launch) else Launch(returned)
    return _opencl.shape_of(launch.global_size), _opencl.shape_of(launch.local_size)


def _call_for(
    work: Work, setup: Any
) -> tuple[Any, tuple[object, ...], Callable[[str], Configuration]]:
    """The C function for a kind of work, its own arguments, and the reader of its trials' names."""
    if isinstance(work, Candidates):
        return lib.clpulse_tune_candidates, (work._handle,), lambda _: {}
    if not isinstance(work, TunableKernel):
        return lib.clpulse_tune_work_group, (_opencl.handle_of(work, "Kernel"),), _parse_work_group
    parse = work._parse

    def set_up(kernel: int, configuration: bytes, global_place: Any, local_place: Any) -> None:
        sizes = _sizes_from(setup(_opencl.wrap_kernel(kernel), parse(configuration.decode())))
        global_place[0] = _opencl.sizes_of(sizes[0])
        if sizes[1]:
            local_place[0] = _opencl.sizes_of(sizes[1])

    wrapped = _long_calls.callback(_native.SetupCallback, set_up, can_stop=False)
    return lib.clpulse_tune_space, (work._handle, wrapped, None), parse


def _parse_work_group(name: str) -> Configuration:
    return {key: int(size) for key, size in (word.split("=") for word in name.split())}


def export_tunings(file: FilePath, cache_folder: FilePath | None = None) -> int:
    """As `clpulse cache export`. Returns how many tunings it wrote."""
    count, folder = c_size_t(), path_to_c(cache_folder)
    _native.check(lib.clpulse_export_tunings(path_to_c(file), folder, byref(count)))
    return count.value


def import_tunings(*files: FilePath, cache_folder: FilePath | None = None) -> int:
    """As `clpulse cache import`. Returns how many tunings added something."""
    names, added = (c_char_p * len(files))(*map(path_to_c, files)), c_size_t()
    folder = path_to_c(cache_folder)
    _native.check(lib.clpulse_import_tunings(names, c_size_t(len(files)), folder, byref(added)))
    return added.value
