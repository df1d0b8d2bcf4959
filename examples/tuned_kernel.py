"""Tunes a kernel's vector type and work-group size. A second run benchmarks nothing."""

import numpy as np
import pyopencl as cl

import clpulse

COUNT = 1 << 20
SOURCE = """
kernel void saxpy(float a, global const VECTOR* x, global VECTOR* y) {
  y[get_global_id(0)] += a * x[get_global_id(0)];
}
"""
WIDTHS = {"float": 1, "float4": 4, "float16": 16}


def main() -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    x = np.linspace(0, 1, COUNT, dtype=np.float32)
    y = np.ones_like(x)
    x_buffer, y_buffer = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) for a in (x, y))

    saxpy = clpulse.TunableKernel(
        SOURCE,
        "saxpy",
        {"VECTOR": list(WIDTHS), "local_x": [16, 256]},
        constraints=lambda choice: WIDTHS[choice["VECTOR"]] * choice["local_x"] <= 1024,
    )

    def setup(kernel: cl.Kernel, choice: clpulse.Configuration) -> int:
        kernel.set_args(np.float32(2), x_buffer, y_buffer)
        return COUNT // WIDTHS[choice["VECTOR"]]  # The global size.

    expected = y + 2 * x
    tuner = clpulse.Tuner(queue.device, progress=True)
    tuning = tuner.run(queue, saxpy, COUNT, setup=setup, expect={y_buffer: expected})

    cl.enqueue_copy(queue, y, y_buffer)
    if not np.allclose(y, expected):
        raise SystemExit("the result is wrong")
    print(f"{tuning.table()}benchmarked {tuning.benchmarked}, and the result is right")


if __name__ == "__main__":
    main()
