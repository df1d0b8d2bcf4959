import asyncio
import gc
import os

import numpy as np
import pyopencl as cl
import pytest

import clpulse


def test_many_awaits_share_one_descriptor(raw, queue, hold):
    async def main():
        before = len(os.listdir("/proc/self/fd"))
        waits = [clpulse.Command(cl.enqueue_marker(raw)) for _ in range(300)]
        waits += [queue.record_event() for _ in range(300)]
        everything = asyncio.gather(*waits)
        await asyncio.sleep(0.02)
        assert not everything.done()
        assert len(os.listdir("/proc/self/fd")) <= before + 1
        hold()
        await everything
        assert all(each.query() for each in waits)
        await clpulse.Event()

    asyncio.run(main())


@pytest.mark.parametrize("seconds", [0, 0.01])
def test_a_time_out_leaves_the_transfer_running(raw, queue, buffer, hold, seconds):
    host = np.zeros(2, np.int32)

    async def main():
        download = clpulse.Command(cl.enqueue_copy(raw, host, buffer, is_blocking=False))
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(download, seconds)

    asyncio.run(main())
    gc.collect()
    hold()
    queue.synchronize()
    assert list(host) == [10, 20]


def test_cancelling_one_await_spares_another(queue, hold):
    async def main():
        event = queue.record_event()
        first, second = asyncio.ensure_future(event), asyncio.ensure_future(event)
        await asyncio.sleep(0.01)
        first.cancel()
        await asyncio.sleep(0.01)
        hold()
        await second
        assert first.cancelled()

    asyncio.run(main())


def test_an_await_raises_the_failure(context):
    async def main():
        failing = cl.UserEvent(context)
        asyncio.get_running_loop().call_later(0.01, failing.set_status, -5)
        await clpulse.Command(failing)

    with pytest.raises(clpulse.CommandError, match="CL_OUT_OF_RESOURCES"):
        asyncio.run(main())


def test_each_task_has_its_own_current_queue(context):
    async def task():
        with clpulse.Queue(cl.CommandQueue(context)) as own:
            await own.record_event()
            return clpulse.current_queue() == own

    async def main():
        return await asyncio.gather(task(), task())

    assert asyncio.run(main()) == [True, True]
