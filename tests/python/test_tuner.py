import os
import signal
import time

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import clpulse

SOURCE = "kernel void bump(global T* x, int n) { x[get_global_id(0)] += n * STEP; }"


def contents(raw, buffer):
    host = np.empty(2, np.int32)
    cl.enqueue_copy(raw, host, buffer)
    return list(host)


def writing(buffer, *numbers):
    return lambda queue: cl.enqueue_copy(queue, buffer, np.array(numbers, np.int32))


def test_a_work_group_size_is_tuned_once(context, raw, buffer, capfd):
    kernel = clpulse.ProgramCache().build(context, SOURCE, "-DT=int -DSTEP=1").kernel("bump")
    kernel.set_args(buffer, np.int32(1))
    tuner = clpulse.Tuner(raw.device, progress=True)
    tuning = tuner.tune(raw, kernel, (2,), outputs=[buffer])
    assert tuning.benchmarked == 3 and tuning.local in (None, (1,), (2,))
    assert "clpulse: tuning bump [####" in capfd.readouterr().err
    assert tuner.run(raw, kernel, 2, outputs=[buffer]).benchmarked == 0
    assert contents(raw, buffer) == [11, 21]


def test_a_space_is_tuned_against_a_reference(raw, buffer):
    tunable = clpulse.TunableKernel(
        SOURCE,
        "bump",
        {"local_x": [1], "T": ["int", "int2"], "STEP": range(1, 5)},
        constraints=lambda choice: choice["STEP"] < 3,
    )

    def setup(kernel, choice):
        if choice["T"] == "int2":
            raise ValueError("too wide")
        kernel.set_args(buffer, np.int32(5))
        return (2,)

    reports = []
    tuner = clpulse.Tuner(raw.device, progress=reports.append)
    expected = np.array([20, 30], np.int32)
    tuning = tuner.run(raw, tunable, 2, setup=setup, expect={buffer: expected})
    assert tuning.winner.configuration == {"T": "int", "STEP": 2, "local_x": 1}
    assert [each.failure[:13] for each in tuning.trials[1:3]] == ["wrong result:", "ValueError: t"]
    assert str(tuning).startswith("T=int STEP=2 local_x=1 (") and "too wide" in tuning.table()
    assert tuning.csv().count("\n") == 5
    assert (reports[-1].tried, reports[-1].finished) == (4, True)
    tuner.run(raw, tunable, 2, setup=setup, outputs=[buffer])
    assert contents(raw, buffer) == [30, 40]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_floats_are_compared_within_a_tolerance(raw, dtype):
    array = cl.array.to_device(raw, np.zeros(2, dtype))

    def setting(value):
        return lambda queue: array.set(np.full(2, value, dtype), queue=queue)

    job = clpulse.Candidates("job", {"far": setting(102), "near": setting(100.5)})
    expect = [(array, np.full(4, 100, dtype)[::2])]
    tuning = clpulse.Tuner(raw.device).tune(raw, job, expect=expect, rtol=0.01)
    assert tuning.winner.name == "near" and "should be 100" in tuning.trials[1].failure


def test_winners_are_shipped_and_looked_up(raw, buffer, tmp_path):
    job = clpulse.Candidates("job", {"bad": writing(buffer, 0, 0), "right": writing(buffer, 1, 2)})
    clpulse.Tuner(raw.device, cache_folder=tmp_path / "lab").tune(
        raw, job, 8, outputs=[buffer], check=lambda queue: contents(queue, buffer) == [1, 2]
    )
    file = tmp_path / "tunings.json"
    assert clpulse.export_tunings(file, tmp_path / "lab") == 1
    production = clpulse.Tuner(raw.device, look_up_only=True, defaults=file)
    assert production.run(raw, job, 9, outputs=[buffer]).match is clpulse.Match.OTHER_SHAPE
    assert contents(raw, buffer) == [1, 2]
    assert clpulse.import_tunings(file) == 1


def test_ctrl_c_stops_a_tuning_and_the_data_is_restored(raw, buffer):
    interrupts = [signal.SIGINT]

    def interrupted(queue):
        writing(buffer, 0, 0)(queue)
        if interrupts:
            os.kill(os.getpid(), interrupts.pop())
            time.sleep(0.1)

    job = clpulse.Candidates("job", {"a": interrupted, "b": interrupted})
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        clpulse.Tuner(raw.device).tune(raw, job, outputs=[buffer])
    signal.signal(signal.SIGINT, before)
    assert contents(raw, buffer) == [10, 20]
    assert not any(t.failure for t in clpulse.Tuner(raw.device).tune(raw, job, outputs=[]).trials)


def test_the_users_exceptions_come_back(raw):
    job = clpulse.Candidates("job", {"a": lambda _: 1 / 0})
    with pytest.raises(clpulse.Error, match="a: ZeroDivisionError") as caught:
        clpulse.Tuner(raw.device).tune(raw, job, outputs=[])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(IndexError):
        clpulse.Tuner(raw.device, progress=lambda _: [][0]).tune(raw, job, outputs=[])
    with pytest.raises(KeyError):
        clpulse.TunableKernel(SOURCE, "bump", {"A": [1]}, constraints=[lambda choice: choice["B"]])


def test_mistakes_raise(raw, buffer):
    tuner, job = clpulse.Tuner(raw.device), clpulse.Candidates("job", {"a": print})
    for error, text, mistake in [
        (TypeError, "outputs=", lambda: tuner.tune(raw, job)),
        (TypeError, "Kernel", lambda: tuner.tune(raw, buffer, 1, outputs=[])),
        (TypeError, "check=", lambda: tuner.tune(raw, job, expect={buffer: np.ones(2, "f2")})),
        (ValueError, "ravel", lambda: tuner.tune(raw, job, expect={buffer: np.eye(2).T})),
        (ValueError, "not -1", lambda: tuner.tune(raw, job, -1, outputs=[])),
        (ValueError, "above 0", lambda: clpulse.Tuner(raw.device, max_tries=0)),
        (TypeError, "a list", lambda: clpulse.TunableKernel(SOURCE, "bump", {"T": "int"})),
        (clpulse.Error, "twice", lambda: clpulse.TunableKernel(SOURCE, "bump", {"A": [1, 1]})),
    ]:
        with pytest.raises(error, match=text):
            mistake()
