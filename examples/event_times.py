"""Times an upload, a kernel and a download at each block size: event_times.py [BLOCK_SIZE...]"""

import argparse

import numpy as np
import pyopencl as cl

import clpulse

COUNT = 1 << 20
SOURCE = """
kernel void square(global float* x, uint count) {
  size_t i = get_global_id(0);
  if (i < count) x[i] *= x[i];
}
"""


def times_at(queue: cl.CommandQueue, kernel: cl.Kernel, block: int) -> list[float]:
    x = np.linspace(0, 1, COUNT, dtype=np.float32)
    squares = np.empty_like(x)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, x.nbytes)
    whole_blocks = (COUNT + block - 1) // block * block
    events = [clpulse.Event(enable_timing=True) for _ in range(4)]
    with clpulse.Queue(queue):  # record() uses the current queue.
        events[0].record()
        # PyOpenCL waits for a transfer whose event is dropped, so both are kept.
        transfers = [cl.enqueue_copy(queue, buffer, x, is_blocking=False)]
        events[1].record()
        kernel(queue, (whole_blocks,), (block,), buffer, np.uint32(COUNT))
        events[2].record()
        transfers.append(cl.enqueue_copy(queue, squares, buffer, is_blocking=False))
        events[3].record()
    times = [start.elapsed_time(end) for start, end in zip(events, events[1:])]
    if not np.allclose(squares, x * x):
        raise SystemExit(f"wrong results at block size {block}")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blocks", nargs="*", type=int, default=[16, 64, 256])
    blocks: list[int] = parser.parse_args().blocks
    if min(blocks) < 1:
        parser.error("a block size must be 1 or more")

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    kernel = clpulse.ProgramCache().build(context, SOURCE).kernel("square")
    print("block    upload    kernel  download (ms)")
    for block in blocks:
        try:
            times_at(queue, kernel, block)  # Some drivers compile again for each new block size.
            print(f"{block:5}" + "".join(f"{ms:10.3f}" for ms in times_at(queue, kernel, block)))
        except cl.Error as error:
            print(f"{block:5}  rejected: {error}")


if __name__ == "__main__":
    main()
