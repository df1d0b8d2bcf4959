import copy
import gc
import pickle
import threading
import types

import numpy as np
import pyopencl as cl
import pytest

import clpulse

PATIENCE = 60


def test_timed_events_span_the_work(raw, queue, context):
    start, end = clpulse.Event(enable_timing=True), clpulse.Event(enable_timing=True)
    large = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 24)
    start.record(queue)
    fill = clpulse.Command(cl.enqueue_fill_buffer(raw, large, np.int32(1), 0, large.size))
    end.record(raw)
    assert start.elapsed_time(end) >= fill.timestamps().duration_ns / 1e6 > 0
    assert end.query()


@pytest.mark.parametrize("options", [{}, {"blocking": True}, {"interprocess": True}])
def test_an_event_ends_with_its_work_and_waits_release_the_gil(queue, hold, options):
    event = clpulse.Event(**options)
    assert event.query()
    assert queue.record_event(event) is event
    assert not event.query() and not event.synchronize(timeout=0.01) and not queue.query()
    threading.Timer(0.1, hold).start()
    assert event.synchronize()
    assert event.query()


def test_a_guard_sets_the_current_queue_of_its_own_thread(raw, queue, hold):
    outside, seen = clpulse.current_queue(), []
    with clpulse.queue_guard(raw):
        event = clpulse.Event()
        event.record()
        thread = threading.Thread(target=lambda: seen.append(clpulse.current_queue()))
        thread.start()
        thread.join()
        with clpulse.Queue() as inner:
            assert clpulse.current_queue() == inner != queue
            assert inner.to_pyopencl().context == raw.context
        assert clpulse.current_queue() == queue
    assert seen == [outside] and clpulse.current_queue() == outside != queue
    assert not event.query()


@pytest.mark.parametrize("way", ["event", "stream", "pyopencl", "wait"])
def test_one_queue_waits_for_another(raw, queue, hold, way):
    other = clpulse.Queue(cl.CommandQueue(raw.context))
    {
        "event": lambda: other.wait_event(queue.record_event()),
        "stream": lambda: other.wait_stream(queue),
        "pyopencl": lambda: other.wait_event(cl.enqueue_marker(raw)),
        "wait": lambda: queue.record_event().wait(other),
    }[way]()
    assert not other.record_event().synchronize(timeout=0.05)
    hold()
    other.synchronize()


def test_an_interprocess_event_is_opened_by_its_handle(queue, hold):
    event = queue.record_event(clpulse.Event(interprocess=True))
    opened = [
        clpulse.Event.from_ipc_handle(event.ipc_handle()),
        clpulse.Event.from_ipc_handle(None, event.ipc_handle()),
        pickle.loads(pickle.dumps(event)),
    ]
    assert not any(each.synchronize(timeout=0.01) for each in opened)
    hold()
    assert all(each.synchronize() for each in opened)


def test_callbacks_come_in_command_order_and_a_wait_includes_them(raw, queue, hold):
    commands = [clpulse.Command(cl.enqueue_marker(raw)) for _ in range(200)]
    order, threads = [], set()

    def note(number):
        order.append(number)
        threads.add(threading.current_thread().name)

    for number in reversed(range(200)):
        commands[number].on_complete(lambda _, number=number: note(number))
    hold()
    queue.synchronize()
    assert order == list(range(200))
    assert threads == {"clpulse-callbacks"}


def test_a_callback_fires_with_no_further_call_and_keeps_its_array(raw, buffer, hold):
    host, fired, seen = np.zeros(2, np.int32), threading.Event(), []
    clpulse.Command(cl.enqueue_copy(raw, host, buffer, is_blocking=False)).on_complete(
        lambda done: (seen.append(done), fired.set())
    )
    gc.collect()
    hold()
    assert fired.wait(PATIENCE)
    assert list(host) == [10, 20]
    assert seen[0].status == 0 and seen[0].timestamps.duration_ns >= 0


@pytest.mark.parametrize("error", [ValueError("bad"), SystemExit(), KeyboardInterrupt()])
def test_an_exception_in_a_callback_is_reported_and_loses_no_other(raw, monkeypatch, error):
    reported, after = [], threading.Event()
    monkeypatch.setattr(threading, "excepthook", lambda details: reported.append(details.exc_value))
    command = clpulse.Command(cl.enqueue_marker(raw))

    def fail(_):
        raise error

    command.on_complete(fail)
    command.on_complete(lambda _: after.set())
    assert after.wait(PATIENCE)
    assert reported == [error]


def test_a_callback_may_wait_or_need_the_waiters_lock(raw, queue):
    lock, done = threading.Lock(), threading.Event()

    def needs_lock(_):
        queue.synchronize()
        with lock:
            done.set()

    with lock:
        clpulse.Command(cl.enqueue_marker(raw)).on_complete(needs_lock)
        queue.synchronize()
    assert done.wait(PATIENCE)


def test_several_commands_are_waited_for(raw, context):
    held = cl.UserEvent(context)
    marker = cl.enqueue_marker(raw)
    assert clpulse.wait_any([held, marker]) == 1
    assert clpulse.wait_any([held], timeout=0) is None
    assert not clpulse.wait_all([held, marker], timeout=0.06)
    held.set_status(0)
    assert clpulse.wait_all([held, marker])


def test_a_failure_is_an_exception_with_its_code(context):
    failing = cl.UserEvent(context)
    command, seen = clpulse.Command(failing), []
    command.on_complete(seen.append)
    failing.set_status(-5)
    for wait in (command.wait, command.query, lambda: clpulse.wait_all([command])):
        with pytest.raises(clpulse.CommandError) as caught:
            wait()
        assert (caught.value.code, caught.value.code_name) == (-5, "CL_OUT_OF_RESOURCES")
    assert seen == [clpulse.Completion(-5, None)]
    assert pickle.loads(pickle.dumps(caught.value)).code == -5


def test_mistakes_raise(raw, queue):
    timed = clpulse.Event(enable_timing=True)
    for error, mistake in [
        (clpulse.TimingDisabledError, lambda: clpulse.Event().elapsed_time(timed)),
        (clpulse.NotRecordedError, lambda: timed.elapsed_time(timed)),
        (clpulse.InterprocessTimingError,
         lambda: clpulse.Event(enable_timing=True, interprocess=True)),
        (clpulse.HandleError, timed.ipc_handle),
        (clpulse.HandleError, lambda: clpulse.Event.from_ipc_handle(bytes(64))),
        (clpulse.Error, lambda: clpulse.Queue(types.SimpleNamespace(int_ptr=0))),
        (ValueError, lambda: clpulse.Event.from_ipc_handle(b"short")),
        (ValueError, lambda: timed.synchronize(float("nan"))),
        (TypeError, lambda: clpulse.Queue(raw.context)),
        (TypeError, lambda: clpulse.Command(queue)),
        (TypeError, lambda: clpulse.Command(timed)),
        (TypeError, lambda: timed.record(5)),
        (TypeError, lambda: copy.deepcopy(queue)),
    ]:
        with pytest.raises(error):
            mistake()
    assert clpulse.Queue(types.SimpleNamespace(int_ptr=raw.int_ptr)) == queue
