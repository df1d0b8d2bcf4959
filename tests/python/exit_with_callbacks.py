"""exit_with_callbacks.py COUNT: that many processes end while callbacks are due and pending."""

import os
import signal
import sys
import time

import numpy as np
import pyopencl as cl

import clpulse


def leave_work(number):
    signal.alarm(120)
    context = cl.create_some_context(interactive=False)
    queue, stuck = cl.CommandQueue(context), cl.CommandQueue(context)
    buffer, other = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096) for _ in range(2))

    def download(on, source, wait_for=None):
        host = np.empty(1024, np.int32)
        copy = cl.enqueue_copy(on, host, source, is_blocking=False, wait_for=wait_for)
        clpulse.Command(copy).on_complete(lambda _: number % 2 and download(queue, buffer))

    download(stuck, other, [cl.UserEvent(context)])
    for _ in range(50):
        download(queue, buffer)
    time.sleep(number % 5 / 2000)


for number in range(int(sys.argv[1])):
    if (child := os.fork()) == 0:
        leave_work(number)
        break
    if status := os.waitpid(child, 0)[1]:
        sys.exit(f"process {number} ended with the wait status {status}")
