"""Runs one kernel at several block sizes. It times nothing itself:

    clpulse run --summary -- python3 block_sizes.py [BLOCK_SIZE...]
"""

import argparse
import sys

import numpy as np
import pyopencl as cl

COUNT = 1 << 20
REPEATS = 20
SOURCE = """
kernel void square(global const float* x, global float* y, uint count) {
  size_t i = get_global_id(0);
  if (i < count) y[i] = x[i] * x[i];
}
"""


def block_size(text: str) -> int:
    size = int(text)
    if size <= 0:
        raise ValueError(text)
    return size


def square_at(queue: cl.CommandQueue, kernel: cl.Kernel, block: int) -> None:
    """Uploads, launches REPEATS times, downloads and checks the result."""
    x = np.linspace(0, 1, COUNT, dtype=np.float32)
    y = np.empty_like(x)
    flags = cl.mem_flags
    x_buffer = cl.Buffer(queue.context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=x)
    y_buffer = cl.Buffer(queue.context, flags.WRITE_ONLY, y.nbytes)
    whole_blocks = (COUNT + block - 1) // block * block
    for _ in range(REPEATS):
        kernel(queue, (whole_blocks,), (block,), x_buffer, y_buffer, np.uint32(COUNT))
    cl.enqueue_copy(queue, y, y_buffer)
    if not np.allclose(y, x * x):
        sys.exit(f"wrong results at block size {block}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs one kernel at several block sizes.")
    parser.add_argument("blocks", nargs="*", type=block_size, default=[16, 64, 256, 1024])
    blocks: list[int] = parser.parse_args().blocks

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, SOURCE).build(), "square")
    for block in blocks:
        try:
            square_at(queue, kernel, block)
        except cl.Error as error:
            print(f"block size {block} rejected: {error}")


if __name__ == "__main__":
    main()
