"""What a Tuner returns."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t
from dataclasses import dataclass

from . import _native, _opencl
from ._native import check, from_c, lib
from ._tunable import Configuration


class Match(enum.Enum):
    """How well a winner is known to suit the call that returned it."""

    EXACT = 0
    SAME_SHAPE = 1
    OTHER_SHAPE = 2
    PART_LEADER = 3
    FALLBACK = 4


@dataclass(frozen=True)
class Trial:
    """`time_ms` is None if it failed, or was not measured here. `trial["TILE"]` is a parameter."""

    name: str
    configuration: Configuration
    time_ms: float | None
    failure: str

    def __getitem__(self, parameter: str) -> object:
        return self.configuration[parameter]

    def __str__(self) -> str:
        if self.failure:
            return f"{self.name} (failed: {self.failure})"
        return self.name if self.time_ms is None else f"{self.name} ({self.time_ms:.4f} ms)"


class Tuning:
    """The outcome of tuning one problem.

    `local` is the winner's work-group size as PyOpenCL takes it. `benchmarked` counts the trials
    that this call ran, and is 0 for a remembered winner.
    """

    def __init__(self, handle: _native.Handle, parse: Callable[[str], Configuration]) -> None:
        info = _native.TuningInfo()
        check(lib.clpulse_tuning_get(handle, byref(info)))
        self._handle, self._parse, self._count = handle, parse, info.trials
        sizes = info.local.sizes[: info.local.dimensions]
        self.local: tuple[int, ...] | None = tuple(sizes) or None
        self.benchmarked: int = info.benchmarked
        self.match = Match(info.match)
        self.origin = from_c(info.origin)

    @functools.cached_property
    def winner(self) -> Trial:
        return self._trial(0)

    @functools.cached_property
    def trials(self) -> list[Trial]:
        """The winner, then the others from fast to slow, then the failures."""
        return [self._trial(index) for index in range(self._count)]

    def table(self, rows: int = 20) -> str:
        text, count = c_char_p(), c_size_t(_opencl.count_of(rows, "rows"))
        check(lib.clpulse_tuning_table(self._handle, count, byref(text)))
        return from_c(text.value or b"")

    def csv(self) -> str:
        text = c_char_p()
        check(lib.clpulse_tuning_csv(self._handle, byref(text)))
        return from_c(text.value or b"")

    def __str__(self) -> str:
        return str(self.winner) + ("" if self.match is Match.EXACT else f", {self.origin}")

    def __repr__(self) -> str:
        return f"<clpulse.Tuning {self}>"

    def _trial(self, index: int) -> Trial:
        raw = _native.Trial()
        check(lib.clpulse_tuning_trial(self._handle, c_size_t(index), byref(raw)))
        name = from_c(raw.name)
        time_ms = raw.time_ms if raw.time_ms >= 0 else None
        return Trial(name, self._parse(name), time_ms, from_c(raw.failure))
