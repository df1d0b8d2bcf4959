"""The work that a Tuner compares."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_char_p, c_int64, c_size_t
from typing import Any, NamedTuple

from . import _long_calls, _native, _opencl
from ._native import check, lib, to_c
from ._opencl import Shape

Configuration = Mapping[str, Any]
Constraint = Callable[[Configuration], object]

WORK_GROUP = ("local_x", "local_y", "local_z")


class Launch(NamedTuple):
    """With no `local_size`, the configuration's own work-group size is used."""

    global_size: Shape
    local_size: Shape | None = None


def _text_of(value: object) -> str:
    return str(operator.index(value) if hasattr(value, "__index__") else value)


class TunableKernel:
    """A kernel's source, and the space to tune it over. Make it once, and keep it.

    `space` maps each parameter to its values. local_x, local_y and local_z are the work-group size,
    and the compiler receives the others as -DNAME=VALUE. A constraint is given each configuration
    as a dict, and keeps those for which it is true.
    """

    def __init__(
        self,
        source: str,
        name: str,
        space: Mapping[str, Iterable[Any]],
        *,
        constraints: Constraint | Iterable[Constraint] = (),
        options: str = "",
        default: Configuration | None = None,
    ) -> None:
        self.source, self.name, self.options = source, name, options
        for parameter, values in space.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise TypeError(f"the values of {parameter} must be a list, such as [{values!r}]")
        lists = {parameter: list(values) for parameter, values in space.items()}
        self._values = {key: {_text_of(v): v for v in values} for key, values in lists.items()}
        rules = [constraints] if callable(constraints) else list(constraints)

        def is_allowed(configuration: bytes, allowed: Any) -> None:
            choice = self._parse(configuration.decode())
            allowed[0] = all(rule(choice) for rule in rules)

        handle = _space_of(lists)
        wrapped = _long_calls.callback(_native.ConstraintCallback, is_allowed, can_stop=True)
        if rules:
            check(lib.clpulse_space_require(handle, wrapped, None))
        if default is not None:
            words = " ".join(f"{key}={_text_of(value)}" for key, value in default.items())
            check(lib.clpulse_space_default_to(handle, to_c(words)))
        arguments = (lib.clpulse_tunable_create, to_c(source), to_c(name), handle, to_c(options))
        self._handle = _long_calls.LongCall(
            lambda: _native.create(lib.clpulse_tunable_release, *arguments)
        ).result()

    def build_options(self, configuration: Configuration) -> str:
        """All the options with which a configuration is built."""
        macros = (key for key in self._values if key not in WORK_GROUP)
        return self.options + "".join(f" -D{key}={_text_of(configuration[key])}" for key in macros)

    def _parse(self, configuration: str) -> dict[str, Any]:
        pairs = (word.split("=", 1) for word in configuration.split())
        return {key: self._values[key][text] for key, text in pairs}


def _space_of(lists: dict[str, list[Any]]) -> _native.Handle:
    space = _native.create(lib.clpulse_space_release, lib.clpulse_space_create)
    for parameter, values in lists.items():
        if parameter in WORK_GROUP:
            continue
        name, count = to_c(parameter), len(values)
        if all(hasattr(value, "__index__") and -(2**63) <= value < 2**63 for value in values):
            numbers = (c_int64 * count)(*map(operator.index, values))
            check(lib.clpulse_space_define(space, name, numbers, c_size_t(count)))
        else:
            texts = (c_char_p * count)(*(to_c(_text_of(value)) for value in values))
            check(lib.clpulse_space_define_text(space, name, texts, c_size_t(count)))
    if any(parameter in lists for parameter in WORK_GROUP):
        arguments: list[object] = []
        for parameter in WORK_GROUP:
            sizes = _opencl.shape_of(lists.get(parameter))
            if parameter in lists and not sizes:
                raise ValueError(f"the parameter {parameter} has no values")
            arguments += [(c_size_t * len(sizes))(*sizes), c_size_t(len(sizes))]
        check(lib.clpulse_space_work_group(space, *arguments))
    return space


class Candidates:
    """Named ways to do one job. Each is a function that enqueues on the PyOpenCL queue it is given.

    The first is the default of a look-up. Change `version` when their code changes.
    """

    def __init__(
        self, name: str, operations: Mapping[str, Callable[[Any], object]], version: str = ""
    ) -> None:
        self.name, self.operations = name, dict(operations)
        self._handle = _native.create(
            lib.clpulse_candidates_release, lib.clpulse_candidates_create, to_c(name)
        )
        self._callbacks = {key: _wrap(each) for key, each in self.operations.items()}
        for key, wrapped in self._callbacks.items():
            check(lib.clpulse_candidates_add(self._handle, to_c(key), to_c(version), wrapped, None))


def _wrap(operation: Callable[[Any], object]) -> Any:
    def on_queue(queue: int) -> None:
        operation(_opencl.pyopencl().CommandQueue.from_int_ptr(queue))

    return _long_calls.callback(_native.OperationCallback, on_queue, can_stop=False)
