"""Every function of clpulse.h, with each of its arguments null or wrong in turn."""

import ctypes
import re
import subprocess
from ctypes import byref, c_double, c_size_t, c_void_p
from pathlib import Path

import pyopencl as cl
import pytest

import clpulse
from clpulse import _native
from clpulse._native import lib

ROOT = Path(__file__).parents[2]
HEADER = (ROOT / "include/clpulse/clpulse.h").read_text()
FUNCTIONS = {
    name: [" ".join(each.split()) for each in re.split(r",(?![^()]*\))", parameters)]
    for name, parameters in re.findall(r"CLPULSE_API cl_int\s+(\w+)\((.*?)\);", HEADER, re.S)
    if name != "clpulse_fail"
}
STRUCTS = {
    "completion": _native.Completion, "build_options": _native.BuildOptions,
    "program_info": _native.ProgramInfo, "profile": _native.Profile, "progress": _native.Progress,
    "tune_options": _native.TuneOptions, "tuning_info": _native.TuningInfo, "trial": _native.Trial,
}
# Called for as long as the process lives, with any arguments.
REFUSE = ctypes.cast(ctypes.CDLL(None).getpid, c_void_p)


@pytest.fixture(scope="module")
def program(context):
    return clpulse.ProgramCache().build(context, "kernel void k() {}")


@pytest.fixture(scope="module")
def tunable():
    return clpulse.TunableKernel("", "k", {"A": [1]})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_bad_argument_is_an_error(name, raw, buffer, program, tunable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job, marker = clpulse.Candidates("job", {"a": print}), cl.enqueue_marker(raw)
    tuner, kernel = clpulse.Tuner(raw.device, look_up_only=True), program.kernel("k")

    def made(kind, *arguments, by="create"):
        return _native.create(lambda _: 0, getattr(lib, f"clpulse_{kind}_{by}"), *arguments)

    def good(parameter):
        words = parameter.replace("const ", "").split()
        kind = words[0].removeprefix("clpulse_")
        makers = {
            "queue": lambda: made("queue", c_void_p(raw.int_ptr), by="adopt"),
            "command": lambda: made("command", c_void_p(marker.int_ptr), by="adopt"),
            "event": lambda: made("event", 0),
            "range": lambda: made("range", b"name", by="begin"),
            "profiler": lambda: made("profiler", good("queue"), None),
            "port": lambda: made("port"),
            "space": lambda: made("space"),
            "outputs": lambda: made("outputs"),
            "candidates": lambda: job._handle,
            "tunable": lambda: tunable._handle,
            "program": lambda: program._handle,
            "tuner": lambda: tuner._handle,
            "tuning": lambda: tuner.tune(raw, job, outputs=[])._handle,
            "tune_request*": lambda: byref(
                _native.TuneRequest(queue=raw.int_ptr, outputs=good("outputs").value)
            ),
            "cl_command_queue": lambda: c_void_p(raw.int_ptr),
            "cl_context": lambda: c_void_p(raw.context.int_ptr),
            "cl_device_id": lambda: c_void_p(raw.device.int_ptr),
            "cl_event": lambda: c_void_p(marker.int_ptr),
            "cl_kernel": lambda: c_void_p(kernel.int_ptr),
            "cl_mem": lambda: c_void_p(buffer.int_ptr),
            "char*": lambda: ctypes.create_string_buffer(b"A=1", 64),
            "double": lambda: c_double(0),
        }
        if "(*" in parameter or kind in ("operation", "constraint", "check", "setup"):
            return REFUSE
        if kind in makers and parameter.count("*") < 2:
            return makers[kind]()
        if kind[:-1] in STRUCTS:
            return byref(STRUCTS[kind[:-1]]())
        return ctypes.create_string_buffer(256) if "*" in kind else c_size_t(1)

    parameters = FUNCTIONS[name]
    for index, parameter in enumerate(parameters):
        sample = good(parameter)
        is_handle = isinstance(sample, c_void_p) and sample is not REFUSE
        wrong = good("port" if "port" not in parameter else "space")
        for bad in (None, wrong) if is_handle else (None,):
            arguments = [bad if i == index else good(each) for i, each in enumerate(parameters)]
            code = getattr(lib, name)(*arguments)
            if is_handle and (name, index, bad) != ("clpulse_profiler_create", 1, None):
                assert code < 0 and name.encode() in lib.clpulse_last_error(), parameter
    assert getattr(lib, name)(*[None] * len(parameters)) < 0 or name == "clpulse_import_tunings"


def test_the_exported_symbols_are_the_listed_ones():
    """After adding to the API, write the list anew. Removing from it needs a new soname."""
    command = ["nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", lib._name]
    found = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    exported = {line.split("@")[0] for line in found.splitlines()}
    assert exported == set((ROOT / "src/exported-symbols.txt").read_text().splitlines())
    assert exported >= FUNCTIONS.keys() and len(FUNCTIONS) > 70
    assert not [each for each in exported if re.search(r"clpulse::[a-z_]+::|::Impl\b", each)]
