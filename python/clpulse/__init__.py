"""CUDA-style events, a program cache and an autotuner for OpenCL. It works with PyOpenCL."""

from ._callbacks import Completion, Timestamps, TimeSource
from ._commands import Command, wait_all, wait_any
from ._errors import (
    BuildError,
    CommandError,
    DeviceMismatchError,
    Error,
    HandleError,
    InterprocessTimingError,
    NotRecordedError,
    RecorderLostError,
    TimingDisabledError,
    UnsupportedError,
)
from ._events import Event, Queue, current_queue, queue_guard
from ._native import version as __version__
from ._profiles import ExecutionProfile, Profiler, ProfileResult
from ._programs import Program, ProgramCache
from ._ranges import Range
from ._tunable import Candidates, Configuration, Launch, TunableKernel
from ._tuner import TuneProgress, Tuner, export_tunings, import_tunings
from ._tuning import Match, Trial, Tuning

__all__ = [
    "BuildError",
    "Candidates",
    "Command",
    "CommandError",
    "Completion",
    "Configuration",
    "DeviceMismatchError",
    "Error",
    "Event",
    "ExecutionProfile",
    "HandleError",
    "InterprocessTimingError",
    "Launch",
    "Match",
    "NotRecordedError",
    "ProfileResult",
    "Profiler",
    "Program",
    "ProgramCache",
    "Queue",
    "Range",
    "RecorderLostError",
    "TimeSource",
    "Timestamps",
    "TimingDisabledError",
    "Trial",
    "TunableKernel",
    "TuneProgress",
    "Tuner",
    "Tuning",
    "UnsupportedError",
    "__version__",
    "current_queue",
    "export_tunings",
    "import_tunings",
    "queue_guard",
    "wait_all",
    "wait_any",
]
