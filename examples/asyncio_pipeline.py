"""Two asyncio tasks, each with a queue, keep the device busy while the other prepares data."""

import asyncio

import numpy as np
import pyopencl as cl

import clpulse

CHUNKS = 16
CHUNK_SIZE = 1 << 14
SOURCE = "kernel void twice(global uint* x) { x[get_global_id(0)] *= 2; }"


async def process(context: cl.Context, kernel: cl.Kernel, chunks: range) -> int:
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, CHUNK_SIZE * 4)
    total = 0
    for chunk in chunks:
        host = np.arange(chunk * CHUNK_SIZE, (chunk + 1) * CHUNK_SIZE, dtype=np.uint32)
        upload = cl.enqueue_copy(queue, buffer, host, is_blocking=False)
        doubled = kernel(queue, (CHUNK_SIZE,), None, buffer, wait_for=[upload])
        download = cl.enqueue_copy(queue, host, buffer, is_blocking=False, wait_for=[doubled])
        await asyncio.wait_for(clpulse.Command(download), timeout=60)
        total += int(host.sum(dtype=np.uint64))
    return total


async def main() -> None:
    context = cl.create_some_context(interactive=False)
    program = clpulse.ProgramCache().build(context, SOURCE)
    tasks = [process(context, program.kernel("twice"), range(i, CHUNKS, 2)) for i in (0, 1)]
    total = sum(await asyncio.gather(*tasks))
    count = CHUNKS * CHUNK_SIZE
    if total != count * (count - 1):
        raise SystemExit(f"the sum {total} is wrong")
    print(f"{CHUNKS} chunks, and the sum {total} is right")


if __name__ == "__main__":
    asyncio.run(main())
