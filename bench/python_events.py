"""The cost of record and synchronize from Python, beside PyOpenCL's marker and wait.

    PYTHONPATH=build/release/python python3 bench/python_events.py
"""

import random
import statistics
import time
from collections.abc import Callable

import pyopencl as cl

import clpulse

TURNS = 200
CALLS = 200


def microseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        work()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    raw = cl.CommandQueue(cl.create_some_context(interactive=False))
    queue, event = clpulse.Queue(raw), clpulse.Event()

    def ours() -> None:
        event.record(queue)
        event.synchronize()

    def peer() -> None:
        cl.enqueue_marker(raw).wait()

    turns = [
        {work: microseconds(work) for work in random.sample([ours, peer], 2)} for _ in range(TURNS)
    ]
    for name, work in (("record and synchronize", ours), ("PyOpenCL's marker and wait", peer)):
        print(f"{name}: {statistics.median(turn[work] for turn in turns):.1f} us")
    low, median, high = statistics.quantiles(turn[ours] / turn[peer] for turn in turns)
    print(f"ratio {median:.2f}, with quartiles {low:.2f} and {high:.2f}; the target is 1.25")


if __name__ == "__main__":
    main()
