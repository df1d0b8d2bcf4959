import dataclasses
import json

import numpy as np
import pyopencl as cl
import pytest

import clpulse

SOURCE = "kernel void add(global int* x, int n, local int* unused) { x[get_global_id(0)] += n; }"


def test_a_program_is_cached_and_works_in_pyopencl(context, raw, buffer):
    first, second = (clpulse.ProgramCache().build(context, SOURCE) for _ in range(2))
    assert (first.cache_hit, second.cache_hit) == (False, True)
    assert first.compile_time_ms > 0 and second.binary_size > 0
    second.kernel("add")(raw, (2,), None, buffer, np.int32(1), cl.LocalMemory(4))
    second.to_pyopencl().add(raw, (2,), None, buffer, np.int32(1), cl.LocalMemory(4))
    host = np.empty(2, np.int32)
    cl.enqueue_copy(raw, host, buffer)
    assert list(host) == [12, 22]


def test_a_failed_build_has_its_log(context):
    with pytest.raises(clpulse.BuildError, match="no such thing"):
        clpulse.ProgramCache().build(context, "#error no such thing")
    with pytest.raises(ValueError, match="null character"):
        clpulse.ProgramCache().build(context, "a\0b")


def test_a_profile_is_measured_stored_and_converted(context, raw, buffer):
    program, host, steps = clpulse.ProgramCache().build(context, SOURCE), np.zeros(2, np.int32), []
    profiler = (
        clpulse.Profiler(raw, program)
        .upload(buffer, np.array([1, 2], np.int32))
        .launch(program.kernel("add"), 2, None, [buffer, np.int32(5), cl.LocalMemory(4)])
        .step("compute", "a note", lambda: steps.append(1))
        .download(buffer, host)
    )
    result = profiler.run()
    profile = result.profile
    assert list(host) == [6, 7] and result.upload_time_ns > 0
    assert profile.compute_and_transfer_time_ns > profile.compute_time_ns > 0
    assert profiler.recall_or_run().profile == dataclasses.replace(profile, profile_cache_hit=True)
    assert steps == [1]
    assert clpulse.ExecutionProfile.from_protobuf(profile.to_protobuf()) == profile
    assert clpulse.ExecutionProfile(**json.loads(profile.to_json())) == profile
    assert clpulse.ExecutionProfile(compute_time_ns=7).to_protobuf() == b"\x20\x07"
    with pytest.raises(TypeError, match="numpy.int32"):
        profiler.launch(program.kernel("add"), 2, None, [buffer, 5, None])
    with pytest.raises(ZeroDivisionError):
        profiler.step("upload", "fails", lambda: 1 / 0).run()
