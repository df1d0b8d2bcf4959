import signal
import subprocess
import sys
from pathlib import Path

import pytest

PROLOGUE = """
import os, signal, sys, threading
import numpy as np, pyopencl as cl, clpulse
context = cl.create_some_context(interactive=False)
raw = cl.CommandQueue(context)
queue = clpulse.Queue(raw)
"""


def python(*arguments, launcher=()):
    command = [*launcher, sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_neither_pyopencl_nor_numpy_is_needed():
    done = python("-c", "import sys; sys.modules.update(pyopencl=None, numpy=None); import clpulse;"
                  "event = clpulse.Event(); event.record(); print(event.synchronize())")
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_exits_with_callbacks_pending_are_clean():
    done = python(Path(__file__).with_name("exit_with_callbacks.py"), "20")
    assert (done.returncode, done.stderr) == (0, "")


def test_due_callbacks_run_at_exit_and_in_exit_handlers():
    done = python("-c", """import atexit
def late():
    command = clpulse.Command(cl.enqueue_marker(raw))
    command.on_complete(lambda _: print("late"))
    command.wait()
atexit.register(late)""" + PROLOGUE + """
clpulse.Command(cl.enqueue_marker(raw)).on_complete(lambda _: print("due"))
raw.finish()
""", launcher=[sys.executable, "-m", "clpulse", "simulate", "on-demand"])
    assert (done.stdout, done.stderr) == ("due\nlate\n", "")


def test_every_wait_answers_ctrl_c():
    done = python("-c", PROLOGUE + """
signal.signal(signal.SIGINT, signal.default_int_handler)
command = clpulse.Command(cl.enqueue_barrier(raw, wait_for=[cl.UserEvent(context)]))
event = queue.record_event()
for wait in (command.wait, command.timestamps, event.synchronize, queue.synchronize,
             lambda: event.elapsed_time(event), lambda: clpulse.wait_all([command]),
             lambda: clpulse.wait_any([command]), clpulse.Profiler(queue).run):
    try:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        wait()
    except KeyboardInterrupt:
        print("interrupted")
""")
    assert (done.stdout.count("interrupted"), done.stderr) == (8, "")


def test_a_range_is_in_the_summary():
    done = python("-c", PROLOGUE + """
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
@clpulse.Range("decorated")
def upload():
    cl.enqueue_copy(raw, buffer, np.zeros(1, np.int32))
with clpulse.Range("outer"):
    upload()
""", launcher=[sys.executable, "-m", "clpulse", "run", "--summary"])
    assert "outer" in done.stderr and "decorated" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGPIPE, signal.SIGXFSZ])
def test_the_command_does_not_pass_on_pythons_ignored_signals(number):
    done = python("-m", "clpulse", "simulate", "mesa", "grep", "SigIgn", "/proc/self/status")
    assert int(done.stdout.split()[1], 16) & 1 << (number - 1) == 0
