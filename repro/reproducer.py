"""The Beignet 1.1 hang in PyOpenCL. Usage: reproducer.py [SECONDS]; exits with 1 on a hang."""

import os
import sys
import threading

import pyopencl as cl


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 5.0
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    program = cl.Program(context, 'kernel void hello() { printf("kernel: hello\\n"); }').build()

    fired = threading.Event()
    event = program.hello(queue, (1,), None)
    event.set_callback(cl.command_execution_status.COMPLETE, lambda _status: fired.set())
    queue.flush()

    if not fired.wait(seconds):
        print(f"HANG: no callback after {seconds:g} s", flush=True)
        os._exit(1)  # Releasing the event would ask for its status, and so run the callback.
    print("OK: the callback fired")


if __name__ == "__main__":
    main()
